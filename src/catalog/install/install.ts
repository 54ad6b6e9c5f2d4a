import { existsSync } from 'node:fs';
import { rename } from 'node:fs/promises';
import * as z from 'zod/mini';
import { abortError, PillionError, toPillionError } from '../../protocol/errors.js';
import { realPathOf } from '../../storage/paths.js';
import { sources } from '../api.js';
import type {
  InstallOptions,
  Origin,
  Pending,
  Preview,
  Uninstalled,
  UninstallOptions,
  UpdateOptions,
} from '../api.js';
import { installedFolder, keyOf } from '../candidates.js';
import { copiesOf } from '../choices.js';
import { growthOf } from '../consent.js';
import { purge } from '../data/purge.js';
import { sourceOfOrigin } from '../data/source.js';
import type { Install, LedgerContent } from '../ledger.js';
import { createPending, previewOf, recordConsent, rivalWarnings, type CatalogContext } from '../pending.js';
import { renamed, type Entry } from '../pipeline.js';
import { copyOf } from '../records.js';
import { optionalText, readOptions, sameId } from '../settings.js';
import { printable, type InstallJob } from './job.js';
import { parseSource, withoutCredentials, withRef, type Wanted } from './source.js';
import { stage, withoutStaging, type Staged } from './stage.js';
import { clearStaging, collect, createStaging, fingerprintOf } from './store.js';

const updateFields = {
  ref: optionalText,
  signal: z.optional(z.instanceof(AbortSignal, { error: 'Expected an AbortSignal.' })),
  onProgress: z.optional(
    z.custom<NonNullable<UpdateOptions['onProgress']>>(
      (it) => typeof it === 'function',
      'Expected a function.',
    ),
  ),
};
const updateOptions = z.strictObject(updateFields);
const installOptions = z.strictObject({
  ...updateFields,
  link: z.optional(z.boolean()),
  subfolder: optionalText,
});

const uninstallOptions = z.strictObject({ purge: z.optional(z.boolean()) });

export async function prepareInstall(context: CatalogContext, source: string, given: InstallOptions = {}) {
  const options = readOptions(installOptions, given, 'prepareInstall');
  return prepare(context, await parseSource(source, options), options);
}

export async function prepareUpdate(context: CatalogContext, id: string, given: UpdateOptions = {}) {
  const options = readOptions(updateOptions, given, 'prepareUpdate');
  const { install } = await installed(context, id);
  return prepare(context, withRef(install.origin, options.ref), options, install.id);
}

export async function uninstall(
  context: CatalogContext,
  idOrFolder: string,
  given: UninstallOptions = {},
): Promise<Uninstalled> {
  const options = readOptions(uninstallOptions, given, 'uninstall');
  const { ledger, settings } = context;
  const { id, folder, install } = await installed(context, idOrFolder);
  // First, so that an uninstall which is cut short can be repeated.
  if (options.purge) await purge(settings.home, id, sourceOfOrigin(install.origin), await ledger.read());
  await ledger.update((draft) => retire(draft, (each) => sameId(each.id, id)));
  await collect(settings.home, ledger);
  return {
    id,
    folder,
    files: install.copy === undefined ? 'linked' : existsSync(folder) ? 'in-use' : 'removed',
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
  wanted: Wanted,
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
    const { descriptor, origin, installDependencies } = staged;
    const { id } = descriptor;
    if (updating !== undefined && id !== updating) throw renamed(updating, id);
    const copy = origin.type === 'link' ? undefined : staging.copyName(id);
    const key = keyOf({ id, copy, origin });
    const folder = copy === undefined ? descriptor.folder : installedFolder(home, copy);
    const preview = await describe(context, staged, folder, updating === undefined ? 'install' : 'update');
    const { unchanged, needsConsent } = preview;

    const commit = async () => {
      if (unchanged) return;
      if (installDependencies) {
        job.report('dependencies', `Installing the dependencies of ${id}`);
        await installDependencies();
      }
      job.report('commit', `Installing ${id}`);
      const fingerprint = copy && (await fingerprintOf(descriptor));
      if (copy !== undefined) await rename(descriptor.folder, folder);
      // This one write is the install. Before it nothing refers to the copy, and after it nothing to the old one.
      await ledger.update((draft) => {
        const enabled = updating === undefined || draft.choices[key]?.enabled !== false;
        recordConsent(draft, key, descriptor, { wasAsked: needsConsent, enabled });
        retire(draft, (each) => sameId(each.id, id) || keyOf(each) === key, key);
        draft.installs.push({
          id,
          copy,
          fingerprint,
          origin: { ...origin, installedAt: new Date().toISOString() },
        });
      });
      await collect(home, ledger);
    };
    return createPending(preview, () => commit().then(() => context.recordOf(key), explain), cleanUp);
  } catch (thrown) {
    await cleanUp();
    return explain(thrown);
  }
}

async function describe(context: CatalogContext, staged: Staged, folder: string, action: Preview['action']) {
  const { descriptor, origin, dependencies } = staged;
  const entries = await context.entries();
  const namesakes = entries.filter(({ id }) => sameId(id, descriptor.id));
  const previous = namesakes.find(({ install }) => install);
  const before = previous?.install;
  const growth = growthOf(descriptor, previous?.choice);
  // A consent was given to an author as much as to a command.
  if (before && placeOf(before.origin) !== placeOf(origin))
    growth.unshift(
      printable(`It now comes from ${placeOf(origin)}, and came from ${placeOf(before.origin)}.`),
    );

  const needsConsent = !previous?.choice?.grant || growth.length > 0;
  const isSame = (['checksum', 'ref', 'resolved'] as const).every(
    (part) => before?.origin[part] === origin[part],
  );
  const isIntact = async () =>
    !!previous?.descriptor &&
    (!before?.copy || before.fingerprint === (await fingerprintOf(previous.descriptor)));
  const others = namesakes.filter((entry) => entry.isWanted && entry !== previous);
  const isAbove = ({ source }: Entry) => sources.indexOf(source) > sources.indexOf('user');
  return previewOf(descriptor, {
    action,
    source: 'user',
    folder,
    origin,
    replaces: previous && copyOf(previous),
    overrides: others.filter((other) => !isAbove(other)).map(copyOf),
    dependencies,
    growth,
    needsConsent,
    unchanged:
      !needsConsent && isSame && (action === 'update' || !!previous?.choice?.enabled) && (await isIntact()),
    warnings: [
      ...staged.warnings,
      ...rivalWarnings(descriptor, entries, context.settings).map((text) =>
        withoutStaging(text, descriptor.folder),
      ),
      ...others
        .filter(isAbove)
        .map((it) => `The ${it.source} copy in ${it.folder} takes precedence over it.`),
    ],
  });
}

function placeOf({ type, source, subfolder }: Origin): string {
  return `the ${type === 'git' ? 'repository' : type === 'npm' ? 'package' : type} ${source}${subfolder ? ` (${subfolder})` : ''}`;
}

/** Takes installs out of the ledger with their consent, except that under `keptKey`. Their files stay for now. */
function retire(draft: LedgerContent, matches: (install: Install) => boolean, keptKey?: string): void {
  for (const install of draft.installs.filter(matches)) {
    if (install.copy !== undefined) draft.retired.push(install.copy);
    if (keyOf(install) !== keptKey) delete draft.choices[keyOf(install)];
  }
  draft.installs = draft.installs.filter((install) => !matches(install));
}
