import { relative, sep } from 'node:path';
import { watch as watchFiles, type FSWatcher } from 'chokidar';
import { isByProduct, type FileSet } from '../../manifest/file-set.js';
import { hasCode } from '../../storage/storage-error.js';
import { PathWatch } from './path-watch.js';

export interface FolderListener {
  /** With a path relative to the folder: `''` when the folder itself was replaced. */
  changed(file: string): void;
  failed(cause: unknown): void;
}

/** Reports changes to the files of one folder that count, or without a set of files, to what lies directly in it. */
export class FolderWatch {
  /** Resolves when no later change can be missed, or the watch is closed. */
  readonly ready: Promise<void> = Promise.resolve();
  /** The folder, or one above it, was moved, removed or replaced, or the machine was short of resources. Only a new watch can see its files. */
  isStale = false;

  readonly #files: FSWatcher | undefined;
  readonly #path: PathWatch;
  #becomeReady = () => {};

  constructor(folder: string, files: FileSet | undefined, listener: FolderListener) {
    this.#path = new PathWatch(() => {
      this.isStale = true;
      // At once: chokidar shares watches by path, and would hand the old folder's to the next watcher.
      void this.#closeFiles();
      listener.changed('');
    });
    this.#path.add(folder);
    if (!files) {
      this.#path.addEntriesOf(
        folder,
        (name) => !name.startsWith('.') && !isByProduct(name) && listener.changed(''),
      );
      return;
    }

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
      if (hasCode(cause, 'EMFILE', 'ENFILE', 'ENOMEM')) this.isStale = true;
      listener.failed(cause);
    });
  }

  close(): Promise<void> {
    this.#path.close();
    return this.#closeFiles();
  }

  async #closeFiles(): Promise<void> {
    this.#becomeReady();
    await this.#files?.close();
  }
}
