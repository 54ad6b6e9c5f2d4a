import { decodeTrace, maxTraceBytes, traceVersion } from '../trace.js';
import { upgraded } from '../upgrade.js';
import type { Source } from './connection.js';
import { append, emptyRecording, toRecords } from './model/recording.js';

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
  if (connected) return download('trace.ndjson');
  if (!header) return;
  const records = toRecords(recording);
  const lines = [{ ...header, version: traceVersion, records: records.length }, ...records].map(
    (it) => `${JSON.stringify(it)}\n`,
  );
  const url = URL.createObjectURL(new Blob(lines, { type: 'application/x-ndjson' }));
  download(url);
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

function download(href: string): void {
  Object.assign(document.createElement('a'), { href, download: 'pillion-trace.ndjson' }).click();
}
