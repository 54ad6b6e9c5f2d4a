import { readdir } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { removeTree } from '../../storage/paths.js';
import { unlessMissing } from '../../storage/storage-error.js';
import type { DataKey } from '../../storage/stored-name.js';
import type { LedgerContent } from '../ledger.js';
import { claimantOf, ofSource } from './match.js';
import { ownersFile, pathsOf, unavailable } from './owners-file.js';
import { AS_FOUND, firstRecord } from './unowned.js';

/**
 * Deletes the state and data of one source, in every application of the home. Its owners stay on record, so that
 * what a process that still runs goes on to write is no other source's.
 */
export async function purge(
  home: string,
  extension: string,
  source: string,
  ledger: LedgerContent,
): Promise<void> {
  try {
    const { owners, found } =
      (await ownersFile(home, extension).read()) ?? (await firstRecord(home, extension, () => ledger));
    const claimant = await claimantOf(source, { runsFrom: source, home });
    const tags = owners.filter((owner) => ofSource([owner], claimant)).map(({ tag }) => tag);
    if (found?.sources.includes(source) && owners.every(({ tag }) => tag !== undefined)) tags.push(undefined);
    if (found?.sources.includes(source) || tags.includes(undefined)) tags.push(AS_FOUND);
    for (const tag of tags) await remove(home, { extension, tag });
  } catch (thrown) {
    throw unavailable(extension, thrown);
  }
}

async function remove(home: string, key: DataKey): Promise<void> {
  const { state, data } = pathsOf(home, key);
  const beside = (await readdir(dirname(state)).catch(unlessMissing)) ?? [];
  const setAside = beside.filter((name) => name.startsWith(`${basename(state)}.corrupt-`));
  for (const path of [state, data, ...setAside.map((name) => join(dirname(state), name))])
    await removeTree(path);
}
