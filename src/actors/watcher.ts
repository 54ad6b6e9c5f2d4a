import { relative, sep } from 'node:path';
import type { FSWatcher } from 'chokidar';
import type { FileSet } from '../catalog/file-set.js';
import type { EventSink } from '../host/events.js';
import type { FullClock } from '../protocol/clock.js';
import { messageOf, PillionError } from '../protocol/errors.js';
import { LoopDetector } from './loop-detector.js';

export interface WatcherOptions {
  /** The quiet after a change that ends a burst of them. */
  readonly debounceMs: number;
  readonly clock: FullClock;
  readonly events: EventSink;
  /** Resolves to the ids that it started, or tried to. */
  reload(): Promise<readonly string[]>;
}

interface Watch {
  id: string;
  readonly signature: string;
  readonly watcher: FSWatcher;
  readonly ready: Promise<void>;
}

/** Changes that never pause still get their reload, after this many times the debounce. */
const LONGEST_BURST = 20;

/** Reloads when a file that counts changes in a listed folder. */
export class Watcher {
  readonly #watches = new Map<string, Watch>();
  readonly #closing = new Set<Promise<void>>();
  readonly #loops: LoopDetector;
  #changes = new Map<string, Set<string>>();
  #burstStart = 0;
  #timer: unknown;
  #closed = false;

  constructor(private readonly options: WatcherOptions) {
    this.#loops = new LoopDetector(options.clock, options.events);
  }

  /** Resolves when no later change can be missed. `signature` says when `files` is another set than before. */
  async follow(id: string, folder: string, files: FileSet, signature: string): Promise<void> {
    const { watch } = await import('chokidar');
    const known = this.#watches.get(folder);
    if (known) known.id = id;
    if (this.#closed || known?.signature === signature) return known?.ready;

    const within = (path: string) => relative(folder, path).replaceAll(sep, '/');
    const watcher = watch(folder, {
      ignoreInitial: true,
      ignorePermissionErrors: true,
      // The debounce already joins the steps of a save by rename.
      atomic: false,
      ignored: (path, stats) => {
        if (!stats || within(path).startsWith('..')) return false;
        return stats.isDirectory()
          ? !files.enters(within(path))
          : stats.isFile() && !files.includes(within(path));
      },
    });
    const ready = new Promise<void>((resolve) => watcher.on('ready', resolve).on('error', () => resolve()));
    const entry = { id, signature, watcher, ready };
    const notice = (path: string) => files.includes(within(path)) && this.#notice(entry.id, within(path));
    watcher.on('add', notice).on('change', notice).on('unlink', notice);
    watcher.on('error', (error) => this.options.events.warn(unwatchable(entry.id, folder, error)));
    this.#watches.set(folder, entry);
    await ready;
    if (known) this.#close(known);
  }

  /** For a folder whose manifest cannot be read: it is watched as before, so that the repair is seen. */
  async followAnyway(id: string, folder: string, files: FileSet): Promise<void> {
    if (!this.#watches.has(folder)) await this.follow(id, folder, files, '');
  }

  retain(folders: readonly string[]): void {
    for (const [folder, watch] of this.#watches) {
      if (folders.includes(folder)) continue;
      this.#watches.delete(folder);
      this.#close(watch);
    }
  }

  /** A reload by hand gives every ignored file another chance. */
  forgive(): void {
    this.#loops.reset();
  }

  /** Stops watching, until the next `follow`. */
  async rest(): Promise<void> {
    this.retain([]);
    if (this.#timer !== undefined) this.options.clock.clearTimeout(this.#timer);
    this.#timer = undefined;
    await Promise.all(this.#closing);
  }

  close(): Promise<void> {
    this.#closed = true;
    return this.rest();
  }

  #close({ watcher }: Watch): void {
    const closing = watcher.close().finally(() => this.#closing.delete(closing));
    this.#closing.add(closing);
  }

  #notice(id: string, file: string): void {
    if (this.#closed || this.#loops.ignores(id, file)) return;
    const { clock, debounceMs } = this.options;
    this.#changes.set(id, (this.#changes.get(id) ?? new Set<string>()).add(file));
    if (this.#timer === undefined) this.#burstStart = clock.now();
    else if (clock.now() - this.#burstStart > debounceMs * LONGEST_BURST) return;
    else clock.clearTimeout(this.#timer);
    this.#timer = clock.setTimeout(() => void this.#reload(), debounceMs);
  }

  async #reload(): Promise<void> {
    const changes = this.#changes;
    this.#changes = new Map();
    this.#timer = undefined;
    const restarted = await this.options.reload();
    for (const [id, files] of changes) if (restarted.includes(id)) this.#loops.record(id, files);
  }
}

function unwatchable(extension: string, folder: string, cause: unknown): PillionError {
  return new PillionError('WATCH_FAILED', {
    extension,
    message: `Not all of ${folder} can be watched: ${messageOf(cause)}`,
    hint: "Narrow it with `files` in the manifest, or raise the system's limit on watched files. reload() still sees every change.",
  });
}
