import type { ExtensionDescriptor } from '../../ports/descriptor.js';
import type { FileSet } from '../../manifest/file-set.js';
import type { EventSink } from '../../ports/events.js';
import type { FullClock } from '../../base/clock.js';
import { messageOf, PillionError } from '../../base/errors.js';
import { FolderWatch } from './folder-watch.js';
import { LoopDetector, type Burst } from './loop-detector.js';

export interface WatcherOptions {
  /** The quiet after a change that ends a burst of them. */
  readonly debounceMs: number;
  readonly clock: FullClock;
  readonly events: EventSink;
  /** Resolves to the ids that it started, or tried to. */
  reload(): Promise<readonly string[]>;
}

interface Followed {
  id: string;
  /** Says when the file set is another than before. */
  readonly signature: string;
  readonly files: FileSet;
  readonly watch: FolderWatch;
}

/** Changes that never pause still get their reload, after this many times the debounce. */
const LONGEST_BURST = 20;
/** chokidar drops a file's further changes for 50 ms after one, so an earlier reload could miss the last. */
const SHORTEST_DEBOUNCE_MS = 60;

/** Reloads when a file that counts changes in a listed folder. */
export class Watcher {
  readonly #followed = new Map<string, Followed>();
  readonly #closing = new Set<Promise<void>>();
  readonly #loops: LoopDetector;
  #bursts = new Map<string, Burst>();
  #burstStart = 0;
  #timer: unknown;
  #reloads = 0;
  #closed = false;

  constructor(private readonly options: WatcherOptions) {
    this.#loops = new LoopDetector(options.clock, options.events);
  }

  /**
   * Resolves when no later change can be missed: to true if that took a new watch. A folder without a
   * readable manifest is watched as before, so that the repair is seen.
   */
  async follow(id: string, folder: string, manifest: ExtensionDescriptor | undefined, itsFiles: FileSet) {
    const { watch: watchFiles } = await import('chokidar');
    if (this.#closed) return false;
    const known = this.#followed.get(folder);
    const { signature, files } =
      known && !manifest
        ? known
        : {
            signature: JSON.stringify([manifest?.manifestPath, manifest?.files, manifest?.runtime]),
            files: itsFiles,
          };
    if (known?.signature === signature && !known.watch.isStale) {
      known.id = id;
      return false;
    }

    if (known) this.#close(known);
    const watch = new FolderWatch(watchFiles, folder, files, {
      changed: (file) => this.#notice(followed.id, file),
      failed: (cause) => this.options.events.warn(unwatchable(followed.id, folder, cause)),
    });
    const followed: Followed = { id, signature, files, watch };
    this.#followed.set(folder, followed);
    await watch.ready;
    return true;
  }

  retain(folders: readonly string[]): void {
    for (const [folder, followed] of this.#followed) {
      if (folders.includes(folder)) continue;
      this.#followed.delete(folder);
      this.#close(followed);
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
    this.#bursts.clear();
    await Promise.all(this.#closing);
  }

  close(): Promise<void> {
    this.#closed = true;
    return this.rest();
  }

  #close({ watch }: Followed): void {
    const closing = watch.close().finally(() => this.#closing.delete(closing));
    this.#closing.add(closing);
  }

  #notice(id: string, file: string): void {
    if (this.#closed || !this.#loops.admits(id, file)) return;
    const { clock } = this.options;
    const debounceMs = Math.max(this.options.debounceMs, SHORTEST_DEBOUNCE_MS);
    const burst = this.#bursts.get(id) ?? { files: new Set<string>(), beganDuringReload: this.#reloads > 0 };
    burst.files.add(file);
    this.#bursts.set(id, burst);
    if (this.#timer === undefined) this.#burstStart = clock.now();
    else if (clock.now() - this.#burstStart > debounceMs * LONGEST_BURST) return;
    else clock.clearTimeout(this.#timer);
    this.#timer = clock.setTimeout(() => void this.#reload(), debounceMs);
  }

  async #reload(): Promise<void> {
    const bursts = this.#bursts;
    this.#bursts = new Map();
    this.#timer = undefined;
    this.#reloads++;
    const restarted = await this.options.reload();
    this.#reloads--;
    for (const [id, burst] of bursts) if (restarted.includes(id)) this.#loops.record(id, burst);
  }
}

function unwatchable(extension: string, folder: string, cause: unknown): PillionError {
  return new PillionError('WATCH_FAILED', {
    extension,
    message: `Not all of ${folder} can be watched: ${messageOf(cause)}`,
    hint: "Narrow it with `files` in the manifest, or raise the system's limit on watched files. reload() still sees every change.",
  });
}
