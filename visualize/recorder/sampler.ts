import type { HostEvent } from '../../src/ports/events.js';
import type { Tally } from '../records.js';

const LOGS_PER_SECOND = 500;
const WARNINGS_PER_SECOND = 50;
/** Characters of JSON. */
const PAYLOAD_PER_SECOND = 500_000;
const TALLIES_PER_BATCH = 64;

/** Each has allowances of its own, so that a flood of one hides no other. `told`: an emit or a publish. */
export type Interest = 'usual' | 'told' | 'changed' | 'troubled';

type Counter = { -readonly [Field in keyof Tally]: Tally[Field] };
type Facts = Partial<{ point: string; model: string; extension: string; durationMs: number; error: unknown }>;

/** So many a second, in bursts of up to as many. It reads no clock: time is handed to it between calls. */
class Allowance {
  #left: number;

  constructor(private readonly perSecond: number) {
    this.#left = perSecond;
  }

  get hasRoom(): boolean {
    return this.#left >= 1;
  }

  take(): boolean {
    if (!this.hasRoom) return false;
    this.#left--;
    return true;
  }

  /** For what is measured only once it is done. */
  spend(amount: number): void {
    this.#left -= amount;
  }

  refill(elapsedMs: number): void {
    this.#left = Math.min(this.perSecond, this.#left + (this.perSecond * elapsedMs) / 1000);
  }
}

/** Decides which calls and logs are recorded one by one, and counts the others. */
export class Sampler {
  readonly #events: Record<'calls' | 'notable' | 'logs' | 'warnings', Allowance>;
  readonly #calls: Record<Interest, Allowance>;
  readonly #payloads = byInterest(PAYLOAD_PER_SECOND);
  readonly #counters = new Map<string, Map<string, Counter>>();

  constructor(callsPerSecond: number) {
    this.#calls = byInterest(callsPerSecond);
    this.#events = {
      calls: new Allowance(callsPerSecond),
      notable: new Allowance(callsPerSecond),
      logs: new Allowance(LOGS_PER_SECOND),
      warnings: new Allowance(WARNINGS_PER_SECOND),
    };
  }

  /** What failed or was stopped has an allowance of its own, so that a flood of the usual does not hide it. */
  admits(event: HostEvent): boolean {
    const { calls, notable, logs, warnings } = this.#events;
    const allowance = event.type === 'log' ? logs : event.type === 'warning' ? warnings : calls;
    if (allowance.take() || (allowance === calls && isNotable(event) && notable.take())) return true;
    const { point, model, extension, durationMs = 0, error } = event as Facts;
    this.count(event.type, point ?? model ?? extension ?? '', durationMs, !!error);
    return false;
  }

  admitsCall(interest: Interest): boolean {
    return this.#calls[interest].take();
  }

  admitsPayloads(interest: Interest): boolean {
    return this.#payloads[interest].hasRoom;
  }

  spendOnPayload(interest: Interest, characters: number): void {
    this.#payloads[interest].spend(characters);
  }

  refill(elapsedMs: number): void {
    for (const allowance of [this.#events, this.#calls, this.#payloads].flatMap((it) => Object.values(it)))
      allowance.refill(elapsedMs);
  }

  /** What was left out since the last time. */
  takeTallies(): Tally[] {
    const tallies = [...this.#counters.values()].flatMap((byName) => [...byName.values()]);
    this.#counters.clear();
    return tallies;
  }

  count(type: string, wanted: string, durationMs: number, hasFailed: boolean): void {
    let byName = this.#counters.get(type);
    if (!byName) this.#counters.set(type, (byName = new Map()));
    const name = byName.size < TALLIES_PER_BATCH || byName.has(wanted) ? wanted : '…';
    let counter = byName.get(name);
    if (!counter) byName.set(name, (counter = { type, name, count: 0, failed: 0, durationMs: 0 }));
    counter.count++;
    counter.durationMs += durationMs;
    if (hasFailed) counter.failed++;
  }
}

function byInterest(perSecond: number): Record<Interest, Allowance> {
  const allowance = () => new Allowance(perSecond);
  return { usual: allowance(), told: allowance(), changed: allowance(), troubled: allowance() };
}

function isNotable(event: HostEvent): boolean {
  if (event.type !== 'intercept.finished') return event.type === 'stream.finished' || 'error' in event;
  const { outcome, steps } = event;
  return (outcome !== 'continue' && outcome !== 'allow') || steps.some((step) => step.error);
}
