import { LONGEST_TIMER_MS } from '../protocol/clock.js';
import { abortError } from '../protocol/errors.js';
import { isSerializable } from '../protocol/json.js';
import { invalidOptions } from '../protocol/options.js';
import { onAbort } from '../protocol/signals.js';
import type { Call } from '../protocol/work.js';
import type { InvokeOptions, StreamOptions } from './api.js';

/** By hand, not by a schema: every call passes here. */
export function checkCallOptions(options: (StreamOptions & InvokeOptions) | undefined): void {
  if (options === undefined || options === null) return;
  if (typeof options !== 'object' || options instanceof AbortSignal)
    throw invalidOptions('options: expected an object, such as { signal } or { scope }');
  const { scope, meta, effort, signal, timeoutMs } = options;
  if (scope !== undefined && typeof scope !== 'string') throw invalidOptions('scope: expected a string');
  if (effort !== undefined && typeof effort !== 'string') throw invalidOptions('effort: expected a string');
  if (
    timeoutMs !== undefined &&
    !(Number.isInteger(timeoutMs) && timeoutMs > 0 && timeoutMs <= LONGEST_TIMER_MS)
  )
    throw invalidOptions(`timeoutMs: expected a whole number from 1 to ${LONGEST_TIMER_MS}`);
  if (meta !== undefined && !isSerializable(meta)) throw invalidOptions('meta: must be JSON');
  if (signal && typeof signal.addEventListener !== 'function')
    throw invalidOptions("signal: expected an AbortSignal, such as an AbortController's signal");
}

/** Lets the caller's signal abort the call, until what it returns is called. */
export function abortOn(call: Call, signal: AbortSignal | undefined): (() => void) | undefined {
  return signal && onAbort(signal, () => call.abort(abortError(signal)));
}
