import type { StreamOptions } from './api.js';
import { invalidOptions, isSerializable } from './options-schema.js';

/** By hand, not by a schema: every call passes here. */
export function checkCallOptions(options: StreamOptions | undefined): void {
  if (options === undefined || options === null) return;
  if (typeof options !== 'object' || options instanceof AbortSignal)
    throw invalidOptions('options: expected an object, such as { signal } or { scope }');
  const { scope, meta, effort, signal } = options;
  if (scope !== undefined && typeof scope !== 'string') throw invalidOptions('scope: expected a string');
  if (effort !== undefined && typeof effort !== 'string') throw invalidOptions('effort: expected a string');
  if (meta !== undefined && !isSerializable(meta)) throw invalidOptions('meta: must be JSON');
  if (signal && typeof signal.addEventListener !== 'function')
    throw invalidOptions("signal: expected an AbortSignal, such as an AbortController's signal");
}
