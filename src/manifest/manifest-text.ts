import { constants } from 'node:fs';
import { open } from 'node:fs/promises';
import { messageOf, PillionError } from '../base/errors.js';
import { formatBytes, MiB } from '../base/limits.js';
import { decodeText, NotTextError } from '../base/text.js';
import { FILE_START, manifestError } from './manifest-error.js';

const MANIFEST_BYTES = MiB;
/** A listed file may be another program's, with its history in it. */
export const LISTED_FILE_BYTES = 64 * MiB;
const SAVE_AS_UTF8 = 'Save the manifest as UTF-8.';

export async function readManifestText(path: string, mostBytes = MANIFEST_BYTES): Promise<string> {
  try {
    const text = await decodeText(await readBytes(path, mostBytes));
    if (!text.includes('\0')) return text;
    throw refusal(path, 'The file is binary, or UTF-32, or UTF-16 without a byte order mark.', SAVE_AS_UTF8);
  } catch (thrown) {
    if (thrown instanceof NotTextError) throw notText(path, thrown);
    if (thrown instanceof PillionError) throw thrown;
    const hint = 'Check that the host may read the file and, if it is a link, that its target exists.';
    throw refusal(path, `The file cannot be read: ${messageOf(thrown)}`, hint, thrown);
  }
}

async function readBytes(path: string, mostBytes: number): Promise<Buffer> {
  // Without O_NONBLOCK, opening a named pipe waits for a writer.
  await using file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
  const stats = await file.stat();
  if (!stats.isFile()) {
    const found = stats.isDirectory() ? 'a folder' : 'a pipe or a device';
    throw refusal(path, `This is ${found}, not a regular file.`, 'Put the manifest in its place.');
  }
  if (stats.size > mostBytes) {
    const problem = `The file has ${stats.size} bytes, and a manifest may have ${formatBytes(mostBytes)}.`;
    throw refusal(path, problem, 'Move the data to files of its own.');
  }
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(stats.size), 0, stats.size, 0);
  return buffer.subarray(0, bytesRead);
}

/** Guessing at a code page could turn a path or an argument into another. */
function notText(path: string, { encoding, before }: NotTextError): PillionError {
  const lines = before.split(/\r\n?|\n/);
  const position = { line: lines.length, column: (lines.at(-1)?.length ?? 0) + 1 };
  const problem = `This character is not ${encoding}: the file is cut off, or in another encoding, such as Windows-1252.`;
  return manifestError(path, [{ ...position, path: [], problem }], { hint: SAVE_AS_UTF8 });
}

function refusal(file: string, problem: string, hint: string, cause?: unknown): PillionError {
  return manifestError(file, [{ ...FILE_START, path: [], problem }], { hint, cause });
}
