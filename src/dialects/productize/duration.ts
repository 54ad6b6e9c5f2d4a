const MS_IN: Readonly<Record<string, number>> = {
  ns: 1e-6,
  us: 1e-3,
  // The micro sign, and the Greek letter.
  µs: 1e-3,
  μs: 1e-3,
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
};

const PART = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m|h)/gy;

/** Reads a duration in Go's notation, such as `1m30s`, as milliseconds. An empty one is 0. */
export function parseDuration(written: string): number | undefined {
  const text = written.trim();
  const parts = text.replace(/^[+-]/, '');
  if (text === '' || parts === '0') return 0;
  let [ms, read] = [0, 0];
  for (const [part, amount, unit] of parts.matchAll(PART)) {
    ms += Number(amount) * (MS_IN[unit as string] as number);
    read += part.length;
  }
  if (read === 0 || read < parts.length) return undefined;
  return text.startsWith('-') ? -ms : ms;
}
