import { resolve } from 'node:path';
import { PillionError } from '../base/errors.js';
import { plainText } from '../base/plain-text.js';
import { suggest } from '../base/suggest.js';
import { realPathOf } from '../storage/paths.js';
import type { CatalogRecord, Pending } from './api.js';
import { recordCode } from './code/consent.js';
import { growthOf } from './consent.js';
import { lint } from './lint.js';
import { ID_PATTERN } from '../manifest/manifest-document.js';
import { quote } from '../manifest/manifest-error.js';
import { createPending, previewOf, recordConsent, rivalWarnings, type CatalogContext } from './pending.js';
import { compareCode, renamed, type Entry } from './pipeline.js';
import { copyOf, warningsOf } from './records.js';
import { runSettingsOf, type RunSettings } from '../ports/run-settings.js';
import { checkRunSettings, recordRunSettings } from './run-settings.js';
import { sameId } from './settings.js';
import { denial, validateExtension } from './validate.js';

export async function prepareEnable(context: CatalogContext, idOrFolder: string): Promise<Pending> {
  const { settings, ledger } = context;
  const entries = await context.entries();
  const entry = await copyMeant(idOrFolder, entries);
  const { key, source, folder, descriptor, choice, install } = entry;
  if (!descriptor) throw entry.verdict?.error ?? denial(entry.id, settings) ?? unknown(idOrFolder, entries);
  if (install && install.id !== descriptor.id) throw renamed(install.id, descriptor.id);
  const denied = denial(descriptor.id, settings);
  if (denied) throw denied;
  await validateExtension(descriptor, settings);

  const changes = await compareCode(entry, descriptor, settings);
  const growth = [...growthOf(descriptor, choice), ...(choice?.grant || entry.isOnByDefault ? changes : [])];
  const needsConsent = source !== 'bundled' && (!choice?.grant || growth.length > 0);
  const isNamesake = (other: Entry) => other.isWanted && sameId(other.id, descriptor.id);
  const above = entries.slice(0, entries.indexOf(entry)).filter(isNamesake);
  const preview = previewOf(descriptor, {
    action: 'enable',
    source,
    folder,
    origin: install?.origin,
    overrides: entries
      .slice(entries.indexOf(entry) + 1)
      .filter(isNamesake)
      .map(copyOf),
    dependencies: [],
    ...(entry.runSettings?.sandbox && { isConfined: true }),
    growth,
    needsConsent,
    unchanged: !needsConsent && choice?.enabled !== false,
    warnings: [
      ...warningsOf(entry, settings),
      ...(await lint(descriptor, settings)),
      ...rivalWarnings(descriptor, entries, settings),
      ...above.map((winner) => `The ${winner.source} copy in ${winner.folder} takes precedence over it.`),
    ],
  });
  return createPending(preview, async (runSettings) => {
    await ledger.update((draft) => {
      if (source === 'bundled') delete draft.choices[key];
      else recordConsent(draft, key, descriptor, { wasAsked: needsConsent, enabled: true });
      recordCode(draft, entry.code);
      recordRunSettings(draft, entry, runSettings);
    });
    return context.recordOf(key);
  });
}

/** The consent is kept, so that enabling the same thing again asks nothing. */
export async function disable(context: CatalogContext, idOrFolder: string): Promise<CatalogRecord[]> {
  const copies = await copiesOf(idOrFolder, await context.entries());
  await context.ledger.update(({ choices }) => {
    const since = new Date().toISOString();
    for (const { key, id } of copies) choices[key] = { id, ...choices[key], enabled: false, since };
  });
  return Promise.all(copies.map(({ key }) => context.recordOf(key)));
}

export async function configure(
  context: CatalogContext,
  idOrFolder: string,
  given: RunSettings | null,
): Promise<CatalogRecord> {
  if (given !== null) checkRunSettings(given, 'configure');
  const settings = given && runSettingsOf(given);
  const entries = await context.entries();
  const first = await copyMeant(idOrFolder, entries);
  // The copy that runs may lie below one that is switched off.
  const entry = (await copiesOf(idOrFolder, entries)).find(({ isWanted }) => isWanted) ?? first;
  await context.ledger.update((draft) => recordRunSettings(draft, entry, settings));
  return context.recordOf(entry.key);
}

async function copyMeant(idOrFolder: string, entries: readonly Entry[]): Promise<Entry> {
  const copies = await copiesOf(idOrFolder, entries);
  if (copies.length > 1 && copies.some(({ source }) => source === 'workspace')) throw ambiguous(copies);
  return copies[0];
}

/** The highest precedence comes first. */
export async function copiesOf(idOrFolder: string, entries: readonly Entry[]): Promise<[Entry, ...Entry[]]> {
  if (typeof idOrFolder !== 'string' || idOrFolder === '') throw unknown(String(idOrFolder), entries);
  const folder = ID_PATTERN.test(idOrFolder) ? undefined : await realPathOf(resolve(idOrFolder));
  const [first, ...others] = entries.filter((entry) =>
    folder === undefined
      ? [entry.id, entry.descriptor?.id ?? ''].some((id) => sameId(id, idOrFolder))
      : entry.folder === folder,
  );
  if (!first) throw unknown(idOrFolder, entries);
  return [first, ...others];
}

function unknown(name: string, entries: readonly Entry[]): PillionError {
  const ids = new Set(entries.map(({ id }) => id).filter((id) => ID_PATTERN.test(id)));
  return new PillionError('UNKNOWN_EXTENSION', {
    message: `The catalog has no extension ${quote(name)}. ${suggest(name, ids)}`,
    hint: 'Name it by its id, as the list of extensions does. A folder from elsewhere has to be installed. Each application has a catalog of its own, which --app names on the command line.',
  });
}

/** A repository must not get the yes that was meant for the user's own copy. */
function ambiguous(copies: readonly [Entry, ...Entry[]]): PillionError {
  const [{ id }] = copies;
  const places = copies.map(({ source, folder }) => `${folder} (${source})`).join(', ');
  return new PillionError('DUPLICATE_EXTENSION', {
    extension: id,
    message: plainText(`There are ${copies.length} copies of "${id}": ${places}.`),
    hint: 'Name the folder of the one that you mean, in place of the id.',
    details: { copies: copies.map(copyOf) },
  });
}
