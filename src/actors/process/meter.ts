// What the processes of extensions use. The machine has one table of them, so all hosts of a process share its readings.
import { attempt } from '../../base/errors.js';
import { MiB } from '../../base/limits.js';
import type { ProcessUsage } from '../../ports/run-settings.js';
import { Census, type ProcessTree } from './census.js';
import { procTable, readPsTable } from './process-table.js';

export interface MemoryLimit {
  readonly bytes: number;
  /** Called in the tick in which the processes are killed, so that it gives the cause of their end. */
  exceeded(usedBytes: number): void;
}

export const canMeasure = process.platform !== 'win32';

/** The next look is due when the process nearest to its limit could reach it, filling memory as fast as any can. */
const FASTEST_BYTES_PER_MS = 4 * MiB;
const SOONEST_MS = 10;
const LATEST_MS = 250;
/** After a reading, none is made for this many times as long as it took. */
const REST_FACTOR = 20;
const LONGEST_REST_MS = 1_000;

const census = new Census();

/** Readings for one purpose, which take a bounded share of the time. */
class Reader {
  restsUntil = 0;
  isReading = false;
  #lastMs = 0;

  /** On Linux it has ended when this returns. */
  async read(trees: Iterable<ProcessTree>, then?: () => void): Promise<void> {
    const began = performance.now();
    this.isReading = true;
    const table = process.platform === 'linux' ? procTable : await readPsTable();
    if (table) census.measure(trees, table);
    this.isReading = false;
    const now = performance.now();
    // One slow reading may only mean that the host had to wait for a core.
    this.restsUntil = now + Math.min(LONGEST_REST_MS, REST_FACTOR * Math.min(this.#lastMs, now - began));
    this.#lastMs = now - began;
    then?.();
  }
}

const display = new Reader();
const patrol = new Reader();
const limited = new Set<Meter>();
let next: { readonly at: number; readonly timer: NodeJS.Timeout } | undefined;

/** Brings the `usage` of every meter up to date, unless that was done just now. */
export function refreshUsage(): void {
  const [any] = census.trees;
  if (any && !display.isReading && performance.now() >= display.restsUntil) void display.read(census.trees);
}

/** On real time, whatever the host's clock: memory fills in that. */
function patrolIn(ms: number): void {
  const now = performance.now();
  const at = Math.max(now + Math.min(Math.max(ms, SOONEST_MS), LATEST_MS), patrol.restsUntil);
  if (patrol.isReading || limited.size === 0 || (next && next.at <= at)) return;
  clearTimeout(next?.timer);
  const look = () => {
    next = undefined;
    void patrol.read(
      [...limited].flatMap(({ trees }) => [...trees.keys()]),
      () => patrolIn(Math.min(...[...limited].map((meter) => meter.enforce())) / FASTEST_BYTES_PER_MS),
    );
  };
  next = { at, timer: setTimeout(look, at - now).unref() };
}

/** Measures the processes of one run of a sidecar, and holds them to their limit together. */
export class Meter {
  /** With whether its root has exited. */
  readonly trees = new Map<ProcessTree, boolean>();

  constructor(
    private readonly limit: MemoryLimit | undefined,
    private readonly isConfined: boolean,
  ) {}

  /** As of the last reading. Nothing, while there is no process to measure. */
  get usage(): ProcessUsage | undefined {
    const all = [...this.trees.keys()].flatMap(({ usage }) => usage ?? []);
    const total = (field: keyof ProcessUsage) => all.reduce((sum, usage) => sum + usage[field], 0);
    return all.length > 0 ? { memoryBytes: total('memoryBytes'), cpuMs: total('cpuMs') } : undefined;
  }

  add(pid: number | undefined, exited: Promise<unknown>): void {
    if (pid === undefined || !canMeasure) return;
    const tree = census.add(pid, { isLimited: !!this.limit, isConfined: this.isConfined });
    this.trees.set(tree, false);
    display.restsUntil = 0;
    // Under a limit, what has left the group and lives on still counts.
    void exited.then(() =>
      this.limit && this.trees.has(tree) ? this.trees.set(tree, true) : this.#drop(tree),
    );
    if (!this.limit) return;
    limited.add(this);
    patrolIn(0);
  }

  close(): void {
    for (const tree of this.trees.keys()) this.#drop(tree);
  }

  /** Kills all if the last reading is over the limit. Returns how many bytes more it may take. */
  enforce(): number {
    const { limit } = this;
    for (const [tree, hasExited] of this.trees) if (hasExited && !tree.usage) this.#drop(tree);
    const used = this.usage?.memoryBytes ?? 0;
    if (!limit || used <= limit.bytes) return (limit?.bytes ?? Infinity) - used;
    const pids = [...this.trees.keys()].flatMap(({ members }) => [...members.keys()]);
    this.close();
    // One by one, since a signal to the group misses those that have left it.
    for (const pid of pids) attempt(() => process.kill(pid, 'SIGKILL'));
    limit.exceeded(used);
    return Infinity;
  }

  #drop(tree: ProcessTree): void {
    census.remove(tree);
    this.trees.delete(tree);
    if (this.trees.size === 0) limited.delete(this);
  }
}
