import * as z from 'zod/mini';
import { plainText } from '../../base/plain-text.js';

/** Text from an extension that a host is likely to print. */
export const shownText = z.string().check(z.overwrite(plainText));

export const description = z._default(shownText, '');

export const optionalShownText = z.optional(shownText);

/** An id that a person reads and types. */
export const identifier = z
  .string()
  .check(z.regex(/^[^\s\p{C}]{1,128}$/u, 'must be 1 to 128 characters, with no space or control character'));
