import { relative, resolve, sep } from 'node:path';
import { isWithin } from '../storage/paths.js';
import type { ExtensionDescriptor } from '../ports/descriptor.js';
import { compileGlob, type FileGlob } from './file-globs.js';

/** The files whose change restarts an extension. Paths are relative to its folder, with forward slashes. */
export interface FileSet {
  includes(relativePath: string): boolean;
  /** False only when nothing below the folder is included. The extension's own folder is `''`. */
  enters(relativeFolder: string): boolean;
}

type FileOwner = Pick<ExtensionDescriptor, 'folder' | 'files'> &
  Partial<Pick<ExtensionDescriptor, 'manifestPath' | 'runtime'>>;

const DEPENDENCY_OR_HIDDEN_FOLDER = /^(?:\.|node_modules$|__pycache__$)/;
const EDITOR_FILE =
  /~$|^\.#|^#.*#$|^\..*\.sw[a-p]$|\.(?:sw[pox]|crswap|kate-swp)$|^4913$|___jb_\w+___$|^\.goutputstream-|^\._|^(?:\.DS_Store|Thumbs\.db|desktop\.ini)$/;
/** Logs, databases, caches and the like. Each is told by how its name ends, so `audit.log.js` is none. */
const WRITTEN_FILE =
  /\.log(?:[.-][\d._T-]+)?(?:\.gz|\.old)?$|^nohup\.out$|\.(?:db3?|sqlite3?|duckdb)(?:\.wal)?$|\.\w+-(?:wal|shm|journal)$|\.(?:pid|sock|\w*cache|tsbuildinfo|temp|tmp(?:[.-][\d.]+)?)$/i;
/** Only at the top: `src/cache` is a module, and what it holds may be its data. */
const WRITTEN_PLACE =
  /^(?:data\/|var\/)?(?:(?:caches?|logs?|te?mp)\/|(?:[^/]*[._-])?(?:cache\.json|logs?\.(?:txt|jsonl|ndjson))$)/i;
export const CODE_FILE =
  /\.(?:[cm]?[jt]sx?|py|rb|php|pl|lua|sh|ps1|cmd|bat|go|rs|java|jar|wasm|node|so|dll|dylib|exe)$/i;

/**
 * By default, everything but dependencies, dot folders, and what editors and running programs
 * write. In doubt a file counts: a needless restart does less harm than old code running on.
 */
export function fileSetOf(extension: FileOwner): FileSet {
  const chosen = extension.files ? globSet(extension.files.map(compileGlob)) : defaultSet;
  const always = [extension.manifestPath ?? [], extension.files ? [] : entryFiles(extension)]
    .flat()
    .map((path) => resolve(extension.folder, path))
    .filter((path) => isWithin(path, extension.folder))
    .map((path) => relative(extension.folder, path).replaceAll(sep, '/'));
  return {
    includes: (path) => always.includes(path) || chosen.includes(path),
    enters: (folder) =>
      folder === '' ||
      folder === '.' ||
      chosen.enters(folder) ||
      always.some((path) => path.startsWith(`${folder}/`)),
  };
}

/** What the command line runs counts wherever in the folder it lies, as in `.build/main.js`. */
export function entryFiles({ runtime }: FileOwner): string[] {
  if (!runtime) return [];
  const command = runtime.command.replace(/^\$\{\w+\}/, '.');
  return [...(/[\\/]/.test(command) ? [command] : []), ...runtime.args.filter((arg) => CODE_FILE.test(arg))];
}

/** Whether its name says that an editor or a running program wrote it. */
export function isByProduct(path: string): boolean {
  const { name } = split(path);
  return (
    EDITOR_FILE.test(name) || WRITTEN_FILE.test(name) || (WRITTEN_PLACE.test(path) && !CODE_FILE.test(name))
  );
}

const defaultSet: FileSet = {
  includes: (path) => !split(path).folders.some(isSkipped) && !isByProduct(path),
  enters: (folder) => !folder.split('/').some(isSkipped),
};

/** The last glob that matches decides. A list that opens with a negation takes from the default set. */
function globSet(globs: readonly FileGlob[]): FileSet {
  const startsFromDefault = globs[0]?.negated === true;
  const opens = (glob: FileGlob, folders: readonly string[]) =>
    folders.every((name) => !isSkipped(name) || glob.names(name));
  return {
    includes(path) {
      const { folders, name } = split(path);
      const takes = (glob: FileGlob) => opens(glob, folders) && (!EDITOR_FILE.test(name) || glob.names(name));
      const last = globs.findLast((glob) => (glob.negated || takes(glob)) && glob.covers(path));
      return last ? !last.negated : startsFromDefault && defaultSet.includes(path);
    },
    enters(folder) {
      const last = globs.findLast((glob) =>
        glob.negated ? glob.covers(folder) : opens(glob, folder.split('/')) && glob.reaches(folder),
      );
      return last ? !last.negated : startsFromDefault && defaultSet.enters(folder);
    },
  };
}

function isSkipped(folderName: string): boolean {
  return DEPENDENCY_OR_HIDDEN_FOLDER.test(folderName);
}

function split(path: string): { folders: string[]; name: string } {
  const folders = path.split('/');
  return { name: folders.pop() as string, folders };
}
