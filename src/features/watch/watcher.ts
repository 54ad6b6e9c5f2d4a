import {
  audit,
  buffer,
  connect,
  debounce,
  groupBy,
  map,
  merge,
  mergeMap,
  type Observable,
  of,
  repeat,
  share,
  Subject,
  switchMap,
  takeUntil,
} from 'rxjs';
import { after } from '../../base/timer.js';
import type { FullClock } from '../../base/clock.js';
import { messageOf, PillionError } from '../../base/errors.js';
import type { ReloadReport } from '../../contract/reload-report.js';
import { CODE_FILE, fileSetOf, type FileSet } from '../../manifest/file-set.js';
import type { EventSink } from '../../ports/events.js';
import type { ScannedFolder } from '../../ports/feature.js';
import { FolderWatch } from './folder-watch.js';
import { LoopDetector, seriesOf, type Change } from './loop-detector.js';

export interface WatcherOptions {
  /** The quiet after a change that ends a burst of them. */
  readonly debounceMs: number;
  readonly clock: FullClock;
  readonly events: EventSink;
  /** Gives nothing if the host is not running. */
  reload(): Promise<ReloadReport | undefined>;
}

interface Followed {
  id: string;
  /** Says when the file set is another than before. */
  readonly signature: string;
  readonly root: string;
  readonly files: FileSet | undefined;
  readonly watch: FolderWatch;
}

/** Changes that never pause still get their reload, after this many times the debounce. */
const LONGEST_BURST = 20;
/** chokidar drops a file's further changes for 50 ms after one, so an earlier reload could miss the last. */
const SHORTEST_DEBOUNCE_MS = 60;

/** Reloads when a file that counts changes in a listed folder. */
export class Watcher {
  readonly loops: LoopDetector;
  readonly #followed = new Map<string, Followed>();
  readonly #closing = new Set<Promise<void>>();
  readonly #changes$ = new Subject<Change>();
  readonly #paused$ = new Subject<void>();
  #reloads = 0;
  #isClosed = false;

  constructor(private readonly options: WatcherOptions) {
    const { clock, events } = options;
    this.loops = new LoopDetector(clock, events);
    const debounceMs = Math.max(options.debounceMs, SHORTEST_DEBOUNCE_MS);
    const whenDue = (change: Change) => {
      const delay = this.loops.delayOf(change);
      return delay > 0 ? after(delay, clock).pipe(map(() => change)) : of(change);
    };
    const bursts = (due$: Observable<Change>) => {
      const quiet$ = due$.pipe(
        debounce(() => after(debounceMs, clock)),
        share(),
      );
      const overdue$ = due$.pipe(
        audit(() => after(debounceMs * LONGEST_BURST, clock)),
        takeUntil(quiet$),
        repeat(),
      );
      return due$.pipe(buffer(merge(quiet$, overdue$)));
    };
    this.#changes$
      .pipe(
        groupBy(seriesOf),
        mergeMap((series$) => series$.pipe(switchMap(whenDue))),
        connect(bursts),
        takeUntil(this.#paused$),
        repeat(),
      )
      .subscribe((burst) => void this.#reload(burst));
  }

  /** A folder without a readable manifest is watched as before, so that the repair is seen. */
  async follow(folder: ScannedFolder): Promise<boolean> {
    if (this.#isClosed) return false;
    const { key, id, path, descriptor } = folder;
    const known = this.#followed.get(key);
    const { signature, root, files } = known && !descriptor && !folder.only ? known : filesOf(folder);
    if (known?.signature === signature && !known.watch.isStale) {
      known.id = id;
      return false;
    }

    if (known) this.#close(known);
    const watch = new FolderWatch(root, files, {
      changed: (file) =>
        this.#changes$.next({ extension: followed.id, file, isDuringReload: this.#reloads > 0 }),
      failed: (cause) => this.options.events.warn(unwatchable(followed.id, path, cause)),
    });
    const followed: Followed = { id, signature, root, files, watch };
    this.#followed.set(key, followed);
    await watch.ready;
    return true;
  }

  retain(keys: readonly string[]): void {
    const kept = new Set(keys);
    for (const [key, followed] of this.#followed) {
      if (kept.has(key)) continue;
      this.#followed.delete(key);
      this.#close(followed);
    }
  }

  /** Stops watching, until the next `follow`. */
  async pause(): Promise<void> {
    this.retain([]);
    this.#paused$.next();
    await Promise.all(this.#closing);
  }

  close(): Promise<void> {
    this.#isClosed = true;
    return this.pause();
  }

  #close({ watch }: Followed): void {
    const closing = watch.close().finally(() => this.#closing.delete(closing));
    this.#closing.add(closing);
  }

  async #reload(burst: readonly Change[]): Promise<void> {
    this.#reloads++;
    const restarted = this.options
      .reload()
      .finally(() => this.#reloads--)
      .then((report) => (report ? [...report.started, ...report.failed.map(({ id }) => id)] : []));
    const oneOfEach = new Map(burst.map((change) => [seriesOf(change), change]));
    await Promise.all([...oneOfEach.values()].map((change) => this.loops.record(change, restarted)));
  }
}

function filesOf({
  path,
  descriptor,
  only,
  withCode = false,
  isShallow,
}: ScannedFolder): Omit<Followed, 'id' | 'watch'> {
  const signature = JSON.stringify([
    path,
    only,
    descriptor?.manifestPath,
    descriptor?.files,
    descriptor?.runtime,
  ]);
  const files: FileSet = only
    ? { includes: (it) => only.includes(it) || (withCode && CODE_FILE.test(it)), enters: (it) => it === '' }
    : fileSetOf(descriptor ?? { folder: path });
  return { signature, root: path, files: isShallow ? undefined : files };
}

function unwatchable(extension: string, folder: string, cause: unknown): PillionError {
  return new PillionError('WATCH_FAILED', {
    extension,
    message: `Not all of ${folder} can be watched: ${messageOf(cause)}`,
    hint: "Narrow it with `files` in the manifest, or raise the system's limit on watched files. reload() still sees every change.",
  });
}
