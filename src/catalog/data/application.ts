// An application without a name is known by its folder. Nothing is written there: it may be read-only, or be copied.
import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readdir, readFile, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, dirname, isAbsolute, join, relative, sep } from 'node:path';
import * as z from 'zod/mini';
import { isCompiled, mainFile } from '../../base/executable.js';
import { decodeText } from '../../base/text.js';
import { resolveFrom, inodeOf } from '../../storage/paths.js';
import { parseStoredJson } from '../../storage/versioned-file.js';

const text = z.optional(z.string());

export const application = z.object({
  /** A real path. */
  folder: z.string(),
  inode: text,
  /** That of its package, or else of its compiled program. */
  name: text,
  /** It is one of the packages in the folder's `node_modules`, or of its compiled programs, which only their names tell apart. */
  isDependency: z.boolean(),
  /** The script as it was started, perhaps through a link that outlasts a version's folder. */
  startedAs: text,
  /** The script from the folder, its time, and a hash of it and the folder's `package.json`. */
  script: z.optional(z.object({ path: z.string(), modifiedAt: z.number(), digest: z.string() })),
});

export type Application = z.output<typeof application>;

/** Where there is no package, scripts in these belong to the folder above. */
const SCRIPT_FOLDERS = new Set(['bin', 'build', 'dist', 'lib', 'out', 'scripts', 'src']);

/** The one that this process runs. Without a script, as under `node -e`, that is the folder it started in. */
export async function findApplication(cwd: string): Promise<Application> {
  const startedAs = mainFile();
  // As Node does: `node .` and `node main` name a file too, and links are followed.
  const file = startedAs && isAbsolute(startedAs) ? resolveFrom(startedAs, startedAs) : undefined;
  if (file === undefined) return { folder: cwd, inode: await inodeOf(cwd), isDependency: false };

  const own = await packageOf(file);
  const [project = '', dependency] = file.split(`${sep}node_modules${sep}`);
  const folder = dependency === undefined ? (own?.folder ?? aboveScripts(dirname(file))) : project || sep;
  // A folder such as /usr/local/bin holds many.
  const isProgram = own?.name === undefined && isCompiled();
  return {
    folder,
    inode: await inodeOf(folder),
    name: isProgram ? basename(file) : own?.name,
    isDependency: isProgram || dependency !== undefined,
    startedAs,
    script: await scriptIn(folder, relative(folder, file)),
  };
}

export function isSameFolder(known: Application, now: Application): boolean {
  if (known.inode === undefined || known.inode !== now.inode) return false;
  return known.name === now.name || !(known.isDependency || now.isDependency);
}

/** As after an upgrade, which replaces the folder. */
export function isInSamePlace(known: Application, now: Application): boolean {
  const isStartedAlike = known.startedAs !== undefined && known.startedAs === now.startedAs;
  // A script may have been given a package since.
  if (isStartedAlike && known.name === undefined) return true;
  return known.name === now.name && (known.folder === now.folder || isStartedAlike);
}

/** A move to another disk is a copy and a removal. A twin that was there all along is no such copy. */
export async function hasMoved(known: Application, seenAt: number, now: Application): Promise<boolean> {
  const { script } = known;
  if (!script || existsSync(join(known.folder, script.path))) return false;
  const here = (await scriptIn(now.folder, script.path)) ?? now.script;
  // A dependency's name does not tell the projects that use it apart.
  const isSamePackage =
    !!known.name && known.name === now.name && !known.isDependency && !existsSync(known.folder);
  if (!here || !(isSamePackage || here.digest === script.digest)) return false;
  // A move may keep a file's other times.
  const { ctimeMs, birthtimeMs } = await stat(join(now.folder, here.path));
  return Math.max(ctimeMs, birthtimeMs) >= seenAt && !(await isRenamed(known));
}

async function isRenamed({ folder, inode }: Application): Promise<boolean> {
  const beside = (await readdir(dirname(folder)).catch(nothing)) ?? [];
  const inodes = await Promise.all(beside.map((name) => inodeOf(join(dirname(folder), name))));
  return inode !== undefined && inodes.includes(inode);
}

/** The nearest with a name, since a `dist` may have one that only sets `type`. One in the user's home is a stray. */
async function packageOf(file: string): Promise<{ folder: string; name?: string } | undefined> {
  let nameless: { folder: string } | undefined;
  for (let folder = dirname(file); ![homedir(), dirname(folder)].includes(folder); folder = dirname(folder)) {
    const fields = await packageFields(folder);
    if (typeof fields?.['name'] === 'string') return { folder, name: fields['name'] };
    if (fields && !SCRIPT_FOLDERS.has(basename(folder))) nameless ??= { folder };
  }
  return nameless;
}

export const packageFields = (folder: string) =>
  readFile(join(folder, 'package.json')).then(decodeText).then(parseStoredJson).catch(nothing);

function aboveScripts(folder: string): string {
  return SCRIPT_FOLDERS.has(basename(folder)) ? aboveScripts(dirname(folder)) : folder;
}

async function scriptIn(folder: string, path: string): Promise<Application['script']> {
  const file = join(folder, path);
  const stats = await stat(file).catch(nothing);
  if (!stats) return undefined;
  // An executable is too large to be read at every start.
  const script = file === process.execPath ? String(stats.size) : await readFile(file, 'utf8').catch(nothing);
  const described = await readFile(join(folder, 'package.json'), 'utf8').catch(nothing);
  const digest = hash('sha256', JSON.stringify([script, described]));
  return { path, modifiedAt: Math.floor(stats.mtimeMs), digest };
}

const nothing = () => undefined;
