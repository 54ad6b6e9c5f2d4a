import { filter, firstValueFrom, ReplaySubject, timeout } from 'rxjs';
import { expect, onTestFinished } from 'vitest';
import type { AnyActorRef, AnyMachineSnapshot, InspectionEvent } from 'xstate';
import type { Host } from '../../src/entries/index.js';
import type { SimulatedClock } from '../../src/entries/testing.js';
import type { AnyScript } from '../../src/testing/fake-script.js';
import { Simulation, type HeldPin, type SimulatedOptions } from '../../src/testing/model/simulation.js';
import { settle } from '../../src/testing/settle.js';

export const nothingLeft = { processes: 0, timers: 0 };

export interface Puppet {
  freeze(): void;
  thaw(): void;
  crash(): void;
}

/** A real host on a simulated clock, whose processes all start frozen. A path is played on it. */
export interface Stage {
  readonly host: Pick<Host, 'snapshot' | 'events$'>;
  readonly clock: SimulatedClock;
  folder(name: string): string;
  processes(name: string): Puppet[];
  edit(name: string, flaw?: 'manifest'): void;
  /** The first is the start. */
  reload(force?: boolean): void;
  call(): void;
  /** Opens a stream that lasts until `finish`. */
  stream(name: string): void;
  finish(): void;
  pin(): { release(): void };
  stop(): void;
  /** Makes a call, also on each pin, and checks the promises. */
  check(): Promise<void>;
  /** Stops the host, and resolves to what is left of it. */
  end(): Promise<typeof nothingLeft>;
}

export type CreateStage = (cast: AnyScript[], options: SimulatedOptions) => Stage;

export const inMemory: CreateStage = (cast, options) => {
  const simulation = new Simulation(
    cast.map((script) => ({ ...script, starts: 'frozen' })),
    options,
  );
  onTestFinished(() => simulation.dispose());
  const { host, clock, fakes, oracle } = simulation;
  const pins = new Set<HeldPin>();
  return {
    host,
    clock,
    folder: (name) => fakes.get(name).path,
    processes: (name) =>
      fakes.get(name).processes.map((process) => ({
        freeze: () => simulation.hang(process),
        thaw: () => process.thaw(),
        crash: () => simulation.crash(process),
      })),
    edit: (name, flaw) => simulation.edit(name, flaw ?? 'slow'),
    reload: (force) => void simulation.reload(force),
    call: () => simulation.call(),
    stream: (name) => simulation.stream(name),
    finish: () => simulation.finish(),
    pin() {
      const held = simulation.pin();
      pins.add(held);
      return { release: () => (pins.delete(held), held.pin.release()) };
    },
    stop: () => void simulation.stop(),
    async check() {
      // Given up if it has to wait, so that its timeout plays no part in the path.
      const caller = new AbortController();
      if (host.snapshot().generation > 0) simulation.call(false, undefined, caller.signal);
      for (const pin of pins) simulation.call(false, pin, caller.signal);
      simulation.provokeEffects();
      await settle();
      expect(oracle.verdict(true)).toEqual([]);
      caller.abort();
      await settle();
    },
    async end() {
      void simulation.stop();
      await clock.advance(60_000);
      expect(oracle.verdict(true)).toEqual([]);
      expect(simulation.hasStopped).toBe(true);
      const killable = fakes.running.filter(({ signals }) => !signals.includes('SIGKILL'));
      return { processes: killable.length, timers: clock.pending };
    },
  };
};

/** Follows the machines of one host through its `inspect` option. */
export class Witness {
  /** By actor id, in the order of their first appearance. */
  readonly snapshots = new Map<string, AnyMachineSnapshot>();
  readonly #received: string[] = [];
  readonly #changes$ = new ReplaySubject<void>(1);

  constructor(private readonly passOn?: (event: InspectionEvent) => void) {}

  readonly inspect = (event: InspectionEvent) => {
    this.passOn?.(event);
    if (event.type !== '@xstate.snapshot' || !('value' in event.snapshot)) return;
    const { id } = event.actorRef as AnyActorRef;
    this.snapshots.set(id, event.snapshot as AnyMachineSnapshot);
    this.#received.push(`${id} ${event.event.type}`);
    this.#changes$.next();
  };

  /** Returns a test for whether the actor has taken an event of this type since now. */
  awaits(id: string, type: string, from = this.#received.length) {
    return () => this.#received.includes(`${id} ${type}`, from);
  }

  /** Resolves when `test` holds, or when it is plain that it never will. The caller asserts which. */
  async until(test: () => boolean) {
    if (test()) return;
    await firstValueFrom(
      this.#changes$.pipe(filter(test), timeout({ first: 15_000, with: () => [undefined] })),
    );
  }
}

/** Fires timers in their order, so that a path which time does not allow fails. */
export async function passTimeUntil(clock: SimulatedClock, hasHappened: () => boolean) {
  for (let fired = 0; !hasHappened(); fired++)
    if (fired === 100 || !(await clock.next())) throw new Error('No timer brought the event about.');
}
