import { lazy } from './transient.js';

const encodings = lazy(() => import('@exodus/bytes/encoding-lite.js'));

/** Bytes that are not in the encoding that their byte order mark names, or without one, not UTF-8. */
export class NotTextError extends Error {
  /** @param before The text ahead of the first character that cannot be read. */
  constructor(
    readonly encoding: string,
    readonly before: string,
  ) {
    super(`it is not ${encoding}`);
  }
}

/** The text of what a person may have saved: UTF-8, or UTF-16 with a byte order mark. Throws a `NotTextError`. */
export async function decodeText(bytes: Uint8Array): Promise<string> {
  const { getBOMEncoding } = await encodings();
  const encoding = getBOMEncoding(bytes) ?? 'utf-8';
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const [before = ''] = new TextDecoder(encoding).decode(bytes).split('\uFFFD', 1);
    throw new NotTextError(encoding.toUpperCase(), before);
  }
}
