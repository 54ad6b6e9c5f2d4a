import type { TraceRecord } from '../../records.js';

/** What happened in one second, whether it was recorded or only counted. */
export interface Second {
  readonly at: number;
  readonly calls: number;
  readonly failed: number;
  /** How many events were only counted, by their type. */
  readonly tallied: Readonly<Record<string, number>>;
}

/** Seconds in which nothing was called are left out. */
export function countTraffic(before: readonly Second[], records: readonly TraceRecord[]): Second[] {
  const seconds = [...before];
  const change = (time: number, recipe: (second: Second) => Partial<Second>) => {
    const at = time - (time % 1000);
    const second = seconds.at(-1)?.at === at ? seconds.pop()! : { at, calls: 0, failed: 0, tallied: {} };
    seconds.push({ ...second, ...recipe(second) });
  };
  const addCalls = (at: number, count: number, failed: number) =>
    change(at, (second) => ({ calls: second.calls + count, failed: second.failed + failed }));

  for (const record of records) {
    if (record.type === 'call') {
      addCalls(record.at, 1, record.call.outcome === 'failed' ? 1 : 0);
    }
    for (const { type, count, failed } of record.type === 'tally' ? record.tallies : []) {
      if (type === 'call') addCalls(record.at, count, failed);
      change(record.at, ({ tallied }) => ({ tallied: { ...tallied, [type]: (tallied[type] ?? 0) + count } }));
    }
  }
  return seconds;
}

/** Calls in the last whole second before `at`. */
export function rateAt(seconds: readonly Second[], at: number): number {
  const wanted = at - (at % 1000) - 1000;
  return seconds.findLast((second) => second.at === wanted)?.calls ?? 0;
}

export function talliedUntil(seconds: readonly Second[], at: number, type: string): number {
  return seconds.reduce((sum, second) => sum + (second.at <= at ? (second.tallied[type] ?? 0) : 0), 0);
}
