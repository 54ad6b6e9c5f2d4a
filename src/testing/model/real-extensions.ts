import { createInterface } from 'node:readline';
import { PassThrough, type Readable } from 'node:stream';
import { createProcessLauncher, type Launcher, type SidecarProcess } from '../../actors/process/launcher.js';
import type { ExtensionEntry } from '../../generations/member.js';
import { awaited } from '../settle.js';

interface Frame {
  readonly id?: unknown;
  readonly method?: string;
  readonly params?: { readonly pillion?: { readonly cause?: unknown } };
}

/** In real time. After that, simulated time goes on without the answer. */
const LONGEST_WAIT_MS = 10_000;
const EXIT = Symbol('exit');

/** Real folders beside the fakes. Simulated time stands still while one of their processes owes the host something. */
export class RealExtensions {
  readonly entries: readonly ExtensionEntry[];
  readonly #running = new Set<SidecarProcess>();
  readonly #launch = createProcessLauncher();

  /** Each is required and restarted at once, so that whatever else goes wrong with it is its own fault. */
  constructor(folders: readonly string[]) {
    const restart = { policy: 'on-failure', maxRestarts: 100, backoffMs: 0, maxBackoffMs: 0 } as const;
    this.entries = folders.map((path) => ({ path, required: true, restart }));
  }

  readonly launcher: Launcher = (spec) => {
    const process = follow(this.#launch(spec));
    this.#running.add(process);
    void process.exited.then(() => this.#running.delete(process));
    return process;
  };

  /** @param pids Default: all. */
  async kill(pids?: readonly (number | undefined)[]): Promise<void> {
    const victims = [...this.#running].filter(({ pid }) => pids?.includes(pid) ?? true);
    for (const process of victims) process.kill('SIGKILL');
    await Promise.all(victims.map(({ exited }) => exited));
  }
}

/** Has `settle` wait for its answers and, once it has been told to leave, for its exit. */
function follow(process: SidecarProcess): SidecarProcess {
  /** By the id of the host's request, since when. */
  const owed = new Map<unknown, number>();
  /** By the id of its own request, the host's that cannot be answered before it. */
  const causes = new Map<unknown, unknown>();
  const isBusy = () =>
    [...owed].some(
      ([id, at]) => performance.now() - at < LONGEST_WAIT_MS && ![...causes.values()].includes(id),
    );
  const owe = (id: unknown) => void owed.set(id, performance.now());
  awaited.add(isBusy);
  void process.exited.then(() => awaited.delete(isBusy));

  const stdin = new PassThrough().on('end', () => owe(EXIT));
  process.stdin.on('error', (error) => stdin.destroy(error));
  stdin.on('error', () => {}).pipe(process.stdin);
  onFrames(stdin, ({ id, method }) => (method === undefined ? causes.delete(id) : owe(id)));
  onFrames(process.stdout, ({ id, method, params }) =>
    method === undefined ? owed.delete(id) : causes.set(id, params?.pillion?.cause),
  );
  const { pid, stdout, stderr, exited } = process;
  return { pid, stdin, stdout, stderr, exited, kill: (signal) => (owe(EXIT), process.kill(signal)) };
}

/** Requests and answers only. */
function onFrames(input: Readable, hear: (frame: Frame) => void): void {
  createInterface({ input })
    .on('error', () => {})
    .on('line', (line) => {
      try {
        const frame = JSON.parse(line) as Frame;
        if (frame.id !== undefined) hear(frame);
      } catch {
        // What to make of a line that is no frame is the host's business.
      }
    });
}
