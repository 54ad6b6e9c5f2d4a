import { readFile, realpath } from 'node:fs/promises';
import { isBuiltin } from 'node:module';
import { basename, dirname, join, resolve } from 'node:path';
import { attempt } from '../base/errors.js';
import { isRecord } from '../base/json.js';
import { MiB } from '../base/limits.js';
import { Semaphore } from '../base/semaphore.js';
import { rethrowTransient } from '../base/transient.js';
import type { ExtensionDescriptor } from '../ports/descriptor.js';
import { isWithin, tryStat } from '../storage/paths.js';
import { digestOf, OPEN_FILES } from './digests.js';
import { fileSetOf } from './file-set.js';
import { DEFAULT_LIMITS, type Fingerprinter } from './fingerprint.js';
import { listFiles, type ListedFile } from './list-files.js';
import { packageNameOf, SCRIPT, sourceAt, specifiersIn } from './specifiers.js';

/** A linked package, or with `file` one module. */
export interface Place {
  readonly folder: string;
  readonly file?: string;
}

/** What the files of one place name for loading, outside it. */
interface Imports {
  /** Of those files, when they were read. */
  readonly stamp: string;
  readonly packages: ReadonlySet<string>;
  readonly modules: ReadonlySet<string>;
}

const MOST_PLACES = 1_000;
/** A larger script is a bundle. */
const LARGEST_SCRIPT = MiB;

/**
 * Finds the code that an extension loads from outside its files, and that is edited in place: the packages that are
 * linked into a `node_modules`, as in a monorepo, and the modules that it imports by a path which leaves its folder.
 */
export class LinkedCode {
  readonly #imports = new Map<string, Imports>();
  readonly #reads = new Semaphore(OPEN_FILES);

  constructor(private readonly fingerprinter: Fingerprinter) {}

  /** Each with a stamp of its content. One that cannot be read is passed over: the extension may not need it. */
  async of(extension: ExtensionDescriptor, stamp: string): Promise<(Place & { readonly stamp: string })[]> {
    // A manifest that lists its files or its sources has said what counts.
    if (extension.sources || (extension.files && !extension.files[0]?.startsWith('!'))) {
      const places = (extension.sources ?? []).map((path) => ({
        folder: dirname(path),
        file: basename(path),
      }));
      const stampOf = (place: Place) =>
        this.#reads.run(() => this.#stamp(extension, place)).catch(unreadable);
      return Promise.all(places.map(async (place) => ({ ...place, stamp: await stampOf(place) })));
    }
    const own = await realpath(extension.folder);
    const found = new Map<string, Place & { stamp: string }>([[own, { folder: extension.folder, stamp }]]);
    for (const [path, place] of found) {
      const imports = await this.#importsOf(path, place, path === own ? extension : place).catch(
        rethrowTransient,
      );
      const packages = [...(imports?.packages ?? [])].map((name) =>
        linkedPackage(name, place.file ? place.folder : path),
      );
      for (const next of await Promise.all([
        ...packages,
        ...[...(imports?.modules ?? [])].map(importedModule),
      ])) {
        if (!next || found.has(pathOf(next)) || isWithin(pathOf(next), own) || found.size > MOST_PLACES)
          continue;
        found.set(pathOf(next), { ...next, stamp: await this.#stamp(extension, next).catch(unreadable) });
      }
    }
    return [...found.values()].slice(1);
  }

  /** Forgets what it knows of every other place. */
  retain(places: readonly Place[]): void {
    const kept = new Set(places.map(pathOf));
    for (const path of this.#imports.keys()) if (!kept.has(path)) this.#imports.delete(path);
  }

  async #stamp(extension: ExtensionDescriptor, place: Place): Promise<string> {
    const { folder, file } = place;
    if (file === undefined) return this.fingerprinter.files({ ...extension, folder }, fileSetOf({ folder }));
    const stats = await tryStat(pathOf(place));
    return stats ? digestOf(pathOf(place), stats) : '';
  }

  async #importsOf(real: string, place: Place & { stamp: string }, owner: Parameters<typeof fileSetOf>[0]) {
    const { folder, file, stamp } = place;
    const known = this.#imports.get(pathOf(place));
    if (known?.stamp === stamp) return known;
    const imports = { stamp, packages: new Set<string>(), modules: new Set<string>() };
    const read = async ({ path, stats }: ListedFile) => {
      if (!(SCRIPT.test(path) || path === 'package.json') || stats.size > LARGEST_SCRIPT) return;
      const source = await realpath(join(folder, path));
      const text = await readFile(source, 'utf8');
      for (const specifier of path === 'package.json' ? dependenciesIn(text) : specifiersIn(text)) {
        const target = specifier.startsWith('.') ? resolve(dirname(source), specifier) : undefined;
        const name = target || isBuiltin(specifier) ? undefined : packageNameOf(specifier);
        if (target && !isWithin(target, real)) imports.modules.add(target);
        // The SDK changes with the host.
        if (name && name !== 'pillion') imports.packages.add(name);
      }
    };
    const stats = file === undefined ? undefined : await tryStat(real);
    const files =
      file === undefined
        ? await listFiles(folder, fileSetOf(owner), DEFAULT_LIMITS)
        : stats
          ? [{ path: file, stats }]
          : [];
    await Promise.all(files.map((it) => this.#reads.run(() => read(it))));
    this.#imports.set(pathOf(place), imports);
    return imports;
  }
}

/** To take a shortage for an edit would retire a process whose code is unchanged. */
const unreadable = (thrown: unknown) => rethrowTransient(thrown) ?? '';
const pathOf = ({ folder, file = '' }: Place) => join(folder, file);

/** Where Node would find it, unless that is an installed copy. */
async function linkedPackage(name: string, from: string): Promise<Place | undefined> {
  const folder = await realpath(join(from, 'node_modules', name)).catch(() => undefined);
  if (folder === undefined) return dirname(from) === from ? undefined : linkedPackage(name, dirname(from));
  return /[\\/]node_modules[\\/]/.test(folder) ? undefined : { folder };
}

/** One that is missing is kept by the name that it was asked for, so that its return is seen. */
async function importedModule(target: string): Promise<Place> {
  const path = (await sourceAt(target)) ?? target;
  return { folder: dirname(path), file: basename(path) };
}

function dependenciesIn(packageJson: string): string[] {
  const fields = attempt(() => JSON.parse(packageJson.trim()) as Record<string, unknown> | null);
  const { dependencies, optionalDependencies, peerDependencies } = fields ?? {};
  return [dependencies, optionalDependencies, peerDependencies].filter(isRecord).flatMap(Object.keys);
}
