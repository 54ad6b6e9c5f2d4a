import { execFile } from 'node:child_process';
import { readdirSync, readFileSync, statfsSync, statSync, writeFileSync } from 'node:fs';
import { attempt } from '../../base/errors.js';
import { KiB, MiB } from '../../base/limits.js';

export interface ProcessEntry {
  readonly parent: number;
  /** The leaders of its group and of its session. They tell whose it is once its parent has gone. */
  readonly leaders: readonly number[];
  /** Tells it from a later process with the same pid. */
  readonly startedAt: string;
  readonly cpuMs: number;
  /** It has run no program of its own, so it began with its parent's memory. */
  readonly isFork: boolean;
}

/** What the operating system says of its processes. */
export interface ProcessTable {
  pids(): Iterable<number>;
  /** Nothing, for one that has gone. */
  entry(pid: number): ProcessEntry | undefined;
  memoryBytes(pid: number): number;
  /** What the files take that its sandbox holds in memory. */
  sandboxBytes?(pid: number): number;
  /** If the machine runs out of memory, the kernel is to end this one before the host. */
  offerUp?(pid: number): void;
}

/** `USER_HZ` is 100 on every architecture that Node runs on. */
const TICK_MS = 10;
const PF_FORKNOEXEC = 0x40;
const TMPFS_MAGIC = 0x01021994;
const OOM_SCORE_ADJ = '500';
const PS_MS = 10_000;

const read = (pid: number, file: string) => attempt(() => readFileSync(`/proc/${pid}/${file}`, 'latin1'));

/** The fields of proc(5) that follow the program's name, which may hold any character. The state is the first. */
export function statOf(pid: number): string[] | undefined {
  const stat = read(pid, 'stat');
  return stat?.slice(stat.lastIndexOf(')') + 2).split(' ');
}

/** Linux's. It is read as it is asked. */
export const procTable: ProcessTable = {
  pids: () => (attempt(() => readdirSync('/proc')) ?? []).map(Number).filter(Boolean),
  entry(pid) {
    const stat = statOf(pid);
    if (!stat) return undefined;
    return {
      parent: Number(stat[1]),
      leaders: stat.slice(2, 4).map(Number),
      startedAt: stat[19] ?? '',
      // Its own, and that of the children that it has waited for.
      cpuMs: TICK_MS * sum(stat.slice(11, 15)),
      isFork: (Number(stat[6]) & PF_FORKNOEXEC) !== 0,
    };
  },
  // Not the pages of files, such as its program's: others share them, and the kernel drops them at need.
  memoryBytes: (pid) =>
    KiB * sum(read(pid, 'status')?.match(/(?<=^(?:RssAnon|RssShmem|VmSwap):\s+)\d+/gm) ?? []),
  sandboxBytes: (pid) => privateBytes(pid, '/tmp') + privateBytes(pid, '/dev'),
  offerUp: (pid) => attempt(() => writeFileSync(`/proc/${pid}/oom_score_adj`, OOM_SCORE_ADJ)),
};

/** What is used of the file system that the process sees at this folder, unless the host sees the same. */
function privateBytes(pid: number, folder: string): number {
  const its = `/proc/${pid}/root${folder}`;
  const stats = attempt(() => statSync(its).dev !== statSync(folder).dev && statfsSync(its));
  return stats && stats.type === TMPFS_MAGIC ? (stats.blocks - stats.bfree) * stats.bsize : 0;
}

/** That of any other Unix, as it was a moment ago. Nothing, if `ps` has failed. */
export async function readPsTable(): Promise<ProcessTable | undefined> {
  const args = ['-A', ...['pid', 'ppid', 'pgid', 'rss', 'time', 'lstart'].flatMap((it) => ['-o', `${it}=`])];
  const listing = await new Promise<string>((resolve, reject) => {
    const options = { timeout: PS_MS, maxBuffer: 16 * MiB, env: { LC_ALL: 'C' } };
    execFile('/bin/ps', args, options, (error, stdout) => (error ? reject(error) : resolve(stdout)));
  }).catch(() => {});
  if (!listing) return undefined;
  const rows = new Map<number, ProcessEntry & { readonly bytes: number }>();
  for (const line of listing.trim().split('\n')) {
    const [pid, parent, group, rss, time = '', ...start] = line.trim().split(/\s+/);
    rows.set(Number(pid), {
      parent: Number(parent),
      leaders: [Number(group)],
      startedAt: start.join(' '),
      cpuMs: millisecondsIn(time),
      isFork: false,
      bytes: Number(rss) * KiB,
    });
  }
  return {
    pids: () => rows.keys(),
    entry: (pid) => rows.get(pid),
    memoryBytes: (pid) => rows.get(pid)?.bytes ?? 0,
  };
}

/** From `[[days-]hours:]minutes:seconds`, whose seconds may have a fraction. */
export function millisecondsIn(time: string): number {
  const [seconds = 0, minutes = 0, hours = 0, days = 0] = time.split(/[-:]/).map(Number).reverse();
  return Math.round((((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 1000);
}

const sum = (numbers: readonly string[]) => numbers.reduce((total, it) => total + Number(it), 0);
