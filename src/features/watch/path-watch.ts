import { readlinkSync, realpathSync, watch, type FSWatcher, type WatchListener } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { attempt } from '../../base/errors.js';

/**
 * Tells when a path may lead elsewhere than it did. A system watch follows a folder wherever it is moved, and only the
 * parent sees another take its name. So every folder on the way is watched, and on the way to each link's target.
 */
export class PathWatch {
  readonly #watchers = new Map<string, FSWatcher | undefined>();

  constructor(private readonly replaced: () => void) {}

  add(path: string): void {
    const parent = dirname(path);
    if (parent === path || this.#watchers.has(path)) return;
    // From the top, so that a folder which is missing now cannot come unseen.
    this.add(parent);
    this.#watchers.set(
      path,
      tryWatch(parent, (event, name) => event === 'rename' && name === basename(path) && this.replaced()),
    );
    const target = attempt(() => resolve(realpathSync(parent), readlinkSync(path)));
    if (target !== undefined) this.add(target);
  }

  /** Also reports each change directly in this folder, by name. */
  addEntriesOf(folder: string, changed: (name: string) => unknown): void {
    this.#watchers.set(
      `${folder}\0`,
      tryWatch(folder, (_, name) => changed(name ?? '')),
    );
  }

  close(): void {
    for (const watcher of this.#watchers.values()) watcher?.close();
  }
}

/** Nothing for a folder that is missing or may not be listed. */
function tryWatch(folder: string, listener: WatchListener<string>): FSWatcher | undefined {
  return attempt(() => watch(folder, listener).on('error', () => {}));
}
