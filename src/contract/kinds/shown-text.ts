import * as z from 'zod/mini';
import { plainText } from '../../protocol/plain-text.js';

/** Text from an extension that a host is likely to print. */
export const shownText = z.string().check(z.overwrite(plainText));

export const description = z._default(shownText, '');
