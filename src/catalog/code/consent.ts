import { hash } from 'node:crypto';
import { stat } from 'node:fs/promises';
import { dirname, isAbsolute } from 'node:path';
import { groupBy } from '../../base/collections.js';
import { toPillionError } from '../../base/errors.js';
import type { Found } from '../candidates.js';
import { permissionsOf } from '../consent.js';
import type { ExtensionDescriptor } from '../../ports/descriptor.js';
import { DigestCache } from '../../manifest/digests.js';
import type { AgreedCode, Grant, LedgerContent } from '../ledger.js';
import { quoteWhole } from '../../manifest/manifest-error.js';
import type { Settings } from '../settings.js';
import { codeFilesOf, nameOf, workspaceScripts } from './files.js';

const NAMES_SHOWN = 3;

type Place = Pick<Found, 'source' | 'key' | 'folder' | 'imported'>;

/** The code that a repository has given an extension, at one moment. */
export interface Code extends AgreedCode {
  /** Under which the ledger has what was agreed to. */
  readonly key: string;
  /** The names in `files` that count even when they are new, each with the time of its last change. */
  readonly programs: ReadonlyMap<string, number>;
  /** The extension's own folder is part of it. */
  readonly hasFolder: boolean;
}

/** Another application enables a name, in whichever folder of the workspace that turns up. */
export const codeKeyOf = ({ source, key, folder, imported }: Place, id: string) =>
  imported && source === 'workspace' ? `${dirname(folder)}#${id}` : key;

/** One for each catalog. */
const digestCaches = new WeakMap<Settings, DigestCache>();

/** `undefined` if no repository has a say in what it runs. Throws `FILES_UNREADABLE`. */
export async function readCode(
  place: Place,
  extension: ExtensionDescriptor,
  settings: Settings,
): Promise<Code | undefined> {
  const { id, folder } = extension;
  const hasFolder = place.source === 'workspace' || place.source === 'configured';
  if (!hasFolder && (place.source === 'bundled' || workspaceScripts(extension, settings).length === 0))
    return undefined;
  try {
    return await hashCode(codeKeyOf(place, id), extension, settings, hasFolder);
  } catch (thrown) {
    throw toPillionError(thrown, 'FILES_UNREADABLE', {
      extension: id,
      doing: `The code of "${id}" in ${folder} cannot be compared with what was agreed to`,
      hint: 'Check that the host may read all of it. To run the folder whatever it holds, install it as a link.',
    });
  }
}

async function hashCode(
  key: string,
  extension: ExtensionDescriptor,
  settings: Settings,
  hasFolder: boolean,
): Promise<Code> {
  const cache = digestCaches.get(settings) ?? new DigestCache();
  digestCaches.set(settings, cache);
  const found = await cache.read(
    [key, ...(extension.units ?? []).map(({ id }) => id)].join('#'),
    async () => {
      const files = await codeFilesOf(extension, settings, hasFolder);
      return [...files].map(([path, file]) => ({ ...file, path, name: nameOf(path, extension.folder) }));
    },
  );

  const digests = [...groupBy(found, ({ name }) => name)].map(([name, files]) => {
    const lines = files.map(({ digest, path }) => `${digest} ${path}`);
    return [name, hash('sha256', lines.sort().join('\0'))];
  });
  const programs = new Map(
    found
      .filter(({ isCode }) => isCode)
      .sort((a, b) => a.stats.mtimeMs - b.stats.mtimeMs)
      .map(({ name, stats }) => [name, stats.mtimeMs]),
  );
  const { required } = permissionsOf(extension);
  return {
    key,
    hasFolder: hasFolder && !extension.isFile,
    programs,
    required,
    hooks: closedHooksOf(extension),
    files: Object.fromEntries(digests),
  };
}

/** The hook points at which it has not said that a call may pass without it. */
export const closedHooksOf = ({ subscriptions }: ExtensionDescriptor) =>
  subscriptions.filter(({ required }) => required !== false).map(({ name }) => name);

/**
 * What a consent that names no code is taken to cover: the code as it is, but for what was written after the consent.
 * In a home that was copied since, as to another machine, the times of files say nothing.
 */
export async function presumedCode(code: Code, grant: Grant | undefined, home: string): Promise<AgreedCode> {
  if (!grant) return code;
  const agreedAt = Date.parse(grant.at) + 1;
  const hasTimes = (await stat(home)).birthtimeMs <= agreedAt;
  const files = Object.entries(code.files).filter(
    ([name]) => !hasTimes || (code.programs.get(name) ?? 0) <= agreedAt,
  );
  const hooks = [
    ...new Set([...code.hooks, ...(files.length < Object.keys(code.files).length ? grant.hooks : [])]),
  ];
  return { files: Object.fromEntries(files), required: grant.required, hooks };
}

/** A sentence that names the files which differ from those that were agreed to, if any do. */
export function codeChanges(code: Code | undefined, agreed: AgreedCode | undefined): string[] {
  if (!code || !agreed) return [];
  const before = new Map(Object.entries(agreed.files));
  const changed = Object.entries(code.files)
    .filter(([name, digest]) => (before.has(name) ? before.get(name) !== digest : code.programs.has(name)))
    .map(([name]) => name);
  const removed = [...before.keys()].filter(
    (name) => code.hasFolder && !isAbsolute(name) && !Object.hasOwn(code.files, name),
  );
  const names = [...changed, ...removed].sort();
  if (names.length === 0) return [];
  const more = names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : '';
  return [`Its code has changed: ${names.slice(0, NAMES_SHOWN).map(quoteWhole).join(', ')}${more}.`];
}

/** What was agreed to in other workspaces stays. */
export function recordCode(draft: LedgerContent, code: Code | undefined): void {
  if (!code) return;
  const { key, required, hooks, files, hasFolder } = code;
  const elsewhere = hasFolder ? {} : draft.code?.[key]?.files;
  draft.code = { ...draft.code, [key]: { required, hooks, files: { ...elsewhere, ...files } } };
}
