import { LONGEST_TIMER_MS } from '../base/clock.js';
import { abortError } from '../base/errors.js';
import { jsonProblem } from '../base/json.js';
import { invalidOptions, noSuchOption } from '../base/option-names.js';
import { onAbort } from '../base/signals.js';
import type { Call } from '../ports/work.js';
import type { InvokeOptions, StreamOptions } from '../contract/calls.js';

type AnyOptions = StreamOptions & InvokeOptions;

const CALL_ID_LENGTH = 1024;

const knownOptions = {
  pin: ['scope', 'meta'],
  subscribe: ['scope'],
  publish: ['scope', 'meta'],
  emit: ['scope', 'meta', 'callId'],
  intercept: ['scope', 'meta', 'callId', 'signal'],
  stream: ['scope', 'meta', 'signal', 'effort'],
  invoke: ['scope', 'meta', 'callId', 'signal', 'operation', 'timeoutMs', 'onProgress'],
} satisfies Record<string, (keyof AnyOptions)[]>;

export type CallMethod = keyof typeof knownOptions;

/** By hand, not by a schema: every call passes here. */
export function checkCallOptions(method: CallMethod, options: AnyOptions | undefined): void {
  if (options === undefined || options === null) return;
  if (typeof options !== 'object' || options instanceof AbortSignal)
    throw invalidOptions('options: expected an object, such as { signal } or { scope }');
  const known: readonly string[] = knownOptions[method];
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown !== undefined) throw invalidOptions(`${method}: ${noSuchOption(unknown, known)}`);

  const { scope, meta, callId, effort, signal, timeoutMs, onProgress } = options;
  if (scope !== undefined && typeof scope !== 'string') throw invalidOptions('scope: expected a string');
  if (callId !== undefined && !(typeof callId === 'string' && callId.length <= CALL_ID_LENGTH))
    throw invalidOptions(`callId: expected a string of at most ${CALL_ID_LENGTH} characters`);
  if (effort !== undefined && typeof effort !== 'string') throw invalidOptions('effort: expected a string');
  if (onProgress !== undefined && typeof onProgress !== 'function')
    throw invalidOptions('onProgress: expected a function');
  if (
    timeoutMs !== undefined &&
    !(Number.isInteger(timeoutMs) && timeoutMs > 0 && timeoutMs <= LONGEST_TIMER_MS)
  )
    throw invalidOptions(`timeoutMs: expected a whole number from 1 to ${LONGEST_TIMER_MS}`);
  const problem = jsonProblem(meta, 'meta');
  if (problem !== undefined) throw invalidOptions(problem);
  if (signal && typeof signal.addEventListener !== 'function')
    throw invalidOptions("signal: expected an AbortSignal, such as an AbortController's signal");
}

/** Lets the caller's signal abort the call, until what it returns is called. */
export function abortOn(call: Call, signal: AbortSignal | undefined): (() => void) | undefined {
  return signal && onAbort(signal, () => call.abort(abortError(signal)));
}
