import { randomUUID } from 'node:crypto';
import { mkdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { PillionError } from '../src/base/errors.js';
import type { TraceHeader } from './records.js';
import type { Feed } from './server/feed.js';
import { decodeTrace, maxTraceBytes, type Trace } from './trace.js';

const CHUNK_LENGTH = 64 * 1024;

/** Rejects when the file cannot be read or is no trace. Damage within a trace is listed in its `problems`. */
export async function readTrace(path: string): Promise<Trace & { readonly header: TraceHeader }> {
  const unreadable = (why: string, cause?: unknown) =>
    new PillionError('TRACE_UNAVAILABLE', {
      message: `The trace ${path} cannot be opened. ${why}`,
      hint: "Name a file that saveTrace() wrote, or that the inspector's page downloaded.",
      cause,
    });
  let bytes: Uint8Array | undefined;
  try {
    const found = await stat(path);
    if (found.isFile() && found.size <= maxTraceBytes) bytes = await readFile(path);
  } catch (cause) {
    throw unreadable((cause as Error).message, cause);
  }
  if (bytes === undefined) throw unreadable(`It is not a file of at most ${maxTraceBytes / 2 ** 20} MiB.`);
  const { header, records, problems } = decodeTrace(bytes);
  if (!header) throw unreadable(problems.join(' '));
  return { header, records, problems };
}

/** Only its owner may read the file, and an earlier one at that path stays whole until this one is. */
export async function writeTrace(path: string, feed: Feed): Promise<void> {
  const chunks = traceChunks(feed);
  const temporary = `${path}.${randomUUID().slice(0, 8)}.tmp`;
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(temporary, chunks, { mode: 0o600, flag: 'wx' });
    await rename(temporary, path);
  } catch (cause) {
    await rm(temporary, { force: true }).catch(() => {});
    throw new PillionError('TRACE_UNAVAILABLE', {
      message: `The trace cannot be saved as ${path}: ${(cause as Error).message}`,
      hint: 'Name a file in a folder that you may write to. The recording is still there.',
      cause,
    });
  }
}

/** The text of the recording as it is now. The header counts the records, so that any cut is noticed. */
export function traceChunks(feed: Feed): Iterable<string> {
  const lines = feed.all();
  return (function* () {
    let chunk = `${JSON.stringify({ ...feed.header, records: lines.length })}\n`;
    for (const { text } of lines) {
      if (chunk.length >= CHUNK_LENGTH) {
        yield chunk;
        chunk = '';
      }
      chunk += `${text}\n`;
    }
    yield chunk;
  })();
}
