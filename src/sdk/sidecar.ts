import type { HookPoints } from '../contract/hook-point.js';
import { within } from '../base/clock.js';
import type { RequestId } from '../protocol/rpc/envelope.js';
import type { Feature } from '../protocol/v2/features.js';
import { toJson } from '../base/json.js';
import type { ParamsOf } from '../protocol/v2/methods.js';
import { WireError } from '../protocol/rpc/wire-errors.js';
import { Call } from './call.js';
import { Connection, type Receiver } from './connection.js';
import { CallContext } from './context.js';
import { isSuperseded, printFailure, runAndReport, toWireError, warn } from './failures.js';
import { Handlers, read } from './handlers.js';
import { checkProtocol, introduce, takeFeatures } from './handshake.js';
import { HostLink } from './host-link.js';
import { claimStdout, ID_VARIABLE, stderrDrained } from './stdout.js';
import type { Extension } from './types.js';

/** The time for `shutdown` when the host states none, or is gone. */
const SHUTDOWN_MS = 2_000;
/** Of the host's time, this much goes to `shutdown`. The rest is for the answer to arrive. */
const SHUTDOWN_SHARE = 0.9;
const FLUSH_MS = 1_000;
const STOPPING = 'The extension is shutting down.';

/** The process's life as an extension: handshake, service, shutdown, exit. */
export class Sidecar implements Receiver {
  readonly #connection: Connection;
  readonly #features: Feature[] | undefined;
  /** The requests whose handlers are still at work. */
  readonly #calls = new Map<RequestId, Call>();
  /** There from `extension/initialize` on. `life` is the call of all work that belongs to no request. */
  #session: { readonly host: HostLink; readonly handlers: Handlers; readonly life: Call } | undefined;
  #initialized = false;
  #stopping: Promise<void> | undefined;
  #exitCode = 0;

  constructor(private readonly extension: Extension<HookPoints>) {
    this.#features = takeFeatures(extension);
    this.#connection = new Connection(claimStdout(), this);
  }

  request(id: RequestId, method: string, params: object): void {
    try {
      const session = this.#session;
      if (method === 'extension/shutdown') {
        void this.#shutDown(id, params);
      } else if (method === 'extension/initialize') {
        if (session) throw WireError.of('protocol_error', 'The extension is initialized already.');
        void this.#initialize(id, params);
      } else if (!session || !this.#initialized || this.#stopping) {
        const when = this.#stopping ? 'during the shutdown' : 'before extension/initialized';
        throw WireError.of('protocol_error', `A request came ${when}.`);
      } else if (method === 'pillion/offer') {
        const reply = session.handlers.offer(session.life);
        this.#answerLater(id, new Call(session.host, id), reply, method, params);
        reply.then(
          () => this.#start(session.life),
          () => {},
        );
      } else {
        const call = new Call(session.host, id, (params as Tagged).pillion);
        const reply = session.handlers.request(method, params, call);
        if (typeof reply === 'string') this.#connection.answer(id, reply);
        else this.#answerLater(id, call, reply, method, params);
      }
    } catch (thrown) {
      this.#connection.refuse(id, toWireError(handlerName(method, params), thrown));
    }
  }

  notification(method: string, params: object): void {
    if (!this.#session) return;
    const { host, handlers, life } = this.#session;
    try {
      if (method === 'pillion/cancel') {
        const { id } = read(method, params, { id: 'number' });
        const call = this.#calls.get(id);
        this.#calls.delete(id);
        call?.abort('The host cancelled the call.');
      } else if (this.#stopping) {
        return;
      } else if (this.#initialized) {
        const tag = (params as Tagged).pillion;
        handlers.notification(method, params, tag ? new Call(host, undefined, tag) : life);
      } else if (method === 'extension/initialized') {
        this.#initialized = true;
        host.config = read(method, params, {}).pillion?.config;
        if (!host.features.has('contributions')) void this.#start(life);
      }
    } catch (thrown) {
      printFailure(`The notification ${method}`, thrown);
    }
  }

  closed(fault?: string): void {
    if (fault !== undefined) {
      warn(fault);
      this.#exitCode = 1;
    }
    void this.#stop(SHUTDOWN_MS).then(() => this.#exit());
  }

  /** A call that the host has cancelled gets no answer, and its failure is no news. */
  #answerLater(id: RequestId, call: Call, reply: Promise<string>, method: string, params: object): void {
    this.#calls.set(id, call);
    reply.then(
      (json) => this.#calls.delete(id) && this.#connection.answer(id, json),
      (thrown) => {
        if (!this.#calls.delete(id)) return;
        const stopped = this.#stopping && call.aborted;
        if (stopped) this.#connection.refuse(id, WireError.of('provider_interrupted', STOPPING));
        else this.#connection.refuse(id, toWireError(handlerName(method, params), thrown));
      },
    );
  }

  async #initialize(id: RequestId, params: object): Promise<void> {
    const { extension } = this;
    try {
      const offer = read('extension/initialize', params, { manifest: 'object', session: 'object' });
      checkProtocol(offer);
      const extensionId = process.env[ID_VARIABLE] || extension.name;
      const host = new HostLink(this.#connection, extensionId, this.#features, offer.session);
      this.#session = { host, handlers: new Handlers(extension, host), life: new Call(host) };
      this.#connection.answer(id, toJson(await introduce(extension, host, offer.manifest), 'result'));
    } catch (thrown) {
      const error = toWireError('The handshake', thrown);
      this.#connection.refuse(id, error);
      this.closed(error.message);
    }
  }

  async #start(life: Call): Promise<void> {
    try {
      await this.extension.start?.(new CallContext(life));
    } catch (thrown) {
      if (this.#stopping) return;
      printFailure('start', thrown);
      // It may still have calls to finish.
      if (isSuperseded(thrown)) return;
      this.#exitCode = 1;
      await this.#exit();
    }
  }

  async #shutDown(id: RequestId, { timeoutMillis = 0 }: Partial<ParamsOf<'extension/shutdown'>>) {
    await this.#stop(timeoutMillis > 0 ? timeoutMillis * SHUTDOWN_SHARE : SHUTDOWN_MS);
    this.#connection.answer(id, '{"accepted":true}');
    await this.#exit();
  }

  /** Runs once, however many reasons there are to stop. */
  #stop(ms: number): Promise<void> {
    return (this.#stopping ??= within(ms, this.#windDown(ms)).then((finished) => {
      if (!finished) warn(`The extension did not shut down within ${Math.round(ms)} ms.`);
    }));
  }

  async #windDown(ms: number): Promise<void> {
    if (this.#session) {
      const { handlers, life } = this.#session;
      // A host sends its last observations, such as the session's end, right before it asks for the shutdown.
      await within(ms / 4, handlers.observations.settled);
      for (const call of [life, ...this.#calls.values()]) call.abort(STOPPING);
      await within(ms / 4, handlers.streams.cancelAll(STOPPING));
    }
    await runAndReport('shutdown', () => this.extension.shutdown?.());
  }

  /** Timers and servers of the extension do not keep the process alive. */
  async #exit(): Promise<void> {
    await within(FLUSH_MS, Promise.all([this.#connection.writer.drained(), stderrDrained()]));
    process.exit(this.#exitCode);
  }
}

type Tagged = Pick<ParamsOf<'extension/intercept'>, 'pillion'>;

function handlerName(method: string, params: object): string {
  const { event, actionId, surfaceId, kind, id, operation } = params as Partial<Record<string, string>>;
  if (method === 'pillion/offer') return 'setup';
  if (operation !== undefined) return `${kind}["${id}"].${operation}`;
  if (method === 'pillion/event') return `The handler of the event "${(params as { kind: string }).kind}"`;
  if (actionId !== undefined) return `The action "${actionId}"`;
  if (surfaceId !== undefined) return `The form "${surfaceId}"`;
  return `The handler of "${event ?? method}"`;
}
