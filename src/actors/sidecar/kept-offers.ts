import { hash } from 'node:crypto';
import { join } from 'node:path';
import { messageOf } from '../../base/errors.js';
import { createConcealer } from '../../base/known-secrets.js';
import { plainText } from '../../base/plain-text.js';
import { matchesKind } from '../../contract/bus-event.js';
import type { ModelDescriptor } from '../../contract/schemas/provider.js';
import type { EventSink } from '../../ports/events.js';
import type { Connector } from '../../ports/connector.js';
import type { Greeting, Offer } from '../../ports/peer.js';
import { givenSecrets } from '../process/learned-secrets.js';
import { checkModels, type HostContract } from './mismatches.js';
import { OFFER_FORMAT_VERSION, OfferStore } from './offer-store.js';
import { acceptOffer, type AcceptedOffer } from './offer.js';
import type { Sidecar, SidecarSpec } from './sidecar.js';
import { cannotSleep } from './sleep.js';

/** All that a host needs to list an extension and route to it, as it is stored. */
interface Kept {
  readonly offer: Offer;
  /** None of its contributions was left out. */
  readonly isWhole: boolean;
  readonly models: readonly ModelDescriptor[];
  readonly actions?: Greeting['actions'];
  /** Absent if it takes no events. */
  readonly events?: readonly string[];
}

/** What a sleeper begins with, in place of a handshake. */
export interface Recalled {
  readonly offer: AcceptedOffer;
  readonly models: readonly ModelDescriptor[];
  readonly greeting: Greeting;
}

export interface KeptOffersDeps extends HostContract {
  readonly home: string;
  readonly workspaceRoot: string;
  readonly inheritEnv?: 'all' | readonly string[];
  readonly node?: string;
  readonly providers: object;
  readonly events: EventSink;
}

type Subject = Pick<
  SidecarSpec,
  'extension' | 'connector' | 'required' | 'sandbox' | 'stamps' | 'config' | 'env' | 'source'
>;

const VARIABLE_NAME = /[A-Za-z_]\w+/g;

/** Keeps what extensions that run on demand offer, under a fingerprint of all that is known to bear on it. */
export class KeptOffers {
  readonly #store: OfferStore<Kept>;
  readonly #host: string;
  /** The write that was last begun for each, which the next one follows. */
  readonly #writes = new WeakMap<Sidecar, Promise<string | undefined>>();
  readonly #pending = new Set<Promise<unknown>>();

  constructor(private readonly deps: KeptOffersDeps) {
    const { home, workspaceRoot, inheritEnv, node, hooks, kinds, capabilities } = deps;
    this.#store = new OfferStore(join(home, 'offers'));
    const contract = [Object.keys(hooks), Object.keys(kinds), [...capabilities]].map((it) => it.sort());
    this.#host = JSON.stringify([OFFER_FORMAT_VERSION, workspaceRoot, inheritEnv, node, contract]);
  }

  /**
   * What is kept for each of these, where this host accepts it as it would from a process. Never rejects: without
   * it, the extension is started.
   */
  recall(subjects: readonly Subject[]): Promise<(Recalled | undefined)[]> {
    const env = { ...process.env };
    return Promise.all(subjects.map((subject) => this.#recall(subject, env).catch(() => undefined)));
  }

  /** Stores what a running sidecar offers now, unless that is stored. Never rejects. */
  async keep(sidecar: Sidecar, offer = sidecar.offer!, models = sidecar.models()): Promise<void> {
    const { greeting, instance } = sidecar;
    const events = greeting?.wantsEvent && instance?.peer.events?.filter;
    const kept: Kept = {
      offer: offer.announced,
      isWhole: offer.diagnostics.length === 0,
      models,
      actions: greeting?.actions,
      events,
    };
    const json = JSON.stringify(kept);
    const before = this.#writes.get(sidecar);
    const writing = (async () => {
      if ((await before) !== json) await this.#write(sidecar, json);
      return json;
    })();
    this.#writes.set(sidecar, writing);
    this.#pending.add(writing);
    await writing;
    this.#pending.delete(writing);
  }

  async close(): Promise<void> {
    await Promise.all(this.#pending);
  }

  async #recall(subject: Subject, env: NodeJS.ProcessEnv): Promise<Recalled | undefined> {
    const { deps } = this;
    const { extension, connector } = subject;
    const kept = await this.#store.read(this.#fingerprintOf(subject, env));
    if (!kept) return undefined;
    const { models, actions, events } = kept;
    checkModels(extension, models, deps.providers);
    const warn = deps.events.warn.bind(deps.events);
    const offerer = {
      id: extension.id,
      spec: subject,
      offer: undefined,
      clean: plainText,
      warn,
      hasProvenSchemas: kept.isWhole,
    };
    const offer = await acceptOffer(offerer, kept.offer, deps);
    const recalled = {
      offer,
      models,
      greeting: { actions, wantsEvent: events && filterOf(connector, events) },
    };
    return cannotSleep(extension, recalled, deps.kinds) ? undefined : recalled;
  }

  async #write(sidecar: Sidecar, json: string): Promise<void> {
    const { id: extension, spec, secrets } = sidecar;
    const fingerprint = this.#fingerprintOf(spec, process.env);
    try {
      if (JSON.stringify(await this.#store.read(fingerprint)) === json) return;
      // The process may have read an edit that came after its fingerprint.
      if (!(await spec.isCurrent())) return;
      await this.#store.remove(fingerprint);
      if (createConcealer(givenSecrets(spec), secrets.known)(json) !== json)
        throw new Error('it contains a secret');
      await this.#store.write(fingerprint, json);
    } catch (thrown) {
      const message = `What it offers is not kept, so each new host starts it once: ${messageOf(thrown)}.`;
      this.deps.events.emit({ type: 'log', extension, source: 'log', level: 'warn', message });
    }
  }

  /** Of the host's variables, those count that the manifest or the host names. The rest differ from shell to shell. */
  #fingerprintOf(subject: Subject, env: NodeJS.ProcessEnv): string {
    const { stamps, connector, sandbox, config, env: own, source } = subject;
    const { inheritEnv = [] } = this.deps;
    const names = [...stamps.manifest.match(VARIABLE_NAME)!, ...(inheritEnv === 'all' ? [] : inheritEnv)];
    const variables = names.filter((name) => Object.hasOwn(env, name)).map((name) => [name, env[name]]);
    const given = [config, own, source, sandbox, connector.shapesOffers, variables];
    return hash('sha256', JSON.stringify([this.#host, stamps.manifest, stamps.files, given]));
  }
}

function filterOf({ wantsEvent }: Connector, filter: readonly string[]): Greeting['wantsEvent'] {
  return (event) => wantsEvent?.(filter, event) ?? filter.some((it) => matchesKind(it, event.kind));
}
