// The oracle judges a host by what the test did to it and what came out. So that it cannot share a
// mistake with the runtime, no file in this folder imports a value from outside it.
import type { HostSnapshot } from '../../host/api.js';

/** An extension, as far as the promises treat one differently from another. */
export interface Role {
  readonly name: string;
  /** Marked so, claiming a slot, or needed by one that is. */
  readonly required: boolean;
  readonly stopFirst: boolean;
  /** All that it needs, directly or not. */
  readonly needs: readonly string[];
  /** Whether a reload tries it again after it has stopped. */
  readonly retried: boolean;
  /** Whether its first crash is followed by a restart. */
  readonly restarted: boolean;
}

export interface Process {
  readonly pid: number;
  readonly extension: string;
  readonly revision: number;
  readonly running: boolean;
  readonly frozen: boolean;
  readonly signals: readonly string[];
}

/** What an extension's folder holds. */
export interface Files {
  readonly revision: number;
  readonly flaw?: 'manifest' | 'crashes' | 'slow';
}

/** One extension's place in a generation. Generations that keep the extension share its seat. */
export interface Seat {
  readonly role: Role;
  readonly revision: number;
  /** The last that came up. */
  process: Process;
  readonly pids: Set<number>;
  replacedAt?: number;
  /** It is stop-first, and a reload wants its place. */
  yielding?: boolean;
}

export interface World {
  readonly roles: readonly Role[];
  readonly limits: { readonly startMs: number; readonly drainMs: number; readonly streamIdleMs: number };
  /** Given if the host watches the folders. */
  readonly debounceMs: number | undefined;
  /** Given if the extensions run on demand. */
  readonly idleMs?: number;
  now(): number;
  snapshot(): HostSnapshot;
}

export type Promised = `P${1 | 2 | 3 | 4 | 5 | 6 | 7 | 8}`;

/** What the oracle knows to be true, and the promises that it has seen broken. */
export class Ledger {
  readonly files = new Map<string, Files>();
  readonly processes: Process[] = [];
  /** Processes that the test has crashed, frozen or stalled. Only these excuse a failure. */
  readonly hurt = new Set<Process>();
  /** Of those, the ones that it has crashed while they were sound. */
  readonly crashed = new Set<Process>();
  /** Processes that the host has ended since they were idle. Each keeps its seat until the next is up. */
  readonly asleep = new Set<Process>();
  /** By pid, the host's name for the sidecar that a process belongs to. */
  readonly keys = new Map<number | undefined, string>();
  /** By number. Generation 0 is the empty one before the start. */
  readonly generations: ReadonlyMap<string, Seat>[] = [new Map()];
  readonly broken: string[] = [];
  stopping = false;

  constructor(readonly world: World) {}

  get generation(): number {
    return this.generations.length - 1;
  }

  get seats(): ReadonlyMap<string, Seat> {
    return this.generations[this.generation] ?? new Map();
  }

  /** A stop-first extension is giving up its place. */
  get isHandover(): boolean {
    return [...this.seats.values()].some(({ yielding }) => yielding);
  }

  /** Those of all generations, each once. */
  get allSeats(): Seat[] {
    return [...new Set(this.generations.flatMap((seats) => [...seats.values()]))];
  }

  demand(holds: unknown, promise: Promised, otherwise: string): void {
    if (!holds) this.broken.push(`${promise}: ${otherwise}`);
  }

  isSound(seat: Seat | undefined): seat is Seat {
    return seat !== undefined && !this.hurt.has(seat.process);
  }

  /** Its only process has crashed, and nothing stands in the way of a restart. New work must wait for that. */
  mustRestart({ role, process, pids, revision }: Seat): boolean {
    const { name, restarted, stopFirst, needs } = role;
    const files = this.files.get(name);
    const isOthersFault = (other: Process) =>
      other !== process && this.hurt.has(other) && (other.running || other.pid > process.pid);
    return (
      this.crashed.has(process) &&
      pids.size === 1 &&
      restarted &&
      !stopFirst &&
      needs.length === 0 &&
      files?.revision === revision &&
      !files.flaw &&
      !this.processes.some((other) => other.frozen || (other.extension === name && isOthersFault(other)))
    );
  }

  isOverdue({ replacedAt }: Seat): boolean {
    return replacedAt !== undefined && this.world.now() - replacedAt >= this.world.limits.drainMs;
  }

  status(name: string) {
    return this.world.snapshot().extensions.find(({ id }) => id === name);
  }

  isServing(name: string): boolean {
    const { state, phase } = this.status(name) ?? {};
    return state === 'ready' || state === 'degraded' || phase !== undefined;
  }

  /** Whether the host shows it as its extension's process. */
  isShown({ extension, pid }: Process): boolean {
    return this.status(extension)?.pid === pid;
  }

  process(pid: number | undefined): Process | undefined {
    return this.processes.find((process) => process.pid === pid);
  }
}

/** A host can do no more than send SIGKILL. */
export const isLeft = ({ running, signals }: Process) => running && !signals.includes('SIGKILL');

export const named = ({ extension, revision }: Process) =>
  `a process of "${extension}" (revision ${revision})`;
