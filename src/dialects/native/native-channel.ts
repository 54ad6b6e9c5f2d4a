import { PillionError } from '../../base/errors.js';
import { jsonProblem } from '../../base/json.js';
import { wireLimits } from '../../base/limits.js';
import { decode } from '../../base/validate.js';
import type { StdioLink } from '../../protocol/rpc/stdio-peer.js';
import { Call, Work } from '../../ports/work.js';
import { Channel, type Wire } from '../../protocol/rpc/channel.js';
import { violation } from '../../protocol/rpc/faults.js';
import { transportCodes } from '../../protocol/rpc/wire-errors.js';
import type { Feature } from '../../protocol/v2/features.js';
import { methods, type ParamsOf, type RequestMethod, type ResultOf } from '../../protocol/v2/methods.js';

/** A channel that knows the native methods, and decodes their answers strictly. */
export class NativeChannel extends Channel {
  /** Those that the handshake agreed on. */
  features: ReadonlySet<Feature> = new Set();
  /** Whether the host waits for the offer, which a sidecar gives at the end of its setup. */
  isDuringSetup = false;

  constructor(link: StdioLink, inbound: Pick<Wire, 'request' | 'notification'>) {
    super(link, {
      ...inbound,
      frameBytes: wireLimits.frameBytes,
      busyCode: transportCodes.tooManyRequests,
      explain: ({ message, reason }) => ({
        text: message,
        details: reason && { reason },
        code: reason === 'intercept_timeout' ? 'CALL_TIMEOUT' : undefined,
      }),
      cancel: (id) => this.features.has('cancel') && this.notify('pillion/cancel', { id }),
    });
  }

  async call<M extends RequestMethod>(
    method: M,
    params: ParamsOf<M>,
    what: string,
    work?: Work,
  ): Promise<ResultOf<M>> {
    const problem = jsonProblem(params, '');
    if (problem === undefined)
      return this.decode(method, await this.request(method, JSON.stringify(params), what, work), what);
    const hint = 'Correct that field. The extension was not called.';
    throw new PillionError('INVALID_PAYLOAD', {
      message: `The input of ${what} is not valid: ${problem}`,
      hint,
    });
  }

  /** A call of the host's own, on no caller's behalf. */
  callWithin<M extends RequestMethod>(
    ms: number,
    method: M,
    params: ParamsOf<M>,
    what: string,
    hint?: string,
  ) {
    const late = () => this.violation(`it did not answer ${method} within ${ms} ms`, hint);
    const work = new Work(new Call(), ms, this.link.clock, late);
    return this.call(method, params, what, work).finally(() => work.finish());
  }

  /** `call` for params that are JSON text already. */
  callJson<M extends RequestMethod>(method: M, json: string, what: string, work: Work): Promise<ResultOf<M>> {
    return this.request(method, json, what, work).then((answer) => this.decode(method, answer, what));
  }

  decode<M extends RequestMethod>(method: M, answer: unknown, what: string): ResultOf<M> {
    const result = decode(methods[method].result, answer, 'result');
    if (result.problem === undefined) return result.value as ResultOf<M>;
    throw this.violation(`its answer to ${what} is invalid: ${result.problem}`);
  }

  /** The `pillion` member for a call's params. A plain peer never sees one. */
  tag(
    { scope, meta, callId, onProgress, span }: Call,
    isRecheck = false,
  ): Pick<ParamsOf<'pillion/invoke'>, 'pillion'> {
    const recheck = isRecheck || undefined;
    const progress = (onProgress && this.features.has('progress')) || undefined;
    const trace = span && this.features.has('trace') ? span.traceContext : undefined;
    const isEmpty = meta === undefined && (scope ?? callId ?? recheck ?? progress ?? trace) === undefined;
    return isEmpty || !this.features.has('scope')
      ? {}
      : { pillion: { scope, meta, callId, recheck, progress, trace } };
  }

  /** The same as JSON text, to follow another member. */
  tagJson(call: Call, isRecheck = false): string {
    const { pillion } = this.tag(call, isRecheck);
    return pillion ? `,"pillion":${JSON.stringify(pillion)}` : '';
  }

  violation(
    what: string,
    hint = 'Correct what the sidecar sends: the protocol allows no unknown field and no null.',
  ): PillionError {
    return violation(this.link, what, hint);
  }
}
