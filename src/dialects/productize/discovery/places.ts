import { realpathSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { attempt } from '../../../base/errors.js';
import { checkOptionNames } from '../../../base/option-names.js';

export interface ProductizeHomes {
  /** Default: `~/.productize`. */
  readonly home?: string;
  /** Default: `$COMPOZY_HOME`, or else `~/.compozy`. */
  readonly compozyHome?: string;
}

/** Where one of the two applications keeps its files. */
export interface Place {
  /** The name of its folder in a workspace, and how the names of its records begin. */
  readonly dot: string;
  readonly home: string;
}

export function placesOf({ home, compozyHome }: ProductizeHomes = {}): Place[] {
  return [
    { dot: '.productize', home: resolve(home ?? join(homedir(), '.productize')) },
    {
      dot: '.compozy',
      home: resolve(compozyHome ?? (process.env['COMPOZY_HOME'] || join(homedir(), '.compozy'))),
    },
  ];
}

/** The nearest folder, from `start` upwards, with a `.productize` or `.compozy` that is not a home. Else `start`. */
export function findWorkspaceRoot(start = '.', homes?: ProductizeHomes): string {
  checkOptionNames('findWorkspaceRoot', homes, ['home', 'compozyHome']);
  const places = placesOf(homes);
  const excluded = [...places, ...placesOf()].map(({ home }) => realFolder(home));
  const marks = (folder: string) => {
    const real = realFolder(folder);
    return real !== undefined && !excluded.includes(real);
  };
  for (let folder = resolve(start); ; folder = dirname(folder)) {
    if (places.some(({ dot }) => marks(join(folder, dot)))) return folder;
    if (dirname(folder) === folder) return resolve(start);
  }
}

const realFolder = (path: string) =>
  attempt(() => (statSync(path).isDirectory() ? realpathSync.native(path) : undefined));
