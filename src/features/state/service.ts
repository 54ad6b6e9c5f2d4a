import { filter, take } from 'rxjs';
import type { Sidecar } from '../../actors/sidecar/sidecar.js';
import type { stateService } from '../../contract/state-service.js';
import type { Peer } from '../../ports/peer.js';
import { PillionError } from '../../base/errors.js';
import { Call } from '../../ports/work.js';
import type { DataKey } from '../../storage/stored-name.js';
import type { ServiceContext, ServiceHandlers } from '../../calls/service-handlers.js';
import type { StateHandle } from './handle.js';
import { StateStore, type StateStoreOptions } from './store.js';

export interface StateOptions extends StateStoreOptions {
  readonly migrationTimeoutMs: number;
  keyOf(sidecar: Sidecar): Promise<DataKey>;
}

/** Extension state as a service: each sidecar gets a handle, whose migration follows the sidecar's fate. */
export class ExtensionState {
  readonly #handles = new WeakMap<Sidecar, { version: number; handle: Promise<StateHandle> }>();
  /** The same, once they are open. */
  readonly #opened = new WeakMap<Sidecar, StateHandle>();

  readonly store: StateStore;

  readonly handlers: ServiceHandlers<typeof stateService> = {
    get: async ({ key }, context) => ({ value: await (await this.#handleOf(context)).get(key, context) }),
    keys: async (_, context) => (await this.#handleOf(context)).keys(),
    set: async ({ key, value }, context) => {
      await (await this.#handleOf(context)).set(key, value, context);
      return {};
    },
    delete: async ({ key }, context) => {
      await (await this.#handleOf(context)).delete(key, context);
      return {};
    },
    swap: async ({ key, expected, value }, context) =>
      (await this.#handleOf(context)).swap(key, expected, value, context),
  };

  constructor(private readonly options: StateOptions) {
    this.store = new StateStore(options);
  }

  /** Runs after each handshake. A migration happens here, on a copy that the cutover swaps in. */
  async open(sidecar: Sidecar, peer: Peer, signal: AbortSignal): Promise<void> {
    const { tag } = await this.options.keyOf(sidecar);
    const version = sidecar.greeting?.stateSchemaVersion ?? 0;
    if (this.#handles.get(sidecar)?.version === version) return;

    const migrate = async (values: Record<string, unknown>, from: number) => {
      const request = { what: 'the state migration', timeoutMs: this.options.migrationTimeoutMs };
      // A late migration goes to the process that runs by then.
      const isOwnWake = sidecar.phase === 'waking' && sidecar.instance?.peer === peer;
      if (!sidecar.isJoining && sidecar.isReturning && !isOwnWake)
        await sidecar.whenUp({ ...request, required: true }, new Call());
      const work = sidecar.beginUnattended(new Call(), request);
      return (sidecar.instance?.peer.state ?? peer.state!)
        .migrateState(values, from, work)
        .finally(() => work.finish());
    };
    const opening = this.store.open(sidecar.id, version, { tag, signal, migrate: peer.state && migrate });
    this.#handles.set(sidecar, { version, handle: opening });
    const handle = await opening.catch((error: unknown) => {
      this.#handles.delete(sidecar);
      throw error;
    });
    this.#opened.set(sidecar, handle);
    sidecar.role$
      .pipe(
        filter((role) => role !== 'staged'),
        take(1),
      )
      .subscribe((role) => (role === 'active' ? handle.commit() : handle.rollback()));
  }

  /**
   * Lets the writes that wait for these sidecars' migrations proceed. What it returns migrates again,
   * and never rejects: a sidecar whose migration fails is ended, with that error.
   */
  suspendMigrations(sidecars: readonly Sidecar[]): (() => Promise<unknown>) | undefined {
    const renewals = sidecars.flatMap((sidecar) => {
      const renew = this.#opened.get(sidecar)?.suspend();
      return renew ? () => renew().catch((error: PillionError) => sidecar.instance?.fail(error)) : [];
    });
    return renewals.length > 0 ? () => Promise.all(renewals.map((renew) => renew())) : undefined;
  }

  close(): Promise<void> {
    return this.store.close();
  }

  #handleOf({ sidecar }: ServiceContext): Promise<StateHandle> {
    const opened = this.#handles.get(sidecar);
    if (opened) return opened.handle;
    throw new PillionError('STATE_UNAVAILABLE', {
      extension: sidecar.id,
      message: `The state of "${sidecar.id}" could not be opened.`,
      hint: "The extension's start fails with the cause.",
    });
  }
}
