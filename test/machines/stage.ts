import { filter, firstValueFrom, ReplaySubject, timeout } from 'rxjs';
import { expect, onTestFinished } from 'vitest';
import type { AnyActorRef, AnyMachineSnapshot, InspectionEvent } from 'xstate';
import type { Host } from '../../src/entries/index.js';
import type { FakeContext, FakeProcess, SimulatedClock } from '../../src/entries/testing.js';
import type { AnyScript } from '../../src/testing/fake-script.js';
import { Simulation, type HeldPin, type SimulatedOptions } from '../../src/testing/model/simulation.js';
import { settle } from '../../src/testing/settle.js';

export const nothingLeft = { processes: 0, timers: 0 };

export type Caller = Pick<Host, 'intercept'>;

export interface Puppet {
  readonly pid: number;
  /** Of its files when it was launched: 1, and one more for each edit. */
  readonly revision: number;
  isRunning(): boolean;
  freeze(): void;
  thaw(): void;
  crash(): void;
}

/** A real host on a simulated clock, whose processes all start frozen, and add their pid to the text at `input.receive`. A path is played on it. */
export interface Stage {
  readonly host: Pick<Host, 'snapshot' | 'events$'> & Caller;
  readonly clock: SimulatedClock;
  folder(name: string): string;
  processes(name: string): Puppet[];
  edit(name: string, flaw?: 'manifest'): void;
  /** The first is the start. */
  reload(force?: true | readonly string[]): void;
  call(): void;
  /** Opens a stream that lasts until `finish`. */
  stream(name: string): void;
  finish(): void;
  pin(): Caller & { release(): void };
  stop(): void;
  /** Makes a call, also on each pin, and checks the promises. */
  check(): Promise<void>;
  /** Stops the host, and resolves to what is left of it. */
  end(): Promise<typeof nothingLeft>;
}

export type CreateStage = (cast: AnyScript[], options: SimulatedOptions) => Stage;

const sign = (payload: unknown, { process }: FakeContext) => ({
  decision: 'replace',
  replacement: { text: `${(payload as { text: string }).text} ${process.pid}` },
});

export const inMemory: CreateStage = (cast, options) => {
  const simulation = new Simulation(
    cast.map((script) => ({ ...script, starts: 'frozen', intercept: { 'input.receive': sign } })),
    options,
  );
  onTestFinished(() => simulation.dispose());
  const { host, clock, fakes, oracle } = simulation;
  const pins = new Set<HeldPin>();
  const puppets = new Map<FakeProcess, Puppet>();
  const puppetOf = (process: FakeProcess): Puppet => ({
    pid: process.pid,
    revision: process.revision,
    isRunning: () => process.running,
    freeze: () => simulation.hang(process),
    thaw: () => process.thaw(),
    crash: () => simulation.crash(process),
  });
  return {
    host: host as unknown as Host,
    clock,
    folder: (name) => fakes.get(name).path,
    processes: (name) =>
      fakes.get(name).processes.map((it) => puppets.get(it) ?? puppets.set(it, puppetOf(it)).get(it)!),
    edit: (name, flaw) => simulation.edit(name, flaw ?? 'slow'),
    reload(force) {
      if (typeof force !== 'object') return void simulation.reload(force);
      // The oracle knows only of forcing all, so the names must take in the whole cast with their dependents.
      const request = oracle.reloads.requested(true);
      void host.reload({ force }).then(
        (report) => oracle.reloads.answered(request, report),
        () => oracle.reloads.answered(request, undefined),
      );
    },
    call: () => simulation.call(),
    stream: (name) => simulation.stream(name),
    finish: () => simulation.finish(),
    pin() {
      const held = simulation.pin();
      pins.add(held);
      return {
        intercept: (held.pin as unknown as Caller).intercept,
        release: () => (pins.delete(held), held.pin.release()),
      };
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
    if ('key' in event.event) this.#received.push(`${id} ${event.event.type} ${event.event.key}`);
    this.#changes$.next();
  };

  /** Returns a test for whether the actor has taken an event since now. Its type may be followed by its key. */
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
