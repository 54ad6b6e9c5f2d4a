import { type ErrorCode, PillionError } from '../base/errors.js';
import type { Feature } from '../protocol/v2/features.js';
import { isRecord, jsonProblem } from '../base/json.js';
import type { ParamsOf, RequestMethod, ResultOf } from '../protocol/v2/methods.js';
import { transportCodes, WireError, type WireReason } from '../protocol/rpc/wire-errors.js';
import type { Connection } from './connection.js';
import { type Lane, RequestQueue } from './request-queue.js';
import { isSuperseded, outliveRefusals } from './failures.js';

/** The host as this extension knows it since the handshake, and the way to ask it for something. */
export class HostLink {
  /** A plain v2 host knows none of Pillion's additions. */
  readonly plain: boolean;
  readonly features: ReadonlySet<Feature>;
  readonly workspaceRoot: string;
  config: unknown;
  /** What UI calls echo. An action or a submit brings newer values. */
  fence: { readonly sessionId: string; readonly generation: number };

  readonly #queue = new RequestQueue();

  constructor(
    readonly connection: Connection,
    readonly extensionId: string,
    features: readonly Feature[] | undefined,
    { sessionId, generation, workspaceRoot }: ParamsOf<'extension/initialize'>['session'],
  ) {
    this.plain = features === undefined;
    this.features = new Set(features);
    this.workspaceRoot = workspaceRoot;
    this.fence = { sessionId, generation };
  }

  /** Rejects with a `PillionError`. A request whose `signal` aborts while it waits its turn is never sent. */
  async request<M extends RequestMethod>(
    lane: Lane,
    method: M,
    params: ParamsOf<M>,
    signal?: AbortSignal,
  ): Promise<ResultOf<M>> {
    const problem = jsonProblem(params, '');
    if (problem !== undefined) {
      const hint = 'Correct that field. Nothing was sent.';
      throw new PillionError('INVALID_PARAMS', { message: problem, hint });
    }
    // Serialized now: the caller may change the value while the request waits.
    const json = JSON.stringify(params);
    try {
      return await this.#queue.run(lane, this.connection.requestsReceived, async () => {
        signal?.throwIfAborted();
        return this.connection.request(method, json);
      });
    } catch (thrown) {
      const error = thrown instanceof WireError ? refusal(method, thrown) : thrown;
      if (isSuperseded(error)) outliveRefusals();
      throw error;
    }
  }
}

type Meaning = readonly [code: ErrorCode, hint: string];

const meanings: Partial<Record<WireReason, Meaning>> = {
  unknown_method: ['FEATURE_UNAVAILABLE', 'This host does not offer that. Catch the error to go on without.'],
  invalid_params: ['INVALID_PARAMS', 'Correct what the call passes.'],
};
const busy: Meaning = ['LIMIT_EXCEEDED', 'Make fewer calls to the host at a time.'];
const failed: Meaning = ['SERVICE_FAILED', "The host's own log may say more."];

function refusal(method: string, error: WireError): PillionError {
  const stated = isRecord(error.data) ? error.data.pillion : undefined;
  if (isRecord(stated) && typeof stated.code === 'string') {
    const hint = typeof stated.hint === 'string' ? stated.hint : failed[1];
    return new PillionError(stated.code as ErrorCode, { message: error.message, hint });
  }
  const reason = error.code === transportCodes.methodNotFound ? 'unknown_method' : error.reason;
  const [code, hint] =
    error.code === transportCodes.tooManyRequests ? busy : ((reason && meanings[reason]) ?? failed);
  return new PillionError(code, { message: `The host refused ${method}: ${error.message}`, hint });
}
