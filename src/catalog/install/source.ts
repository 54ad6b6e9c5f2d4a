import { basename, isAbsolute, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { realPathOf, tryStat } from '../../storage/paths.js';
import type { InstallOptions, Origin } from '../api.js';
import { innerPath } from '../../manifest/asset-paths.js';
import { quote } from '../../manifest/manifest-error.js';
import { fetchFailed, refused } from './job.js';
import { expandTilde } from '../../base/home.js';

/** Where to fetch from. Unlike a recorded origin, its URL may hold credentials. */
export type Wanted = Pick<Origin, 'type' | 'source' | 'ref' | 'subfolder' | 'registry' | 'marketplace'>;

const TARBALL = /\.(?:tgz|tar\.gz|tar)$/i;
const GIT_URL = /^(?:(?:https?|ssh|git):\/\/(?:[^/@]*@)?[\w[]|file:\/\/|\w[\w.-]*@\w[\w.-]*:(?![:-]))/i;
const PACKAGE = /^(?<name>(?:@\w[\w.-]*\/)?\w[\w.-]*)(?:@(?<range>.+))?$/;
/** No paths, URLs or aliases: npm would build those, which runs their scripts. */
const RANGE = /^[\w^~<>=*][\w.^~<>=*|+ -]*$/;
const REF = /^(?!.*\.\.)[\p{L}\p{N}_][\p{L}\p{N}_./@+-]*$/u;
const FORMS =
  'Name a folder, a tarball, a git URL such as https://example.com/repo.git#v1, or a package as npm:<name>.';

/** Tells what kind of source a person means. Nothing in the result can be taken for an option of git or npm. */
export async function parseSource(text: string, options: InstallOptions): Promise<Wanted> {
  if (typeof text !== 'string' || text.trim() === '' || /\p{Cc}/u.test(text))
    throw refused(`${quote(String(text))} is not a source.`, FORMS);
  const found = await classify(text, options);
  if (found.ref !== undefined && options.ref !== undefined && found.ref !== options.ref)
    throw refused(`Two refs are given: ${quote(found.ref)} and ${quote(options.ref)}.`, 'Keep one.');
  if (options.link && found.type !== 'folder')
    throw refused(
      `Only a folder can be linked, and ${quote(text)} is not one.`,
      'Install it without the link.',
    );
  const subfolder = options.subfolder === undefined ? undefined : cleanSubfolder(options.subfolder);
  return withRef({ ...found, ...(options.link && { type: 'link' }), subfolder }, options.ref);
}

/** The same source at another ref, if one is given. */
export function withRef(wanted: Wanted, given: string | undefined): Wanted {
  const { type, source, subfolder, ref: own } = wanted;
  const ref = given ?? own;
  if (ref === undefined) return { type, source, subfolder };
  if (type !== 'git' && type !== 'npm')
    throw refused(`A ${type} has no ref.`, 'Leave the ref out, or name a git repository or an npm package.');
  if (type === 'git' ? !REF.test(ref) : !RANGE.test(ref) || TARBALL.test(ref)) {
    const expected = type === 'git' ? 'a branch, a tag or a commit' : 'a version, a range or a tag';
    throw refused(`${quote(ref)} is not ${expected}.`, `Name ${expected}.`);
  }
  return { type, source, ref, subfolder };
}

export const needsPlugin = (marketplace: string, listed?: string) =>
  refused(
    `${marketplace} is a marketplace.`,
    `Name one of its plugins, as with --plugin <name>.${listed ? ` It lists ${listed}.` : ''}`,
  );

export const isGitUrl = (address: string) => GIT_URL.test(address) && !/\p{Cc}/u.test(address);

export const isLocal = (address: string) => isAbsolute(address) || /^file:/i.test(address);

/** For the record and the screen. An ssh user name is no secret, and is needed again. */
export function withoutCredentials(source: string): string {
  return source.replace(/^(https?:\/\/)[^/]*@/i, '$1').replace(/^(https?:\/\/[^?]*)\?.*/i, '$1');
}

async function classify(text: string, { ref }: InstallOptions): Promise<Wanted> {
  if (text.startsWith('npm:')) return npmPackage(text.slice('npm:'.length));
  const [address = '', fragment] = text.replace(/^github:/, 'https://github.com/').split(/#(.*)/);
  const url = address.replace(/^git\+/, '');
  if (url === address && TARBALL.test(url.replace(/\?.*/, ''))) {
    if (/^https?:\/\//i.test(url)) return { type: 'tarball', source: url };
    if (/^file:\/\//i.test(url)) return { type: 'tarball', source: fileURLToPath(url) };
  }
  if (GIT_URL.test(url)) return { type: 'git', source: url, ref: fragment || undefined };
  if (/^[\w+]+:(?::|\/\/)/.test(text))
    throw refused(`${quote(text)} is not a source that is supported.`, FORMS);

  const path = await realPathOf(resolve(expandTilde(text)));
  const stats = await tryStat(path);
  if (stats?.isDirectory()) {
    const isBare = path.endsWith('.git') && !!(await tryStat(resolve(path, 'HEAD')));
    return { type: isBare || ref !== undefined ? 'git' : 'folder', source: path };
  }
  if (stats?.isFile() && TARBALL.test(path)) return { type: 'tarball', source: path };
  if (stats && basename(path) === 'marketplace.json') throw needsPlugin(path);
  if (stats) throw refused(`${path} is neither a folder nor a tarball.`, FORMS);
  // A bare word is more likely a mistyped folder than a package, and a stranger may own that package.
  if (text.includes('@') && PACKAGE.test(text)) return npmPackage(text);
  const hint = PACKAGE.test(text) ? `Check the path. For the npm package, write npm:${text}.` : FORMS;
  throw fetchFailed(`Nothing is at ${path}.`, hint);
}

function npmPackage(spec: string): Wanted {
  const { name, range } = PACKAGE.exec(spec)?.groups ?? {};
  if (name === undefined || TARBALL.test(name))
    throw refused(`${quote(spec)} is not the name of a package.`, FORMS);
  return { type: 'npm', source: name, ref: range };
}

function cleanSubfolder(written: string): string | undefined {
  const clean = innerPath(written);
  if (clean !== undefined && !/\p{Cc}/u.test(clean)) return clean === '.' ? undefined : clean;
  throw refused(
    `The subfolder ${quote(written)} is not inside the source.`,
    'Give a relative path without "..".',
  );
}
