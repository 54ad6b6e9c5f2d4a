import { setTimeout as sleep } from 'node:timers/promises';

/** The part of the host's thread that one sidecar may take, over time. */
const SHARE = 0.2;
/** What it may save up, and spend at once. No single charge is larger, so one stall of the host overdraws nobody. */
const SAVED_MS = 250;
/** What it may owe, which a second of rest repays. */
const OWED_MS = 200;
/** What each request of the host's adds: its handler may well log, or read its state. */
const PER_REQUEST_MS = 1;
/** For this long after a request, its sidecar counts as in use. */
const IN_USE_MS = 1_000;
const REST_MS = 10;

/** The latest request to any sidecar, and the latest to another than that. All hosts of a process share one thread. */
const latest = { to: undefined as object | undefined, at: -Infinity, toAnotherAt: -Infinity };

/**
 * The time that the host's thread spends on what one sidecar does of its own accord. Whoever does such work charges it
 * here, and rests while the budget is overdrawn. It goes by the real time, whatever the host's clock.
 */
export class ThreadBudget {
  #leftMs = SAVED_MS;
  #countedAt = performance.now();
  #awaited = 0;
  #meteredSince: number | undefined;

  /** One that the host waits for, while it uses no other, is in nobody's way. */
  get isOverdrawn(): boolean {
    if (this.#leftMs >= 0 || this.#charge(0) >= 0) return false;
    const otherAt = latest.to === this ? latest.toAnotherAt : latest.at;
    return this.#awaited === 0 || performance.now() - otherAt < IN_USE_MS;
  }

  noteRequest(): void {
    if (latest.to !== this) latest.toAnotherAt = latest.at;
    latest.to = this;
    latest.at = performance.now();
    this.#leftMs += PER_REQUEST_MS;
    this.#awaited++;
  }

  noteAnswer(): void {
    this.#awaited--;
  }

  /** Charges the time since `began`, by `performance.now()`, unless the meter has it. */
  chargeSince(began: number): void {
    if (this.#meteredSince === undefined) this.#charge(performance.now() - began);
  }

  /** Charges all that the thread does from here until it next waits for I/O, or until `stopMeter`. */
  startMeter(): void {
    if (this.#meteredSince !== undefined) return;
    this.#meteredSince = performance.now();
    // A tick that a promise job asks for comes after the last such job.
    queueMicrotask(() => process.nextTick(() => this.stopMeter()));
  }

  stopMeter(at = performance.now()): void {
    if (this.#meteredSince !== undefined) this.#charge(at - this.#meteredSince);
    this.#meteredSince = undefined;
  }

  /** Resolves when it is no longer overdrawn. It looks often, since a request may end the rest early. */
  async rest(): Promise<void> {
    while (this.isOverdrawn) await sleep(REST_MS);
  }

  /** For work that goes on after I/O: it rests if it must, and is metered from then on. */
  async takeTurn(): Promise<void> {
    await this.rest();
    this.startMeter();
  }

  /** Returns what is left. */
  #charge(ms: number): number {
    const now = performance.now();
    const saved = Math.min(this.#leftMs + (now - this.#countedAt) * SHARE, SAVED_MS);
    this.#countedAt = now;
    return (this.#leftMs = Math.max(saved - Math.min(ms, SAVED_MS), -OWED_MS));
  }
}
