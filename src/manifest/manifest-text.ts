import { isUtf8 } from 'node:buffer';
import { constants } from 'node:fs';
import { open } from 'node:fs/promises';
import { messageOf, PillionError } from '../base/errors.js';
import { formatBytes, MiB } from '../base/limits.js';
import { FILE_START, manifestError } from './manifest-error.js';

const MANIFEST_BYTES = MiB;
const SAVE_AS_UTF8 = 'Save the manifest as UTF-8.';

/** The text of a manifest in UTF-8 or UTF-16, without a byte order mark. */
export async function readManifestText(path: string): Promise<string> {
  try {
    return decode(path, await readBytes(path)).replace(/^\uFEFF+/, '');
  } catch (thrown) {
    if (thrown instanceof PillionError) throw thrown;
    const hint = 'Check that the host may read the file and, if it is a link, that its target exists.';
    throw refusal(path, `The file cannot be read: ${messageOf(thrown)}`, hint, thrown);
  }
}

async function readBytes(path: string): Promise<Buffer> {
  // Without O_NONBLOCK, opening a named pipe waits for a writer.
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const stats = await file.stat();
    if (!stats.isFile()) {
      const found = stats.isDirectory() ? 'a folder' : 'a pipe or a device';
      throw refusal(path, `This is ${found}, not a regular file.`, 'Put the manifest in its place.');
    }
    if (stats.size > MANIFEST_BYTES) {
      const problem = `The file has ${stats.size} bytes, and a manifest may have ${formatBytes(MANIFEST_BYTES)}.`;
      throw refusal(path, problem, 'Move the data to files of its own.');
    }
    const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(stats.size), 0, stats.size, 0);
    return buffer.subarray(0, bytesRead);
  } finally {
    await file.close();
  }
}

function decode(path: string, bytes: Buffer): string {
  const [first, second, third, fourth] = bytes;
  if ((first === 0 && second === 0) || (third === 0 && fourth === 0)) {
    throw refusal(path, 'The file is binary, or UTF-32.', SAVE_AS_UTF8);
  }
  // A manifest opens with an ASCII character, so a zero byte gives UTF-16 away even without a mark.
  const littleEndian = (first === 0xff && second === 0xfe) || second === 0;
  const bigEndian = (first === 0xfe && second === 0xff) || first === 0;
  if (littleEndian || bigEndian) {
    if (bytes.length % 2 === 1) {
      throw refusal(path, 'The file is UTF-16, and ends in the middle of a character.', SAVE_AS_UTF8);
    }
    return (bigEndian ? bytes.swap16() : bytes).toString('utf16le');
  }

  const text = bytes.toString('utf8');
  if (isUtf8(bytes)) return text;
  // Guessing at a code page could turn a path or an argument into another.
  const lines = text.slice(0, text.indexOf('\uFFFD')).split(/\r\n?|\n/);
  const position = { line: lines.length, column: (lines.at(-1)?.length ?? 0) + 1 };
  const problem = 'This character is not UTF-8: the file is in another encoding, such as Windows-1252.';
  throw manifestError(path, [{ ...position, path: [], problem }], { hint: SAVE_AS_UTF8 });
}

function refusal(file: string, problem: string, hint: string, cause?: unknown): PillionError {
  return manifestError(file, [{ ...FILE_START, path: [], problem }], { hint, cause });
}
