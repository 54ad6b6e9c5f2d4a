import { PillionError } from '../../src/base/errors.js';
import { toTestFile, type TestFileOptions } from '../repro/test-file.js';
import { decodeTrace, maxTraceBytes, traceVersion } from '../trace.js';
import { upgraded } from '../upgrade.js';
import type { Source } from './connection.js';
import { append, emptyRecording, streamOf, toRecords, type Recording } from './model/recording.js';
import type { Notice } from './views/notice.js';

const TRACE_FILE = 'pillion-trace.ndjson';
const TEST_FILE = 'bug.test.ts';

/** Rejects, with a message for a person, only when no part of the file can be shown. */
export async function openTrace(file: File): Promise<Source> {
  if (file.size > maxTraceBytes) {
    throw new Error(`It is larger than ${maxTraceBytes / 2 ** 20} MiB, which no Pillion trace is.`);
  }
  const { header, records, problems } = decodeTrace(new Uint8Array(await file.arrayBuffer()));
  if (!header) throw new Error(problems.join(' '));
  const recording = append(emptyRecording, upgraded(header, records));
  return { status: 'trace', header, readOnly: true, problems, recording, connected: false, file: file.name };
}

/** Saves the server's recording or, when the server has gone, the page's own. */
export function saveTrace({ connected, header, recording }: Source): void {
  if (connected) return download('trace.ndjson', TRACE_FILE);
  if (!header) return;
  const records = toRecords(recording);
  const lines = [{ ...header, version: traceVersion, records: records.length }, ...records].map(
    (it) => `${JSON.stringify(it)}\n`,
  );
  save(lines, TRACE_FILE);
}

/** Returns what to tell the person. */
export function saveTest(recording: Recording, options: TestFileOptions): Notice {
  try {
    const { text, bugs, gaps } = toTestFile(streamOf(recording), options);
    save([text], TEST_FILE);
    const found =
      bugs.length > 0 ? 'It fails while the bug is there.' : 'Nothing went wrong in this stretch.';
    const rest = gaps.length > 0 ? ' Read the notes at its top.' : '';
    return { tone: bugs.length > 0 ? 'good' : 'warn', text: `Saved ${TEST_FILE}. ${found}${rest}` };
  } catch (error) {
    if (!(error instanceof PillionError)) throw error;
    const { message, hint } = error;
    return { tone: 'bad', text: `${message} ${hint}` };
  }
}

function save(parts: string[], name: string): void {
  const url = URL.createObjectURL(new Blob(parts, { type: 'application/octet-stream' }));
  download(url, name);
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

function download(href: string, name: string): void {
  Object.assign(document.createElement('a'), { href, download: name }).click();
}
