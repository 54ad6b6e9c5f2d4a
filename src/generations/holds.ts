import { merge, Subject, takeUntil } from 'rxjs';
import type { Sidecar } from '../actors/sidecar/sidecar.js';
import type { EventSink } from '../ports/events.js';
import type { PillionError } from '../base/errors.js';
import type { Call } from '../ports/work.js';
import type { Generation } from './generation.js';

/** Something that keeps a generation's sidecars running. */
export interface Hold {
  readonly generation: Generation;
  readonly kind: 'call' | 'stream' | 'pin';
  /** The hook point or the model. */
  readonly name?: string;
  /** The sidecars that it will use. A pin cannot say. */
  readonly sidecars: readonly Sidecar[];
  readonly call: Call;
}

/** The observations and events on their way. They hold no generation, only a sidecar that must handle them. */
interface Backlog {
  needs(sidecars: readonly Sidecar[]): boolean;
  afterLastTo(sidecars: readonly Sidecar[], done: () => void): void;
  letGo(sidecar: Sidecar, done: () => void): void;
}

/** Which generation is active, and who holds which. A sidecar is let go with the last generation that has it. */
export class Holds {
  active: Generation | undefined;
  /** The stop-first sidecars whose gates it has closed. */
  vacating: ReadonlySet<Sidecar> = new Set();
  /** Calls that have no generation yet. */
  readonly waiting = new Set<Call>();
  /** Speaks at a cutover, and when a stop-first handover is over. */
  readonly changes$ = new Subject<void>();

  readonly #holds = new Map<Generation, Set<Hold>>();
  /** Every generation that is active or draining, oldest first, with what holds it. */
  readonly live: ReadonlyMap<Generation, ReadonlySet<Hold>> = this.#holds;
  #onRelease: (() => void) | undefined;

  constructor(
    private readonly events: EventSink,
    private readonly backlog: () => Backlog,
    private readonly letGo: (sidecar: Sidecar) => void,
  ) {}

  take(hold: Hold): Hold {
    this.#holds.get(hold.generation)?.add(hold);
    return hold;
  }

  /** Safe to repeat. */
  release(hold: Hold): void {
    const holds = this.#holds.get(hold.generation);
    if (!holds?.delete(hold)) return;
    if (holds.size === 0 && hold.generation !== this.active) this.#drop(hold.generation);
    this.#onRelease?.();
  }

  /** The cutover itself: one reference changes. */
  activate(generation: Generation): void {
    const previous = this.active;
    this.#holds.set(generation, new Set());
    this.active = generation;
    this.events.emit({
      type: 'generation.active',
      generation: generation.number,
      sidecars: generation.sidecars.map(({ key }) => key),
    });
    if (previous && this.#holds.get(previous)?.size === 0) this.#drop(previous);
  }

  /** Whether a call, an observation or an event in flight involves any of them. */
  isBusy(sidecars: readonly Sidecar[]): boolean {
    const isCalled = this.#all().some((hold) => hold.sidecars.some((sidecar) => sidecars.includes(sidecar)));
    return isCalled || this.backlog().needs(sidecars);
  }

  /** Keeps new calls from these sidecars until `reopen`, and calls `quiet` once those in flight have ended. */
  vacate(sidecars: readonly Sidecar[], quiet: () => void): void {
    this.vacating = new Set(sidecars);
    for (const { gate } of sidecars) gate.isClosed = true;
    this.#onRelease = () => {
      // A call that waits for an outdated sleeper ends only when that is stopped.
      if (this.isBusy(sidecars.filter(({ isDormant, phase }) => !isDormant || phase !== 'outdated'))) return;
      this.#onRelease = undefined;
      quiet();
    };
    merge(...sidecars.flatMap(({ isDormant, changes$ }) => (isDormant ? changes$ : [])))
      .pipe(takeUntil(this.changes$))
      .subscribe(() => this.#onRelease?.());
    this.backlog().afterLastTo(sidecars, () => this.#onRelease?.());
  }

  reopen(): void {
    for (const { gate } of this.vacating) gate.isClosed = false;
    this.vacating = new Set();
    this.#onRelease = undefined;
    this.changes$.next();
  }

  abortAll(error: PillionError): void {
    for (const hold of this.#all()) hold.call.abort(error);
    for (const call of this.waiting) call.abort(error);
  }

  #all(): Hold[] {
    return [...this.#holds.values()].flatMap((holds) => [...holds]);
  }

  #drop(generation: Generation): void {
    this.#holds.delete(generation);
    const stillHeld = new Set([...this.#holds.keys()].flatMap(({ held }) => held));
    this.events.emit({ type: 'generation.drained', generation: generation.number });
    for (const sidecar of generation.held)
      if (!stillHeld.has(sidecar)) this.backlog().letGo(sidecar, () => this.letGo(sidecar));
  }
}
