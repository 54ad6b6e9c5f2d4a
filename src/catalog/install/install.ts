import { existsSync } from 'node:fs';
import { rename } from 'node:fs/promises';
import * as z from 'zod/mini';
import { functionOf } from '../../base/options.js';
import { abortError, PillionError, toPillionError } from '../../base/errors.js';
import { realPathOf } from '../../storage/paths.js';
import type { InstallOptions, Pending, Uninstalled, UninstallOptions, UpdateOptions } from '../api.js';
import { installedFolder, keyOf } from '../candidates.js';
import { copiesOf } from '../choices.js';
import { recordRunSettings } from '../run-settings.js';
import type { RunSettings } from '../../ports/run-settings.js';
import { readCode, recordCode } from '../code/consent.js';
import { purge } from '../data/purge.js';
import { sourceOfOrigin } from '../data/source.js';
import type { Install, LedgerContent } from '../ledger.js';
import { createPending, recordConsent, type CatalogContext } from '../pending.js';
import { renamed, type Entry } from '../pipeline.js';
import { optionalText, readOptions, sameId } from '../settings.js';
import { takeInventory } from './inventory.js';
import { beforeRetiring, discardMade, keptFolder, keptWarnings, takeOver } from './kept.js';
import { printable, refused, type InstallJob } from './job.js';
import type { Marketplace } from './marketplace.js';
import { describe, installedAs } from './preview.js';
import { hasEnvironment, installRequirements } from './python.js';
import { parseSource, withoutCredentials, withRef, type Wanted } from './source.js';
import { stage } from './stage.js';
import { clearStaging, collect, createStaging } from './store.js';

const updateFields = {
  ref: optionalText,
  signal: z.optional(z.instanceof(AbortSignal, { error: 'Expected an AbortSignal.' })),
  onProgress: z.optional(functionOf<NonNullable<UpdateOptions['onProgress']>>('Expected a function.')),
};
const updateOptions = z.strictObject(updateFields);
const installOptions = z.strictObject({
  ...updateFields,
  link: z.optional(z.boolean()),
  subfolder: optionalText,
  plugin: optionalText,
});

const uninstallOptions = z.strictObject({ purge: z.optional(z.boolean()) });

export async function prepareInstall(context: CatalogContext, source: string, given: InstallOptions = {}) {
  const options = readOptions(installOptions, given, 'prepareInstall');
  const { plugin, ref, subfolder, link } = options;
  if (plugin === undefined) return prepare(context, await parseSource(source, options), options);
  if (link) throw refused('A plugin from a marketplace cannot be linked.', "Link the plugin's own folder.");
  return prepare(context, { source, plugin, ref, subfolder }, options);
}

export async function prepareUpdate(context: CatalogContext, id: string, given: UpdateOptions = {}) {
  const options = readOptions(updateOptions, given, 'prepareUpdate');
  const { install } = await installed(context, id);
  const { marketplace } = install.origin;
  const from = marketplace
    ? { ...marketplace, ref: options.ref ?? marketplace.ref }
    : withRef(install.origin, options.ref);
  return prepare(context, from, options, install.id);
}

export async function uninstall(
  context: CatalogContext,
  idOrFolder: string,
  given: UninstallOptions = {},
): Promise<Uninstalled> {
  const options = readOptions(uninstallOptions, given, 'uninstall');
  const { ledger, settings } = context;
  const entry = await installed(context, idOrFolder);
  const { id, folder, install } = entry;
  const home = await realPathOf(settings.home);
  // First, so that an uninstall which is cut short can be repeated.
  if (options.purge) await purge(settings.home, id, sourceOfOrigin(install.origin), await ledger.read());
  await (options.purge ? discardMade(home, ledger, entry) : beforeRetiring(home, entry)).catch(
    (thrown: unknown) => {
      throw toPillionError(thrown, 'INSTALL_FAILED', {
        extension: id,
        doing: `"${id}" could not be uninstalled`,
        hint: `Check the permissions and the free space of ${home}.`,
      });
    },
  );
  await ledger.update((draft) => retire(draft, (each) => sameId(each.id, id)));
  await collect(home, ledger);
  const kept = install.copy && keptFolder(home, install.copy);
  return {
    id,
    folder,
    files: install.copy === undefined ? 'linked' : existsSync(folder) ? 'in-use' : 'removed',
    ...(kept && existsSync(kept) && { kept }),
  };
}

async function installed(context: CatalogContext, id: string): Promise<Entry & { install: Install }> {
  const copies = await copiesOf(id, await context.entries());
  const entry = copies.find(({ install }) => install);
  if (entry?.install) return { ...entry, install: entry.install };
  const [{ id: extension, source, folder }] = copies;
  throw new PillionError('UNKNOWN_EXTENSION', {
    extension,
    message: printable(`"${extension}" was not installed: it is a ${source} extension, in ${folder}.`),
    hint: 'Disable it, or change that folder yourself.',
  });
}

async function prepare(
  context: CatalogContext,
  wanted: Wanted | Marketplace,
  options: UpdateOptions,
  updating?: string,
): Promise<Pending> {
  const { settings, ledger } = context;
  const { signal, onProgress } = options;
  const explain = (thrown: unknown): never => {
    if (signal?.aborted) throw abortError(signal);
    throw toPillionError(thrown, 'INSTALL_FAILED', {
      doing: printable(`${withoutCredentials(wanted.source)} could not be installed`),
      hint: `Check that the source may be read, and the permissions and the free space of ${settings.home}.`,
    });
  };

  await ledger.read();
  const home = await realPathOf(settings.home);
  const staging = await createStaging(home).catch(explain);
  const cleanUp = () => clearStaging(home, ledger, staging.folder).catch(() => {});
  const job: InstallJob = {
    staging: staging.folder,
    signal,
    report(step, message) {
      signal?.throwIfAborted();
      onProgress?.({ step, message: printable(message) });
    },
  };

  try {
    const staged = await stage(wanted, home, settings, job);
    const { descriptor, origin, installDependencies, requirements } = staged;
    const { id } = descriptor;
    if (updating !== undefined && id !== updating) throw renamed(updating, id);
    const copy = origin.type === 'link' ? undefined : staging.copyName(id);
    const key = keyOf({ id, copy, origin });
    const folder = copy === undefined ? descriptor.folder : installedFolder(home, copy);
    const code = await readCode({ source: 'user', key, folder }, descriptor, settings);
    const newCopy = async (place = descriptor.folder) =>
      copy === undefined
        ? undefined
        : {
            copy,
            folder: place,
            inventory: await takeInventory(place, { id, origin }, descriptor),
          };
    const entries = await context.entries();
    const previous = installedAs(id, entries);
    const warnings = [...staged.warnings, ...(await keptWarnings(home, previous, newCopy))];
    const action = updating === undefined ? 'install' : 'update';
    const preview = await describe(settings, entries, { ...staged, warnings }, { folder, action, code });
    const { unchanged, needsConsent } = preview;

    const commit = async (runSettings: RunSettings) => {
      const configure = (draft: LedgerContent) => recordRunSettings(draft, { key, id }, runSettings);
      if (unchanged) return Object.keys(runSettings).length > 0 ? ledger.update(configure) : undefined;
      if (installDependencies || requirements)
        job.report('dependencies', `Installing the dependencies of ${id}`);
      const undone = [...staged.undone, ...((await installDependencies?.()) ?? [])];
      if (copy !== undefined) await rename(descriptor.folder, folder);
      if (requirements) {
        const works = !!previous?.descriptor && hasEnvironment(previous.descriptor, previous.install.undone);
        undone.push(...(await installRequirements({ ...descriptor, folder }, requirements, !works, job)));
      }
      job.report('commit', `Installing ${id}`);
      const fresh = await newCopy(folder);
      const replaced = installedAs(id, await context.entries());
      if (fresh) await takeOver(home, ledger, fresh, replaced);
      else if (replaced) await beforeRetiring(home, replaced);
      // This one write is the install. Before it nothing refers to the copy, and after it nothing to the old one.
      await ledger.update((draft) => {
        const enabled = updating === undefined || draft.choices[key]?.enabled !== false;
        // A copy that takes the place of a link, or a link that of a copy, is run as that was.
        const former = draft.installs.find((each) => sameId(each.id, id));
        if (former) recordRunSettings(draft, { key, id }, draft.runSettings?.[keyOf(former)]?.settings);
        recordConsent(draft, key, descriptor, { wasAsked: needsConsent, enabled });
        retire(draft, (each) => sameId(each.id, id) || keyOf(each) === key, key);
        recordCode(draft, code);
        configure(draft);
        draft.installs.push({
          id,
          copy,
          origin: { ...origin, installedAt: new Date().toISOString() },
          ...(undone.length > 0 && { undone: [...new Set(undone)] }),
        });
      });
      await collect(home, ledger);
    };
    return createPending(
      preview,
      (given) => commit(given).then(() => context.recordOf(key), explain),
      cleanUp,
    );
  } catch (thrown) {
    await cleanUp();
    return explain(thrown);
  }
}

/** Takes installs out of the ledger with their consent, except that under `keptKey`. Their files stay for now. */
function retire(draft: LedgerContent, matches: (install: Install) => boolean, keptKey?: string): void {
  for (const install of draft.installs.filter(matches)) {
    if (install.copy !== undefined) draft.retired.push(install.copy);
    if (keyOf(install) === keptKey) continue;
    delete draft.choices[keyOf(install)];
    delete draft.code?.[keyOf(install)];
    recordRunSettings(draft, { key: keyOf(install), id: install.id }, null);
  }
  draft.installs = draft.installs.filter((install) => !matches(install));
}
