import type { HostEvent } from '../../src/ports/events.js';
import type { Tally } from '../records.js';

const LOGS_PER_SECOND = 500;
const PAYLOADS_PER_SECOND = 25;
const TALLIES_PER_BATCH = 64;

type Counter = { -readonly [Field in keyof Tally]: Tally[Field] };
type Facts = Partial<{ point: string; model: string; extension: string; durationMs: number; error: unknown }>;

/** So many a second, in bursts of up to as many. It reads no clock: time is handed to it between calls. */
class Allowance {
  #left: number;

  constructor(private readonly perSecond: number) {
    this.#left = perSecond;
  }

  take(): boolean {
    if (this.#left < 1) return false;
    this.#left--;
    return true;
  }

  refill(elapsedMs: number): void {
    this.#left = Math.min(this.perSecond, this.#left + (this.perSecond * elapsedMs) / 1000);
  }
}

/** Decides which calls and logs are recorded one by one, and counts the others. */
export class Sampler {
  readonly #allowances: Record<'calls' | 'notable' | 'logs' | 'warnings' | 'payloads', Allowance>;
  readonly #counters = new Map<string, Map<string, Counter>>();

  constructor(callsPerSecond: number) {
    this.#allowances = {
      calls: new Allowance(callsPerSecond),
      notable: new Allowance(callsPerSecond),
      logs: new Allowance(LOGS_PER_SECOND),
      warnings: new Allowance(LOGS_PER_SECOND / 10),
      payloads: new Allowance(PAYLOADS_PER_SECOND),
    };
  }

  /** What failed or was stopped has an allowance of its own, so that a flood of the usual does not hide it. */
  admits(event: HostEvent): boolean {
    const { calls, notable, logs, warnings } = this.#allowances;
    const allowance = event.type === 'log' ? logs : event.type === 'warning' ? warnings : calls;
    if (allowance.take() || (allowance === calls && isNotable(event) && notable.take())) return true;
    this.#count(event.type, event as Facts);
    return false;
  }

  admitsPayloads(): boolean {
    return this.#allowances.payloads.take();
  }

  refill(elapsedMs: number): void {
    for (const allowance of Object.values(this.#allowances)) allowance.refill(elapsedMs);
  }

  /** What was left out since the last time. */
  takeTallies(): Tally[] {
    const tallies = [...this.#counters.values()].flatMap((byName) => [...byName.values()]);
    this.#counters.clear();
    return tallies;
  }

  #count(type: string, { point, model, extension, durationMs = 0, error }: Facts): void {
    let byName = this.#counters.get(type);
    if (!byName) this.#counters.set(type, (byName = new Map()));
    const wanted = point ?? model ?? extension ?? '';
    const name = byName.size < TALLIES_PER_BATCH || byName.has(wanted) ? wanted : '…';
    let counter = byName.get(name);
    if (!counter) byName.set(name, (counter = { type, name, count: 0, failed: 0, durationMs: 0 }));
    counter.count++;
    counter.durationMs += durationMs;
    if (error) counter.failed++;
  }
}

function isNotable(event: HostEvent): boolean {
  if (event.type !== 'intercept.finished') return event.type === 'stream.finished' || 'error' in event;
  const { outcome, steps } = event;
  return (outcome !== 'continue' && outcome !== 'allow') || steps.some((step) => step.error);
}
