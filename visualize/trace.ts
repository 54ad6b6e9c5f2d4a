// Reads a trace file's text. A browser may import it.
import * as z from 'zod/mini';
import { decodeUtf8 } from '../src/base/utf8.js';
import type { TraceHeader, TraceRecord } from './records.js';
import { headerSchema, recordSchemas } from './trace-schema.js';

export interface Trace {
  /** Missing when the text is no trace. There are no records then. */
  readonly header?: TraceHeader;
  readonly records: readonly TraceRecord[];
  /** What is wrong with the file, each in a sentence or two for a person. */
  readonly problems: readonly string[];
}

export const traceVersion = 2;

/** No recorder writes more, so check a file's size against this before reading it. */
export const maxTraceBytes = 256 * 1024 * 1024;

/** Far more than a recorder writes, and little enough for whatever walks a record. */
const MAX_DEPTH = 128;

const anyRecord = z.looseObject({ type: z.string(), seq: z.number(), at: z.number() });

/** Never throws: it returns what can be read, and says what cannot. */
export function parseTrace(text: string): Trace {
  const [first = '', ...lines] = text.replace(/^\uFEFF/, '').split(/\r\n?|\n/);
  const head = parseJson(first);
  if (!z.safeParse(headerSchema, head).success) return { records: [], problems: [whyNoTrace(text, first)] };

  const header = head as TraceHeader & { readonly records?: unknown };
  const problems: string[] = [];
  const version: number = header.version;
  if (version > traceVersion) {
    problems.push(
      `This trace has format version ${version}, and this Pillion reads version ${traceVersion}. What it understands is shown; upgrade Pillion for the rest.`,
    );
  }

  const records: TraceRecord[] = [];
  const unreadable: number[] = [];
  let whole = 0;
  let lastLine = 0;
  let endsMidLine = false;
  for (const [index, line] of lines.entries()) {
    if (line.trim() === '') continue;
    const value = parseJson(line);
    endsMidLine = value === undefined && index === lines.length - 1;
    if (endsMidLine) break;
    whole++;
    const { data } = z.safeParse(anyRecord, value);
    // A type that is not known here is a later addition, and no damage.
    if (data && !Object.hasOwn(recordSchemas, data.type)) continue;
    const isValid = data && z.safeParse(recordSchemas[data.type as TraceRecord['type']], value).success;
    const [earlier = -1, last = -1] = [records.at(-2)?.seq, records.at(-1)?.seq];
    // One number that is too high must not put all that follows out of order.
    if (isValid && data.seq > earlier && data.seq < last) {
      records.pop();
      unreadable.push(lastLine);
    } else if (!isValid || data.seq <= last) {
      unreadable.push(index + 2);
      continue;
    }
    records.push(value as TraceRecord);
    lastLine = index + 2;
  }

  if (unreadable.length > 0) {
    const [line] = unreadable;
    const which =
      unreadable.length === 1 ? `Line ${line}` : `${unreadable.length} lines, from line ${line} on,`;
    problems.push(`${which} could not be read. The rest is shown, and may be incomplete after that point.`);
  }
  const promised = typeof header.records === 'number' ? header.records : undefined;
  if (endsMidLine || whole < (promised ?? 0)) {
    const share = promised === undefined ? `${whole} records` : `${whole} of its ${promised} records`;
    problems.push(`The trace is cut off after ${share}. What comes before the cut is shown.`);
  }
  return { header, records, problems };
}

/** `parseTrace` for a file's bytes. */
export function decodeTrace(bytes: Uint8Array): Trace {
  const trace = parseTrace(new TextDecoder().decode(bytes));
  // A trace that is cut off may end within a character, and says so already.
  if (!trace.header || decodeUtf8(bytes.subarray(0, bytes.lastIndexOf(0x0a) + 1)) !== undefined) return trace;
  const problem =
    'The file is not UTF-8, as a trace is written. Characters that cannot be read are shown as \uFFFD.';
  return { ...trace, problems: [problem, ...trace.problems] };
}

function whyNoTrace(text: string, firstLine: string): string {
  if (text.trim() === '') return 'The file is empty.';
  if (firstLine.includes('\0'))
    return 'This is not a Pillion trace: it is binary, or text that is not UTF-8.';
  if (firstLine.includes('"pillion-trace"')) return 'The trace is cut off or damaged in its first line.';
  return 'This is not a Pillion trace: its first line does not have "format": "pillion-trace".';
}

function parseJson(text: string): unknown {
  try {
    const value: unknown = JSON.parse(text);
    return nestsWithin(value, MAX_DEPTH) ? value : undefined;
  } catch {
    return undefined;
  }
}

function nestsWithin(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return true;
  return depth > 0 && Object.values(value).every((item) => nestsWithin(item, depth - 1));
}
