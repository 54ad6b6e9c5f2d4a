import { startOf } from '../../../src/base/shorten.js';

const pad = (value: number, length = 2) => String(value).padStart(length, '0');
const grouped = new Intl.NumberFormat('en');

/** Local time, to the second. */
export function clock(at: number): string {
  const date = new Date(at);
  return `${pad(date.getHours())}:${pad(date.getMinutes())}:${pad(date.getSeconds())}`;
}

export const exactClock = (at: number) => `${clock(at)}.${pad(new Date(at).getMilliseconds(), 3)}`;

export function duration(ms: number): string {
  if (ms < 10) return `${ms.toFixed(ms < 1 ? 2 : 1)} ms`;
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 3_600_000 ? `${(ms / 60_000).toFixed(1)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

export const size = (bytes: number) =>
  bytes < 2 ** 30 ? `${Math.round(bytes / 2 ** 20)} MiB` : `${(bytes / 2 ** 30).toFixed(1)} GiB`;

export const whole = (value: number) => grouped.format(Math.round(value));
export const counted = (count: number, noun: string) => `${whole(count)} ${noun}${count === 1 ? '' : 's'}`;
export const percent = (part: number) => `${(Math.min(1, Math.max(0, part || 0)) * 100).toFixed(2)}%`;

/** About as much room as the longest of these names takes, as a CSS length. */
export const widthOf = (names: Iterable<string>) =>
  `${[...names].reduce((most, { length }) => Math.max(most, length), 0)}ch`;

const EXCERPT = { before: 24, after: 20 };

/** Cuts each line that has carets under it to the place they point at, since wrapping would part the two. */
export function aroundCarets(lines: readonly string[]): string[] {
  const shown = [...lines];
  for (const [index, line] of lines.entries()) {
    const source = lines[index - 1];
    if (source === undefined || !/^\^+$/.test(line.trim())) continue;
    const column = line.indexOf('^');
    const [start, end] = [Math.max(0, column - EXCERPT.before), column + EXCERPT.after].map((at) =>
      at < source.length ? startOf(source, at).length : at,
    ) as [number, number];
    shown[index - 1] = `${start > 0 ? '…' : ''}${source.slice(start, end)}${source.length > end ? '…' : ''}`;
    shown[index] = `${start > 0 ? ' ' : ''}${line.slice(start, end)}`;
  }
  return shown;
}
