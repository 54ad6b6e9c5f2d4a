import { setMaxListeners } from 'node:events';
import { keepLatest } from '../../base/collections.js';
import { compiled } from '../../base/compiled.js';
import { Connection, type ConnectionPeer } from '../../protocol/rpc/connection.js';
import type { Link } from '../../ports/dialect.js';
import { PillionError } from '../../base/errors.js';
import { frameTooLarge, reportInvalid, violation } from '../../protocol/rpc/faults.js';
import type { Feature } from '../../protocol/v2/features.js';
import { Gate, type GatedRequest } from '../../protocol/rpc/gate.js';
import { InFlight } from '../../base/in-flight.js';
import { jsonProblem } from '../../base/json.js';
import { wireLimits } from '../../base/limits.js';
import {
  methods,
  type NotificationMethod,
  type ParamsOf,
  type RequestMethod,
  type ResultOf,
} from '../../protocol/v2/methods.js';
import { decode } from '../../base/validate.js';
import { WireError } from '../../protocol/rpc/wire-errors.js';
import type { Call, Work } from '../../ports/work.js';

const GIVEN_UP_REMEMBERED = 1024;

/** The host's end of the native wire, with types: it sends declared methods and decodes their answers strictly. */
export class Channel {
  readonly connection: Connection;
  readonly gate: Gate;
  /** Those that the handshake agreed on. */
  features: ReadonlySet<Feature> = new Set();
  /** The work that the sidecar is doing, by the id of the request that began it. */
  readonly works = new InFlight<number, Work>();
  /** The latest requests that the host gave up on. What the sidecar sends for one may cross the cancel. */
  readonly givenUp = new Set<number>();
  /** The id of the request for its offer, which it answers at the end of its setup. */
  offerId = 0;
  readonly #closing = new AbortController();
  readonly extension: string;

  constructor(
    readonly link: Link,
    inbound: Pick<ConnectionPeer, 'request' | 'notification'>,
  ) {
    this.extension = link.extension.id;
    setMaxListeners(wireLimits.concurrentRequests, this.#closing.signal);
    this.connection = new Connection(link.pipes, {
      ...inbound,
      extension: this.extension,
      frameBytes: wireLimits.frameBytes,
      invalid: (frame, line) => reportInvalid(link, this.connection, frame, line),
      broken: (cause) =>
        link.broken(cause === 'frame-too-large' ? frameTooLarge(link, wireLimits.frameBytes) : undefined),
    });
    this.gate = new Gate(this.connection, this.extension);
  }

  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  /** @param what As in `"guard" failed at <what>`. */
  request<M extends RequestMethod>(
    method: M,
    params: ParamsOf<M>,
    what: string,
    work?: Work,
  ): Promise<ResultOf<M>> {
    const problem = jsonProblem(params, '');
    if (problem === undefined) return this.requestJson(method, JSON.stringify(params), what, work);
    const hint = 'Correct that field. The extension was not called.';
    return Promise.reject(
      new PillionError('INVALID_PAYLOAD', { message: `The input of ${what} is not valid: ${problem}`, hint }),
    );
  }

  async requestJson<M extends RequestMethod>(
    method: M,
    paramsJson: string,
    what: string,
    work?: Work,
  ): Promise<ResultOf<M>> {
    let id = 0;
    const request = this.gate.request(method, paramsJson, (attempt) => {
      if (!work) return;
      this.works.delete(id);
      this.track((id = attempt), work);
    });
    if (work) work.onAbandon = (error) => this.#cancel(request, what, error);
    try {
      return await this.resultOf(method, request, what);
    } finally {
      this.link.scopes.noteOutcome(work?.call.scope);
      this.works.delete(id);
    }
  }

  async resultOf<M extends RequestMethod>(
    method: M,
    { answer }: GatedRequest,
    what: string,
  ): Promise<ResultOf<M>> {
    try {
      const result = decode(compiled(methods[method].result), await answer, 'result');
      if (result.problem !== undefined)
        throw this.violation(`its answer to ${what} is invalid: ${result.problem}`);
      return result.value as ResultOf<M>;
    } catch (thrown) {
      throw thrown instanceof WireError ? this.#refusal(thrown, what) : thrown;
    }
  }

  /** For what may be lost without harm: a connection that cannot take it is failing anyway. */
  notify<M extends NotificationMethod>(method: M, params: ParamsOf<M>): void {
    this.gate.notify(method, JSON.stringify(params)).catch((error: PillionError) => {
      if (!this.closed.aborted) this.link.warn(error);
    });
  }

  /** The `pillion` member for a call's params. A plain peer never sees one. */
  tag(
    { scope, meta, callId, onProgress }: Call,
    isRecheck = false,
  ): Pick<ParamsOf<'pillion/invoke'>, 'pillion'> {
    const recheck = isRecheck || undefined;
    const progress = (onProgress && this.features.has('progress')) || undefined;
    const isEmpty = meta === undefined && (scope ?? callId ?? recheck ?? progress) === undefined;
    return isEmpty || !this.features.has('scope')
      ? {}
      : { pillion: { scope, meta, callId, recheck, progress } };
  }

  violation(
    what: string,
    hint = 'Correct what the sidecar sends: the protocol allows no unknown field and no null.',
  ): PillionError {
    return violation(this.link, what, hint);
  }

  close(error: PillionError): void {
    this.gate.close(error);
    this.connection.close(error);
    this.#closing.abort(error);
  }

  track(id: number, work: Work): void {
    this.works.set(id, work);
    if (!this.features.has('scope')) this.link.scopes.note(work.call.scope);
  }

  noteGivenUp(id: number): void {
    this.link.scopes.noteUnseenWork(this.works.get(id)?.call.scope);
    keepLatest(this.givenUp.add(id), GIVEN_UP_REMEMBERED);
  }

  #cancel(request: GatedRequest, what: string, error: PillionError): void {
    const { id } = request;
    if (id === undefined)
      return void request.abandon(error.code === 'CALL_TIMEOUT' ? this.#busy(what) : error);
    this.noteGivenUp(id);
    if (request.abandon(error) && this.features.has('cancel')) this.notify('pillion/cancel', { id });
  }

  #busy(what: string): PillionError {
    const { extension } = this;
    return new PillionError('EXTENSION_BUSY', {
      extension,
      message: `"${extension}" was too busy to take ${what} within the call's time.`,
      hint: 'It has not seen the call. Make fewer at once, or give them more time.',
    });
  }

  #refusal({ code, reason, message }: WireError, what: string): PillionError {
    const { extension } = this;
    return new PillionError(reason === 'intercept_timeout' ? 'CALL_TIMEOUT' : 'EXTENSION_ERROR', {
      extension,
      message: `"${extension}" failed at ${what}: ${this.link.clean(message)}`,
      hint: "The error is the extension's own. Its stderr may have the stack.",
      details: { wireCode: code, ...(reason && { reason }) },
    });
  }
}
