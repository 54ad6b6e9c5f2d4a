import { watch as watchEntries, type FSWatcher as EntryWatcher } from 'node:fs';
import { basename, dirname, relative, sep } from 'node:path';
import { watch as watchFiles, type FSWatcher } from 'chokidar';
import type { FileSet } from '../../manifest/file-set.js';

export interface FolderListener {
  /** With a path relative to the folder: `''` when the folder itself was replaced. */
  changed(file: string): void;
  failed(cause: unknown): void;
}

/** Reports changes to the files of one folder that count. */
export class FolderWatch {
  /** Resolves when no later change can be missed, or the watch is closed. */
  readonly ready: Promise<void>;
  /** The folder was moved, removed or replaced, so only a new watch can see its files. */
  isStale = false;

  readonly #files: FSWatcher;
  readonly #parent: EntryWatcher | undefined;
  #becomeReady = () => {};

  constructor(folder: string, files: FileSet, listener: FolderListener) {
    const within = (path: string) => relative(folder, path).replaceAll(sep, '/');
    const notice = (path: string) => files.includes(within(path)) && listener.changed(within(path));
    this.ready = new Promise((resolve) => (this.#becomeReady = resolve));
    this.#files = watchFiles(folder, {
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
    this.#files.on('add', notice).on('change', notice).on('unlink', notice).on('ready', this.#becomeReady);
    this.#files.on('error', (cause) => {
      this.#becomeReady();
      listener.failed(cause);
    });

    this.#parent = watchName(folder, () => {
      this.isStale = true;
      // At once: chokidar shares watches by path, and would hand the old folder's to the next watcher.
      void this.#closeFiles();
      listener.changed('');
    });
  }

  close(): Promise<void> {
    this.#parent?.close();
    return this.#closeFiles();
  }

  #closeFiles(): Promise<void> {
    this.#becomeReady();
    return this.#files.close();
  }
}

/** A system watch follows a folder wherever it is moved. Only its parent sees another take its name. */
function watchName(folder: string, replaced: () => void): EntryWatcher | undefined {
  try {
    return watchEntries(dirname(folder), (event, name) => {
      if (event === 'rename' && name === basename(folder)) replaced();
    }).on('error', () => {});
  } catch {
    // The parent is missing or may not be listed. The folder's own files are watched all the same.
    return undefined;
  }
}
