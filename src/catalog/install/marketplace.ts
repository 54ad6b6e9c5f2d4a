// A marketplace is a list of agent plugins, each with a name and a source. Claude Code and Codex have one format each.
import { existsSync } from 'node:fs';
import { mkdtemp, readFile, stat } from 'node:fs/promises';
import { dirname, join, posix, resolve } from 'node:path';
import * as z from 'zod/mini';
import { messageOf, PillionError } from '../../base/errors.js';
import { isRecord } from '../../base/json.js';
import { formatBytes } from '../../base/limits.js';
import { suggest } from '../../base/suggest.js';
import { decodeText } from '../../base/text.js';
import { innerPath } from '../../manifest/asset-paths.js';
import { keyIn } from '../../manifest/check-fields.js';
import { parseJsonSource } from '../../manifest/json-source.js';
import { ManifestDocument } from '../../manifest/manifest-document.js';
import { quote } from '../../manifest/manifest-error.js';
import { realPathOf } from '../../storage/paths.js';
import type { Origin } from '../api.js';
import { download } from './archive.js';
import { fetchSource } from './fetch.js';
import { installLimits, isFailure, refused, type InstallJob } from './job.js';
import { isGitUrl, isLocal, parseSource, withoutCredentials, type Wanted } from './source.js';
import { listOf } from './undone.js';

const FILES = ['.claude-plugin/marketplace.json', '.agents/plugins/marketplace.json'];
const TELL = 'Tell whoever keeps the marketplace.';

const text = z.optional(z.string().check(z.trim()));
const listSchema = z.looseObject({
  metadata: z.optional(z.looseObject({ pluginRoot: text })),
  plugins: z.array(z.unknown()),
});
const sourceSchema = z.looseObject({
  source: z.string().check(z.trim()),
  path: text,
  repo: text,
  url: text,
  ref: text,
  sha: text,
  package: text,
  version: text,
  registry: text,
});
const entrySchema = z.looseObject({
  name: z.string().check(z.trim()),
  source: z.union([z.string().check(z.trim()), sourceSchema]),
  strict: z.optional(z.boolean()),
});

export type Marketplace = NonNullable<Origin['marketplace']>;
export type MarketplaceEntry = z.output<typeof entrySchema>;

const isMarketplaceFile = (source: string) => /\.json(?:\?.*)?$/i.test(source);

/** Looks a plugin up. Of the marketplace, only its list is read. */
export async function findPlugin(
  given: Marketplace,
  job: InstallJob,
): Promise<{ wanted: Wanted; entry: MarketplaceEntry }> {
  const { marketplace, root, lists } = await open(given, job);
  const names: string[] = [];
  for await (const [path, shown] of lists) {
    const source = parseJsonSource(
      { folder: dirname(path), path: shown, text: await readList(path, shown) },
      '',
    );
    const { metadata, plugins } = new ManifestDocument(source).read(listSchema);
    const listed = plugins.map(nameOf);
    names.push(...listed);
    const index = listed.indexOf(given.plugin);
    if (index < 0) continue;
    const document = new ManifestDocument({
      ...source,
      value: plugins[index],
      locate: (inner) => source.locate(['plugins', index, ...inner]),
    });
    if (listed.lastIndexOf(given.plugin) !== index)
      throw document.error(['name'], `${quote(given.plugin)} is listed twice. Keep one.`);
    const entry = document.read(entrySchema);
    const wanted = await sourceOf(entry, root, metadata?.pluginRoot);
    return { wanted: { ...wanted, marketplace }, entry };
  }
  throw refused(
    `The marketplace ${marketplace.source} has no plugin ${quote(given.plugin)}. ${suggest(given.plugin, names)}`,
    `It lists ${listOf(names.filter(Boolean)) || 'none'}.`,
  );
}

export const holdsMarketplace = (folder: string) => FILES.some((name) => existsSync(join(folder, name)));

/** Their names, for a hint. A list that cannot be read adds none: naming a plugin says what is wrong with it. */
export async function pluginsIn(folder: string): Promise<string> {
  const namesIn = async (path: string) => {
    const source = parseJsonSource({ folder, path, text: await readList(path, path) }, '');
    return new ManifestDocument(source).read(listSchema).plugins.map(nameOf);
  };
  const names = await Promise.all(FILES.map((name) => namesIn(join(folder, name)).catch(() => [])));
  return listOf([...new Set(names.flat())].filter(Boolean));
}

/** Its lists, each as a file and its name for people, and the `root` that relative sources start at, if it has one. */
async function open(given: Marketplace, job: InstallJob) {
  const { source, plugin, ref, subfolder } = given;
  if (isMarketplaceFile(source) && /^https?:\/\//i.test(source)) {
    const [path, shown] = [join(job.staging, 'marketplace.json'), withoutCredentials(source)];
    await download(source, path, job);
    return { marketplace: { source: shown, plugin }, root: undefined, lists: [[path, shown] as const] };
  }
  if (isMarketplaceFile(source)) {
    const path = await realPathOf(resolve(source));
    const above = FILES.find((name) => path.endsWith(join('/', name)));
    const folder = above ? path.slice(0, -above.length) : dirname(path);
    const root: Wanted = { type: 'folder', source: resolve(folder) };
    return { marketplace: { source: path, plugin }, root, lists: [[path, path] as const] };
  }
  const root = await parseSource(source, { ref, subfolder });
  const shown = (root.type === 'npm' ? 'npm:' : '') + withoutCredentials(root.source);
  const marketplace = { source: shown, plugin, ref: root.ref, subfolder: root.subfolder };
  return { marketplace, root, lists: listsIn(root, shown, job) };
}

/** Only the folder of a list is taken, so that no other plugin can have the whole marketplace refused. */
async function* listsIn(root: Wanted, shown: string, job: InstallJob) {
  const failures: PillionError[] = [];
  for (const name of FILES) {
    const subfolder = posix.join(root.subfolder ?? '', posix.dirname(name));
    const staging = await mkdtemp(join(job.staging, 'marketplace-'));
    const fetched = await fetchSource({ ...root, subfolder }, { ...job, staging }).catch(
      (thrown: unknown) => {
        if (isFailure(thrown) || !(thrown instanceof PillionError) || job.signal?.aborted) throw thrown;
        failures.push(thrown);
      },
    );
    const path = fetched && join(fetched.folder, posix.basename(name));
    if (path && existsSync(path)) yield [path, `${shown}/${name}`] as const;
    else if (fetched) failures.push(refused(`It has no ${name}.`, TELL));
  }
  if (failures.length === FILES.length)
    throw refused(
      `${shown} is no marketplace: neither ${FILES.join(' nor ')} can be had. ${failures[0]?.message}`,
      'To install it as one extension, name no plugin.',
    );
}

async function readList(path: string, shown: string): Promise<string> {
  try {
    const stats = await stat(path);
    if (!stats.isFile() || stats.size > installLimits.marketplaceBytes)
      throw new Error(`it is not a file of at most ${formatBytes(installLimits.marketplaceBytes)}`);
    return await decodeText(await readFile(path));
  } catch (thrown) {
    throw refused(
      `${shown} cannot be read: ${messageOf(thrown)}.`,
      'Check the path, and that it is saved as UTF-8.',
    );
  }
}

function nameOf(entry: unknown): string {
  const name = isRecord(entry) ? entry[keyIn(entry, 'name')] : undefined;
  return typeof name === 'string' ? name.trim() : '';
}

async function sourceOf(
  { name, source: written }: MarketplaceEntry,
  root: Wanted | undefined,
  pluginRoot = '',
): Promise<Wanted> {
  const from: z.output<typeof sourceSchema> =
    typeof written === 'string' ? { source: 'local', path: written } : written;
  const refuse = (fault: string) => refused(`The source of ${quote(name)} ${fault}.`, TELL);
  const need = (field: 'path' | 'repo' | 'url' | 'package') => {
    if (from[field]) return from[field];
    throw refuse(`has no "${field}"`);
  };
  const repository = async (address: string) => {
    const url = /^\w[\w.-]*\/[\w.-]+$/.test(address) ? `github:${address}` : address;
    const isAllowed = isLocal(url)
      ? root && isLocal(root.source)
      : isGitUrl(url.replace(/^github:/, 'https://'));
    if (!isAllowed) throw refuse(`is ${quote(withoutCredentials(url))}, which this marketplace may not name`);
    const wanted = await parseSource(url, { ref: from.sha || from.ref || undefined, subfolder: from.path });
    return wanted.type === 'folder' ? { ...wanted, type: 'git' as const } : wanted;
  };

  switch (from.source) {
    case 'local': {
      if (!root)
        throw refuse('is a path, and only the list was fetched. Name the repository of the marketplace');
      const given = need('path');
      const path =
        innerPath(given) && innerPath(/^\.(?:[\\/]|$)/.test(given) ? given : posix.join(pluginRoot, given));
      if (path === undefined) throw refuse(`is ${quote(given)}, which lies outside the marketplace`);
      const subfolder = posix.join(root.subfolder ?? '', path);
      return { ...root, subfolder: subfolder === '.' ? undefined : subfolder };
    }
    case 'github':
      return repository(need('repo'));
    case 'url':
    case 'git':
    case 'git-subdir':
      return repository(need('url'));
    case 'npm': {
      const { registry, version } = from;
      if (registry && !/^https?:\/\/[^\s@$]+$/i.test(registry))
        throw refuse('has a registry that is not a plain URL');
      return { ...(await parseSource(`npm:${need('package')}`, { ref: version || undefined })), registry };
    }
    default:
      throw refuse(`is of the kind ${quote(from.source)}. Only a path, git and npm are supported`);
  }
}
