import type { ProcessUsage } from '../../ports/run-settings.js';
import type { ProcessTable } from './process-table.js';

/** A process that the host has spawned, with all that stems from it. */
export interface ProcessTree {
  readonly root: number;
  /** It has a memory limit. */
  readonly isLimited: boolean;
  readonly isConfined: boolean;
  /** By pid. `inherited` is the memory that a fork began with, which counts for its parent. */
  readonly members: Map<number, { readonly startedAt: string; readonly inherited: number }>;
  /** As it was last measured. Absent while it has no process. */
  usage?: ProcessUsage;
}

/** After so long, a pid that was a stranger's may have gone to another process unseen. */
const STRANGERS_MS = 5_000;

/** Knows whose each process of the machine is. It reads a stranger's entry once, so a count costs little more than a listing. */
export class Census {
  readonly #trees = new Map<number, ProcessTree>();
  /** Of every pid that was seen. A process stays its tree's when it leaves the group, or loses its parent. */
  readonly #owners = new Map<number, ProcessTree | undefined>();
  #takenAt = 0;

  get trees(): Iterable<ProcessTree> {
    return this.#trees.values();
  }

  add(root: number, { isLimited = false, isConfined = false } = {}): ProcessTree {
    const tree = { root, isLimited, isConfined, members: new Map() };
    this.#trees.set(root, tree);
    this.#owners.delete(root);
    return tree;
  }

  remove(tree: ProcessTree): void {
    if (this.#trees.get(tree.root) === tree) this.#trees.delete(tree.root);
    for (const pid of tree.members.keys()) if (this.#owners.get(pid) === tree) this.#owners.delete(pid);
  }

  /** Brings the members and the usage of these trees up to date. */
  measure(trees: Iterable<ProcessTree>, table: ProcessTable): void {
    const pids = new Set(table.pids());
    const isStale = performance.now() - this.#takenAt > STRANGERS_MS;
    this.#takenAt = performance.now();
    for (const [pid, owner] of this.#owners) {
      if (pids.has(pid) && (owner || !isStale)) continue;
      this.#owners.delete(pid);
      owner?.members.delete(pid);
    }
    for (const pid of pids) this.#ownerOf(pid, table);
    for (const tree of trees) tree.usage = this.#usageOf(tree, table);
  }

  #ownerOf(pid: number, table: ProcessTable): ProcessTree | undefined {
    if (this.#owners.has(pid)) return this.#owners.get(pid);
    const entry = table.entry(pid);
    if (!entry) return undefined;
    // A leader is its own leader.
    this.#owners.set(pid, undefined);
    const { parent, leaders, startedAt, isFork } = entry;
    // Only a child counts as a root: the pid that a host's launcher gives may be of another machine.
    const tree =
      parent === process.pid
        ? this.#trees.get(pid)
        : [parent, ...leaders].map((other) => this.#ownerOf(other, table)).find(Boolean);
    if (!tree) return undefined;
    this.#owners.set(pid, tree);
    const hasHeritage = isFork && tree.members.has(parent);
    const inherited = hasHeritage ? Math.min(table.memoryBytes(pid), table.memoryBytes(parent)) : 0;
    tree.members.set(pid, { startedAt, inherited });
    if (tree.isLimited) table.offerUp?.(pid);
    return tree;
  }

  #usageOf({ members, isConfined }: ProcessTree, table: ProcessTable): ProcessUsage | undefined {
    const usage = { memoryBytes: 0, cpuMs: 0 };
    for (const [pid, { startedAt, inherited }] of members) {
      // In this order, a fork that runs a program in between is counted too low, and never too high.
      const entry = table.entry(pid);
      if (entry?.startedAt === startedAt) {
        usage.memoryBytes += Math.max(0, table.memoryBytes(pid) - (entry.isFork ? inherited : 0));
        usage.cpuMs += entry.cpuMs;
      } else {
        members.delete(pid);
        this.#owners.delete(pid);
      }
    }
    // The root stands outside the sandbox, and its first child is the sandbox's init.
    const [, inside] = isConfined ? members.keys() : [];
    if (inside !== undefined) usage.memoryBytes += table.sandboxBytes?.(inside) ?? 0;
    return members.size > 0 ? usage : undefined;
  }
}
