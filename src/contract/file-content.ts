import { PillionError } from '../base/errors.js';
import { formatBytes, wireLimits } from '../base/limits.js';
import { shorten } from '../base/shorten.js';

// A workspace file's content is checked the same way at both ends of the wire.

export const quoted = (path: string) => JSON.stringify(shorten(path, 200));

export const wrongKind = (path: string, problem: string) =>
  new PillionError('WRONG_FILE_KIND', {
    message: `${quoted(path)} ${problem}.`,
    hint: 'Nothing was changed. stat() and list() tell what is there.',
    details: { path },
  });

export const tooLarge = (path: string, bytes: number) =>
  new PillionError('LIMIT_EXCEEDED', {
    message: `${quoted(path)} has ${bytes} bytes, over the limit of ${formatBytes(wireLimits.fileBytes)}.`,
    hint: 'Nothing was changed. Split the content over several files.',
    details: { path, bytes, limit: wireLimits.fileBytes },
  });

/** A copy: the caller may reuse its buffer while the write waits. */
export function bytesOf(path: unknown, content: unknown): Buffer {
  if (typeof content !== 'string' && !(content instanceof Uint8Array)) {
    throw new PillionError('INVALID_PARAMS', {
      message: `The content for ${quoted(String(path))} is neither text nor bytes.`,
      hint: 'Pass a string or a Uint8Array, not a promise or an object.',
    });
  }
  if (typeof content === 'string' && /\p{Surrogate}/u.test(content)) {
    throw new PillionError('INVALID_PARAMS', {
      message: `The text for ${quoted(String(path))} has half of a surrogate pair, which UTF-8 cannot carry.`,
      hint: 'Nothing was changed. Look for a slice() through a character, or call toWellFormed() on the text.',
    });
  }
  const size = Buffer.byteLength(content);
  if (size > wireLimits.fileBytes) throw tooLarge(String(path), size);
  return Buffer.from(content);
}

export function textOf(path: string, bytes: Uint8Array): string {
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    throw wrongKind(path, 'is not UTF-8 text, and can be read only as bytes');
  }
}
