// Gives the records of a trace of an older version their present form. A browser may import it.
import { definedFields } from '../src/base/collections.js';
import type { CallPart, RecordedCall } from './call-records.js';
import type { HostEventOf, RecordOf, TraceHeader, TraceRecord } from './records.js';

/** Version 1 has these on the record of an `intercept.finished`. */
interface Payloads {
  readonly before: unknown;
  readonly replacements: readonly { readonly step: number; readonly after: unknown }[];
}

const CALL_EVENTS = ['intercept.finished', 'invoke.finished', 'stream.finished'];

/** Version 1 has no `call` records. Each is made from the event of the call's end, and has that one's `seq`. */
export function upgraded(
  header: TraceHeader | undefined,
  records: readonly TraceRecord[],
): readonly TraceRecord[] {
  if (header?.version !== 1) return records;
  return records.flatMap((record): TraceRecord | TraceRecord[] => {
    if (record.type === 'tally') {
      const calls = record.tallies.filter(({ type }) => CALL_EVENTS.includes(type));
      return { ...record, tallies: [...record.tallies, ...calls.map((it) => ({ ...it, type: 'call' }))] };
    }
    if (record.type !== 'host') return record;
    const { payloads, ...plain } = record as RecordOf<'host'> & { payloads?: Payloads };
    const call = callOf(plain, payloads);
    return call ? [plain, { type: 'call', seq: record.seq, at: record.at, call }] : record;
  });
}

function callOf(
  { event, seq, at }: RecordOf<'host'>,
  payloads: Payloads | undefined,
): RecordedCall | undefined {
  if (
    event.type !== 'intercept.finished' &&
    event.type !== 'invoke.finished' &&
    event.type !== 'stream.finished'
  )
    return undefined;
  const { scope, generation, durationMs, error } = event;
  const facts = {
    ...definedFields({ scope, generation, durationMs, error }),
    depth: 0,
    after: seq - 1,
    startedAt: at - Math.round(durationMs),
  };
  if (event.type === 'intercept.finished') return { ...facts, ...interceptOf(event, payloads) };
  const { outcome, extension } = event;
  if (event.type === 'stream.finished')
    return { ...facts, method: 'stream', name: event.model, extension, outcome, parts: [] };
  const { kind, id: name, operation } = event;
  const call = { ...facts, method: 'invoke', kind, name, operation, extension, outcome, parts: [] } as const;
  return error?.code === 'CALL_BLOCKED' ? { ...call, outcome: 'blocked', by: error.extension } : call;
}

function interceptOf(event: HostEventOf<'intercept.finished'>, payloads: Payloads | undefined) {
  const { point: name, outcome: verdict, steps, durationMs } = event;
  const input = payloads?.before;
  const parts: CallPart[] = [{ type: 'round', name, startMs: 0, durationMs, input }];
  let startMs = 0;
  for (const [index, { phase, ...step }] of steps.entries()) {
    const output = payloads?.replacements.find((it) => it.step === index)?.after;
    parts.push({
      ...step,
      type: 'hook',
      name,
      parent: 0,
      startMs,
      output,
      ...(phase === 'slot' && { slot: true }),
    });
    startMs += step.durationMs;
  }
  const call = { method: 'intercept', name, parts, input } as const;
  if (verdict === 'failed') return { ...call, outcome: verdict };
  const isRefused = verdict === 'block' || verdict === 'deny';
  const isPassed = verdict === 'allow' || (!isRefused && event.hostVerdict !== false);
  const decider = steps.find(({ decision }) => decision === verdict) ?? steps.at(-1);
  const by = isRefused ? decider?.extension : undefined;
  return { ...call, outcome: isPassed ? 'completed' : 'blocked', decision: verdict, by } as const;
}
