import * as z from 'zod/mini';
import { PillionError } from '../../base/errors.js';
import type { Contribution } from '../kind.js';

/** The host's word that it knows and trusts the caller. Silence is a no. */
export const authorized = z._default(z.boolean(), false);

/** Throws `NOT_AUTHORIZED` unless the input carries that word. */
export function requireAuthorized(noun: string, { id, extension }: Contribution, input: unknown): void {
  if ((input as { authorized: boolean }).authorized) return;
  throw new PillionError('NOT_AUTHORIZED', {
    extension,
    message: `The ${noun} "${id}" is only for authorized callers.`,
    hint: 'Pass authorized: true in the input once the host has checked the caller. The extension was not called.',
  });
}
