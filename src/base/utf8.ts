import { attempt } from './errors.js';

/** For the lines of Pillion's own logs, which are cut from a file as bytes. `undefined` if they are not UTF-8. */
export function decodeUtf8(bytes: Uint8Array): string | undefined {
  return attempt(() => new TextDecoder('utf-8', { fatal: true }).decode(bytes));
}
