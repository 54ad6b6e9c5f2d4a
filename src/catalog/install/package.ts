// What an extension's package.json asks for, and the part of it that npm gets to see.
import { existsSync } from 'node:fs';
import { dirname, join, posix, resolve } from 'node:path';
import picomatch from 'picomatch';
import { attempt } from '../../base/errors.js';
import { isRecord } from '../../base/json.js';
import { plainText } from '../../base/plain-text.js';
import { listTree } from '../../manifest/digests.js';
import { quote } from '../../manifest/manifest-error.js';
import { readManifestText } from '../../manifest/manifest-text.js';
import { isWithin } from '../../storage/paths.js';
import { refused } from './job.js';

const PATH_RANGE = /^(?:file:|link:|portal:|(?=\.\.?\/|\w[^:]*\.(?:tgz|tar\.gz|tar)$))(.*)/;
/** Ranges that only pnpm or Yarn can look up, in the project around a package. */
const FOREIGN_RANGE = /^(?:workspace|catalog|patch):/;
const DEPENDENCY_FIELDS = ['peerDependencies', 'dependencies', 'optionalDependencies'];

export type Package = Record<string, unknown>;

/** Packages by their folders, which are relative and have forward slashes. That of the extension is `.`. */
export type Project = ReadonlyMap<string, Package>;

export async function readPackage(folder: string): Promise<Package> {
  const path = join(folder, 'package.json');
  if (!existsSync(path)) return {};
  const text = await readManifestText(path);
  const value = attempt((): unknown => JSON.parse(text));
  if (isRecord(value)) return value;
  throw refused(`${path} is not a JSON object.`, 'Correct it, or tell its author.');
}

/** The extension's package and those of its workspaces, as npm, Yarn or pnpm lists them. */
export async function readProject(folder: string): Promise<Map<string, Package>> {
  const root = await readPackage(folder);
  const project = new Map([['.', root]]);
  const pnpm = join(folder, 'pnpm-workspace.yaml');
  const listed: unknown = existsSync(pnpm)
    ? (await import('yaml')).parse(await readManifestText(pnpm))
    : root.workspaces;
  const globs = [isRecord(listed) ? listed.packages : listed].flat().filter((it) => typeof it === 'string');
  if (globs.length === 0) return project;
  const clean = (glob: string) => posix.join(glob.replace(/^!/, ''), 'package.json');
  const isMember = picomatch(globs.filter((it) => !it.startsWith('!')).map(clean), {
    ignore: globs.filter((it) => it.startsWith('!')).map(clean),
  });
  for (const path of (await listTree(folder, (name) => name === 'node_modules')).keys())
    if (isMember(path)) project.set(posix.dirname(path), await readPackage(join(folder, dirname(path))));
  return project;
}

/** What a package needs in production, by name. */
export function dependenciesOf(manifest: Package): [name: string, range: unknown][] {
  const peers = recordAt(manifest, 'peerDependenciesMeta');
  return Object.entries(
    Object.assign({}, ...DEPENDENCY_FIELDS.map((field) => recordAt(manifest, field))) as Package,
  ).filter(([name]) => name in recordAt(manifest, 'dependencies') || !recordAt(peers, name).optional);
}

/** Its production dependencies as `name@range`, or none when it has brought them along. */
export function missingDependencies(folder: string, project: Project): string[] {
  const all = [...project].flatMap(([path, manifest]) =>
    dependenciesOf(manifest).map(([name, range]) => {
      const needed = name in recordAt(manifest, 'optionalDependencies') ? '' : name;
      const isThere = [path, '.'].some((it) => existsSync(join(folder, it, 'node_modules', needed)));
      return { isThere, text: plainText(`${name}@${String(range)}`) };
    }),
  );
  // npm links every workspace, also one that no package.json names as a dependency.
  const unlinked = workspacesOf(project).filter((name) => !existsSync(join(folder, 'node_modules', name)));
  if (all.length === 0) return unlinked.map((name) => plainText(`${name}@workspace:*`));
  return all.every(({ isThere }) => isThere) ? [] : [...new Set(all.map(({ text }) => text))];
}

/** The path that a dependency's range names, if it names one. */
export function pathIn(range: unknown): string | undefined {
  return typeof range === 'string' ? PATH_RANGE.exec(range)?.[1] : undefined;
}

/** Whether it names the SDK by a path on its author's machine. */
export function namesAuthorsSdk(folder: string, manifest: Package, origin: string | undefined): boolean {
  const path = pathIn(recordAt(manifest, 'dependencies').pillion);
  if (path === undefined || isWithin(resolve(folder, path), folder)) return false;
  return origin === undefined || !existsSync(resolve(origin, path));
}

export function without(project: Project, names: readonly string[]): Project {
  const rest = (manifest: Package, field: string): [string, Package] => [
    field,
    Object.fromEntries(Object.entries(recordAt(manifest, field)).filter(([name]) => !names.includes(name))),
  ];
  return new Map(
    [...project].map(([path, manifest]) => [
      path,
      { ...manifest, ...Object.fromEntries(DEPENDENCY_FIELDS.map((field) => rest(manifest, field))) },
    ]),
  );
}

/**
 * The package.json files that npm gets to see, with the production dependencies alone.
 *
 * @param origin The folder that this one is a copy of, from which its `file:` dependencies are meant.
 */
export function reduceProject(folder: string, project: Project, origin: string | undefined): Project {
  const workspaces = workspacesOf(project);
  const outside = (what: string) =>
    refused(`The dependency ${what} lies outside the extension.`, 'Its author has to publish or bundle it.');

  function reduce(from: string, manifest: Package): Package {
    const declared = Object.assign(
      {},
      ...['devDependencies', ...DEPENDENCY_FIELDS].map((field) => recordAt(manifest, field)),
    ) as Package;
    const rebase = (range: unknown, name: string): unknown => {
      if (isRecord(range))
        return Object.fromEntries(Object.entries(range).map(([key, it]) => [key, rebase(it, key)]));
      if (typeof range !== 'string') return range;
      if (workspaces.includes(name) && (FOREIGN_RANGE.test(range) || pathIn(range))) return '*';
      if (FOREIGN_RANGE.test(range)) throw outside(quote(`${name}@${range}`));
      const path = pathIn(range);
      if (path === undefined) return range;
      if (isWithin(resolve(folder, from, path), folder)) return `file:${resolve(folder, from, path)}`;
      if (origin === undefined) throw outside(path);
      return `file:${resolve(origin, from, path)}`;
    };
    // An override of `$name` stands for the range of that dependency, which may be one for development.
    const spelledOut = (range: unknown): unknown => {
      if (isRecord(range))
        return Object.fromEntries(Object.entries(range).map(([key, it]) => [key, spelledOut(it)]));
      return typeof range === 'string' && range.startsWith('$') ? (declared[range.slice(1)] ?? range) : range;
    };
    const { name, version, peerDependenciesMeta, overrides } = manifest;
    const reduced: Package =
      from === '.'
        ? {
            overrides: rebase(spelledOut(overrides), ''),
            ...(project.size > 1 && { workspaces: [...project.keys()].filter((it) => it !== '.') }),
          }
        : { name, version };
    for (const field of DEPENDENCY_FIELDS) reduced[field] = rebase(recordAt(manifest, field), '');
    return { ...reduced, peerDependenciesMeta };
  }
  return new Map([...project].map(([path, manifest]) => [path, reduce(path, manifest)]));
}

function workspacesOf(project: Project): string[] {
  return [...project].flatMap(([path, { name }]) => (path !== '.' && typeof name === 'string' ? [name] : []));
}

export function recordAt(record: Package, field: string): Package {
  const value = record[field];
  return isRecord(value) ? value : {};
}
