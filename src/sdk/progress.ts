import { isRecord } from '../base/json.js';
import { MiB } from '../base/limits.js';
import type { Progress } from '../contract/schemas/contributions.js';
import { shorten } from '../base/shorten.js';
import type { Call } from './call.js';
import { preview } from './failures.js';

/** With this much unwritten, a report is left out: the next one says more. */
const MOST_BACKLOG = 4 * MiB;
const MESSAGE_LENGTH = 64_000;

/** Throws for what is no report, whether or not the caller listens. */
export function toProgress(given: Progress | string): Progress {
  const report: unknown = typeof given === 'string' ? { message: given } : given;
  const fits = ([field, value]: [string, unknown]) =>
    field === 'message'
      ? value === undefined || typeof value === 'string'
      : (field === 'progress' || field === 'total') && (value === undefined || Number.isFinite(value));
  if (isRecord(report) && Object.entries(report).every(fits)) return { ...report };
  throw new TypeError(
    `ctx.progress takes a string, or { progress, total, message } with finite numbers, not ${preview(given)}.`,
  );
}

export function sendProgress({ host, id, tag }: Call, given: Progress | string): void {
  const { message, ...amounts } = toProgress(given);
  if (!tag?.progress || typeof id !== 'number' || host.connection.writer.backlog > MOST_BACKLOG) return;
  const shortened = message && shorten(message, MESSAGE_LENGTH);
  host.connection.notify('pillion/progress', { ...amounts, message: shortened, id });
}
