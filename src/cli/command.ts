import { once } from 'node:events';
import { PillionError } from '../base/errors.js';

export const exitCodes = {
  /** Done. */
  ok: 0,
  /** It failed: an error, a failed check, a finding of `doctor`, a divergence. */
  failed: 1,
  /** The command itself is wrong. */
  usage: 2,
  /** Refused: a blocked or denied call, or no consent. */
  refused: 3,
  /** Interrupted. */
  interrupted: 130,
} as const;

/** Which application's installs, consent and state a command works on. */
export interface ApplicationFlags {
  readonly app?: string;
  readonly home?: string;
  readonly workspace?: string;
  readonly contract?: string;
  readonly productize?: boolean;
}

export interface Invocation<Flags = object> {
  readonly args: readonly string[];
  readonly flags: Flags & { readonly json?: boolean };
  /** Aborts at Ctrl-C. */
  readonly signal: AbortSignal;
}

export function usageError(message: string, hint: string): PillionError {
  return new PillionError('INVALID_OPTIONS', { message, hint });
}

/** Resolves at Ctrl-C. */
export async function interruption(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, 'abort');
}
