// The first release stored state and data by id alone. They stay where they are, for the first extension that could
// have written them. Any other that could have gets a copy of them as they were found.
import { existsSync } from 'node:fs';
import { cp, lstat, mkdir } from 'node:fs/promises';
import { dirname, isAbsolute } from 'node:path';
import { PillionError } from '../../base/errors.js';
import { removeTree, tryStat } from '../../storage/paths.js';
import type { DataKey } from '../../storage/stored-name.js';
import type { LedgerContent } from '../ledger.js';
import type { Claimant } from './match.js';
import { isStored, ownersFile, pathsOf, unavailable, type Owners } from './owners-file.js';
import { APPLICATION, sourcesIn } from './source.js';

/** The tag of the copy from which later ones are made. */
export const AS_FOUND = 'found';

export async function firstRecord(
  home: string,
  extension: string,
  ledger: () => Promise<LedgerContent> | LedgerContent,
): Promise<Owners> {
  if (!isStored(home, { extension })) return { extension, owners: [] };
  return { extension, owners: [], found: { at: Date.now(), sources: sourcesIn(await ledger(), extension) } };
}

/** Call before the ledger changes: it is all that tells which sources could have written what has no owner. */
export async function noteSources(home: string, before: LedgerContent, after: LedgerContent): Promise<void> {
  const named = [before, after].flatMap(({ installs, choices }) => [...installs, ...Object.values(choices)]);
  for (const extension of new Set(named.map(({ id }) => id))) {
    const file = ownersFile(home, extension);
    if (existsSync(file.path) || !isStored(home, { extension })) continue;
    await file
      .update((known) => (known ? undefined : firstRecord(home, extension, () => before)))
      .catch((thrown: unknown) => Promise.reject(unavailable(extension, thrown)));
  }
}

/** @param sources Those that are installed or enabled now. */
export function couldHaveWritten(
  found: NonNullable<Owners['found']>,
  { source, folder }: Claimant,
  sources: readonly string[],
): boolean {
  if ([source, folder?.path].some((it) => it !== undefined && found.sources.includes(it))) return true;
  // A listed folder leaves no trace in the ledger, and may have taken the place of a copy that is still there.
  if (source === APPLICATION && found.sources.some((it) => sources.includes(it))) return true;
  return found.sources.length === 0 && !sources.includes(source);
}

export async function existedAt(time: number, { application, folder }: Claimant): Promise<boolean> {
  const place = application?.folder ?? folder?.path;
  const stats = place === undefined ? undefined : await tryStat(place);
  return !stats || stats.birthtimeMs <= time;
}

/** Whether nothing says who wrote it: no source was on record, or a folder that was has gone. */
export const isInDoubt = ({ sources }: NonNullable<Owners['found']>) =>
  sources.length === 0 || sources.some((it) => isAbsolute(it) && !existsSync(it));

/** Only a person can tell whether it is this extension's, so they hear how to hand it over. */
export function notHandedOver(home: string, from: DataKey, to: DataKey): PillionError {
  const [sources, targets] = [pathsOf(home, from), pathsOf(home, to)];
  const copies = (['state', 'data'] as const)
    .map((part) => ({ from: sources[part], to: targets[part] }))
    .filter((it) => existsSync(it.from));
  return new PillionError('STATE_UNAVAILABLE', {
    extension: to.extension,
    message: `"${to.extension}" starts empty: nothing shows that it wrote what version 0.1 has stored under its id.`,
    hint: `If it did, stop the host, and replace ${copies.map((it) => `${it.to} with a copy of ${it.from}`).join(', and ')}.`,
    details: { copies },
  });
}

/** Safe to repeat for as long as `to` has no owner. */
export async function copyStored(home: string, from: DataKey, to: DataKey): Promise<void> {
  const [sources, targets] = [pathsOf(home, from), pathsOf(home, to)];
  for (const part of ['state', 'data'] as const) {
    await removeTree(targets[part]);
    if (!existsSync(sources[part])) continue;
    await mkdir(dirname(targets[part]), { recursive: true, mode: 0o700 });
    await cp(sources[part], targets[part], { recursive: true, verbatimSymlinks: true, filter: canBeCopied });
  }
}

async function canBeCopied(path: string): Promise<boolean> {
  const stats = await lstat(path);
  return !stats.isSocket() && !stats.isFIFO();
}
