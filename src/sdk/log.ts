import { isRecord, jsonProblem } from '../base/json.js';
import { MiB } from '../base/limits.js';
import type { LogLevel } from '../protocol/v2/additions.js';
import { shorten } from '../base/shorten.js';
import type { Call } from './call.js';
import { describeFailure, preview, warn } from './failures.js';
import { stderrDrained } from './stdout.js';
import type { Log } from './types.js';

/** With this much unwritten, entries are dropped: a log must not hold up answers or fill the memory. */
const MOST_BACKLOG = 4 * MiB;
const ENTRY_LENGTH = 64_000;

let dropped = 0;

/** Logging never throws. Where the host takes no structured logs, an entry is a line on stderr. */
export function createLog(call: Call): Log {
  const at = (level: LogLevel) => (message: unknown, fields?: unknown) => {
    const text = typeof message === 'string' ? message : describeFailure(message);
    write(call, level, shorten(text, ENTRY_LENGTH), fields === undefined ? undefined : toPlainFields(fields));
  };
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}

function write(call: Call, level: LogLevel, message: string, fields?: Record<string, unknown>): void {
  const { features, connection } = call.host;
  const structured = features.has('log');
  if ((structured ? connection.writer.backlog : process.stderr.writableLength) > MOST_BACKLOG) {
    if (dropped++ === 0)
      void (structured ? connection.writer.drained() : stderrDrained()).then(reportDropped);
  } else if (structured) {
    connection.notify('pillion/log', { level, message, fields, pillion: call.causeTag });
  } else {
    warn(`${level}: ${message}${fields ? ` ${JSON.stringify(fields)}` : ''}`);
  }
}

function reportDropped(): void {
  warn(`${dropped} log entries were dropped: they came faster than the host read them.`);
  dropped = 0;
}

/** What JSON cannot carry becomes text. Fields that are circular or too large become one preview. */
function toPlainFields(fields: unknown): Record<string, unknown> {
  try {
    const json = JSON.stringify(fields, (_key, value: unknown) => {
      if (value instanceof Error) return describeFailure(value);
      if (typeof value === 'bigint') return String(value);
      // The members of these come here in their turn.
      const isContainer = Array.isArray(value) || Object.prototype.toString.call(value) === '[object Object]';
      return isContainer || jsonProblem(value, '') === undefined ? value : preview(value);
    });
    const plain: unknown = json.length <= ENTRY_LENGTH ? JSON.parse(json) : preview(fields);
    return isRecord(plain)
      ? plain
      : { value: typeof plain === 'string' ? shorten(plain, ENTRY_LENGTH) : plain };
  } catch {
    return { value: shorten(preview(fields), ENTRY_LENGTH) };
  }
}
