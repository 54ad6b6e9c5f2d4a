import { setMaxListeners } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { Connection } from '../../protocol/rpc/connection.js';
import type { Link } from '../../ports/dialect.js';
import { messageOf, PillionError } from '../../base/errors.js';
import { frameTooLarge, reportInvalid, violation } from '../../protocol/rpc/faults.js';
import { InFlight } from '../../base/in-flight.js';
import { isRecord } from '../../base/json.js';
import { MiB, wireLimits } from '../../base/limits.js';
import { WireError } from '../../protocol/rpc/wire-errors.js';
import type { Work } from '../../ports/work.js';
import { CallOrder } from './call-order.js';
import { capabilityOfMethod, type Caller } from './host-api/inbound.js';
import type { CallRecord, Run } from './options.js';

const FRAME_BYTES = 10 * MiB;
/** The calls of one process that may wait for their turn. */
const WAITING_CALLS = 4096;
/** Of the `data` of an extension's error, more than this is not kept. */
const DATA_LENGTH = 2000;

/** Takes the place of params that are absent or no object, which this wire tells from empty ones. */
const NO_PARAMS = {};

export interface ChannelPeer {
  /** Sees every frame that has a method or an id, before anything is done about it. */
  sees(frame: Readonly<Record<string, unknown>>): void;
  serve(
    method: string,
    params: object | undefined,
    cause: Pick<Caller, 'causes' | 'scope'>,
  ): Promise<unknown>;
}

/** The host's end of the Productize wire, which has requests in both directions and nothing else. */
export class Channel {
  readonly connection: Connection;
  readonly order = new CallOrder(async () => {
    // A handshake that was in the same read is over by then.
    await setImmediate();
    // A process that asks and never reads must not fill the host's memory with answers.
    await this.connection.drained();
    this.closed.throwIfAborted();
  });
  readonly #works = new InFlight<Work>();
  /** The latest health check, which is on nobody's behalf. */
  #probe: Work | undefined;
  readonly #closing = new AbortController();

  constructor(
    private readonly link: Link,
    private readonly run: Run,
    private readonly peer: ChannelPeer,
  ) {
    setMaxListeners(wireLimits.concurrentRequests, this.#closing.signal);
    this.connection = new Connection(link.pipes, {
      extension: link.extension.id,
      frameBytes: FRAME_BYTES,
      requestPlaces: WAITING_CALLS,
      mend: (frame) => this.#mend(frame),
      request: (method, given) => {
        const params = given === NO_PARAMS ? undefined : given;
        // Taken as the request is read: the work that caused it may end with the very next line.
        const causes = this.#works.values();
        const scope = link.scopes.guess(causes.filter((work) => work !== this.#probe));
        const served = this.order.take(() => peer.serve(method, params, { causes, scope }));
        const answer = this.#recorded('ext→host', method, capabilityOfMethod(method), served);
        // A connection that closes first never asks for it.
        answer.catch(() => {});
        return () => answer;
      },
      notification: (method) => {
        const hint = 'Give it an id: this protocol has no notifications.';
        link.warn(violation(link, `it sent "${method}" without an id, so that is dropped`, hint));
        return false;
      },
      invalid: (frame, line) => reportInvalid(link, this.connection, frame, line),
      broken: (cause) =>
        link.broken(cause === 'frame-too-large' ? frameTooLarge(link, FRAME_BYTES) : undefined),
    });
  }

  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  /** @param what As in `"guard" failed at <what>`. */
  request(method: string, paramsJson: string, what: string, work?: Work, capability = ''): Promise<unknown> {
    return this.#recorded('host→ext', method, capability, this.#send(method, paramsJson, what, work));
  }

  /** For a request that may not be sent. It is recorded like one that failed. */
  refuse(method: string, capability: string, error: PillionError): Promise<never> {
    return this.#recorded('host→ext', method, capability, Promise.reject(error));
  }

  close(error: PillionError): void {
    this.connection.close(error);
    this.#closing.abort(error);
  }

  async #send(method: string, paramsJson: string, what: string, work: Work | undefined): Promise<unknown> {
    const id = this.connection.nextId;
    try {
      const answer = this.connection.request(method, paramsJson);
      if (work) {
        this.#works.set(work, work);
        this.link.scopes.note(work.call.scope);
        if (method === 'health_check') this.#probe = work;
        // There is no way to tell the extension. Its late answer is dropped.
        work.onAbandon = (error) => {
          this.link.scopes.noteUnseenWork(work.call.scope);
          this.connection.abandon(id, error);
        };
      }
      return await answer;
    } catch (thrown) {
      throw thrown instanceof WireError ? this.#failure(thrown, what) : thrown;
    } finally {
      this.link.scopes.noteOutcome(work?.call.scope);
      if (work) this.#works.delete(work);
    }
  }

  #recorded<T>(direction: CallRecord['direction'], method: string, capability: string, call: Promise<T>) {
    const { onCall } = this.run;
    if (!onCall) return call;
    const { link } = this;
    const began = link.clock.now();
    const tell = async (error?: string) =>
      onCall({
        extension: link.extension.id,
        direction,
        method: link.clean(method),
        capability,
        latencyMs: Math.max(0, Math.round(link.clock.now() - began)),
        ...(error !== undefined && { error: link.clean(error) }),
      });
    const record = (error?: string) => void tell(error).catch((cause) => link.warn(listenerFailed(cause)));
    return call.then(
      (result) => (record(), result),
      (thrown: unknown) => {
        record(thrown instanceof WireError ? explain(thrown) : messageOf(thrown));
        throw thrown;
      },
    );
  }

  /** The format's own host never looks at `jsonrpc`, and reads a null member as an absent one. */
  #mend(frame: Record<string, unknown>): void {
    for (const member of ['method', 'params', 'error']) if (frame[member] === null) frame[member] = undefined;
    const isAnswer = frame.method === undefined;
    if (isAnswer && frame.id === undefined) return;
    if (!isAnswer && typeof frame.params !== 'object') frame.params = NO_PARAMS;
    frame.jsonrpc = '2.0';
    if (isAnswer && frame.error === undefined) frame.result ??= null;
    else frame.result = undefined;
    this.peer.sees(frame);
  }

  #failure(error: WireError, what: string): PillionError {
    const { link } = this;
    const { id: extension } = link.extension;
    return new PillionError('EXTENSION_ERROR', {
      extension,
      message: `"${extension}" failed at ${what}: ${link.clean(explain(error))}`,
      hint: "The error is the extension's own. Its stderr may have the stack.",
      details: { wireCode: error.code, ...this.#cleanData(error.data) },
    });
  }

  #cleanData(data: unknown): { data?: unknown } {
    const json = JSON.stringify(data);
    if (json === undefined || json.length > DATA_LENGTH) return {};
    const clean = (_: string, value: unknown) => (typeof value === 'string' ? this.link.clean(value) : value);
    return { data: JSON.parse(json, clean) as unknown };
  }
}

function listenerFailed(cause: unknown): PillionError {
  return new PillionError('LISTENER_FAILED', {
    message: `The host's productize.onCall failed: ${messageOf(cause)}`,
    hint: 'The fault is in that function. The call that it was told of is not affected.',
    cause,
  });
}

/** The protocol fixes an error's message by its code, so all that is of use stands in `data`. */
function explain({ message, data }: WireError): string {
  if (data === undefined || data === null) return message;
  return `${message}: ${isRecord(data) && typeof data.error === 'string' ? data.error : JSON.stringify(data)}`;
}
