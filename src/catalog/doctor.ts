import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { groupBy } from '../base/collections.js';
import { PillionError } from '../base/errors.js';
import { plainText } from '../base/plain-text.js';
import { nearest } from '../base/suggest.js';
import { isWithin, realPathOf } from '../storage/paths.js';
import type { Finding } from './api.js';
import { installedFolder } from './candidates.js';
import { permissionsOf } from './consent.js';
import { resolveDependencies } from '../manifest/dependencies.js';
import type { ExtensionDescriptor } from '../ports/descriptor.js';
import { isDamaged } from './install/inventory.js';
import { foldersSetAside } from './install/kept.js';
import { strayCopies } from './install/store.js';
import { unmetDependencies } from './install/undone.js';
import { lint } from './lint.js';
import { quote } from '../manifest/manifest-error.js';
import type { CatalogContext } from './pending.js';
import { mapLimit, kindOf, type Entry } from './pipeline.js';
import { asError, readManifest } from '../manifest/read-manifest.js';
import { warningsFor, warningsOf } from './records.js';
import { checkSandboxes } from './sandbox.js';
import { sameId, type Settings } from './settings.js';
import { validateExtension } from './validate.js';

const LEVELS = ['error', 'warning', 'note'];
const REVIEW = 'It does not keep the extension from being loaded. Correct it, or tell its author.';

export async function doctor(context: CatalogContext, folders?: readonly string[]): Promise<Finding[]> {
  const findings = await (folders ? checkFolders(folders, context.settings) : checkCatalog(context));
  return findings
    .map((finding) => ({ ...finding, message: plainText(finding.message) }))
    .sort((a, b) => LEVELS.indexOf(a.level) - LEVELS.indexOf(b.level));
}

async function checkFolders(folders: readonly string[], settings: Settings): Promise<Finding[]> {
  const real = new Set(await Promise.all(folders.map((folder) => realPathOf(resolve(folder)))));
  const readable: ExtensionDescriptor[] = [];
  const findings: Finding[] = [];
  for (const folder of real) {
    try {
      const { workspaceRoot } = settings;
      const { descriptor, units } = await readManifest(folder, settings.dialects, { workspaceRoot });
      const broken = units.filter((unit) => unit instanceof PillionError);
      const warnings = warningsFor(descriptor, undefined, settings).filter((text) =>
        broken.every(({ message }) => plainText(message) !== text),
      );
      readable.push(...(descriptor.units ?? [descriptor]));
      findings.push(...broken.map((error) => fromError('error', error)));
      findings.push(...(await checkOne(descriptor, warnings, settings)));
    } catch (thrown) {
      findings.push(fromError('error', asError(thrown, folder)));
    }
  }
  const namesakes = groupsOf(readable, ({ id }) => [id]).map(([id]): Finding => ({
    level: 'error',
    id,
    message: `Several of the folders are named "${id}".`,
    hint: 'Give each its own name in its manifest.',
  }));
  // What these require may come from an extension that was not named.
  return [
    ...findings,
    ...namesakes,
    ...checkTogether(readable, 'warning', settings),
    ...(await checkSandboxes(
      readable.map((descriptor) => ({ descriptor })),
      settings.workspaceRoot,
    )),
  ];
}

async function checkCatalog(context: CatalogContext): Promise<Finding[]> {
  const { settings, ledger } = context;
  try {
    const entries = await context.entries();
    const active = entries.flatMap(({ descriptor, verdict }) => (descriptor && !verdict ? [descriptor] : []));
    const strays = (await strayCopies(settings.home, await ledger.read())).map((copy): Finding => ({
      level: 'warning',
      message: `${installedFolder(settings.home, copy)} was installed, but the catalog has no record of it.`,
      hint: 'Install it again from that folder if you want it, and then delete the folder.',
    }));
    const aside = (await foldersSetAside(settings.home)).map((folder): Finding => ({
      level: 'note',
      message: `${folder} holds files that were made in an extension's folder, and gave way at an update.`,
      hint: 'Take what you need, and then delete the folder.',
    }));
    return [
      ...(await mapLimit(entries, (entry) => checkEntry(entry, entries, settings))).flat(),
      ...checkTogether(active, 'error', settings),
      ...(await checkSettings(entries, settings)),
      ...(await checkSandboxes(
        entries.filter(({ verdict }) => !verdict),
        settings.workspaceRoot,
      )),
      ...strays,
      ...aside,
    ];
  } catch (thrown) {
    return [fromError('error', asError(thrown, settings.home))];
  }
}

async function checkEntry(entry: Entry, all: readonly Entry[], settings: Settings): Promise<Finding[]> {
  const { id, folder, source, descriptor, verdict, install } = entry;
  const findings = descriptor ? await checkOne(descriptor, warningsOf(entry, settings), settings) : [];
  if (verdict?.error && !findings.some(({ message }) => message === verdict.reason)) {
    const isStray = verdict.error.code === 'MANIFEST_NOT_FOUND' && !entry.choice?.grant;
    findings.push({
      ...fromError(isStray ? 'warning' : 'error', verdict.error),
      ...(id !== folder && { id }),
    });
  }
  const inUse = entry.isWanted ? undefined : all.find((other) => other.isWanted && sameId(other.id, id));
  if (inUse) {
    const message = `The ${source} copy in ${folder} is not used: the ${inUse.source} copy in ${inUse.folder} is.`;
    findings.push({ level: 'note', id, message, hint: 'To choose, enable or disable a copy by its folder.' });
  }
  if (descriptor && install && (await isDamaged(settings.home, install, descriptor))) {
    const message = `The files in ${folder} have changed since they were installed.`;
    findings.push({ level: 'warning', id, message, hint: 'Update the extension to get its own files back.' });
  }
  return findings;
}

async function checkOne(extension: ExtensionDescriptor, warnings: readonly string[], settings: Settings) {
  const warning = (message: string): Finding => ({
    level: 'warning',
    id: extension.id,
    message,
    hint: REVIEW,
  });
  const mismatches = settings.mismatches(extension);
  const findings = [
    ...mismatches.map((mismatch) =>
      fromError(permissionsOf(extension).required ? 'error' : 'warning', mismatch),
    ),
    ...warnings.filter((text) => !mismatches.some(({ message }) => message === text)).map(warning),
  ];
  try {
    await validateExtension(extension, settings);
    const doubts = [...(await lint(extension, settings)), ...(await unmetDependencies(extension))];
    return [...findings, ...doubts.map(warning)];
  } catch (thrown) {
    return [...findings, fromError('error', asError(thrown, extension.folder))];
  }
}

function checkTogether(
  extensions: readonly ExtensionDescriptor[],
  unmet: Finding['level'],
  settings: Settings,
) {
  const shared = (level: Finding['level'], hint: string, keysOf: (it: ExtensionDescriptor) => string[]) =>
    groupsOf(extensions, keysOf).map(([what, ids]): Finding => ({
      level,
      message: `${ids.map(quote).join(', ')} share ${what}.`,
      hint,
    }));
  return [
    ...settings.conflicts(extensions).map((conflict) => fromError('error', conflict)),
    ...[...resolveDependencies(extensions).problems.values()].map((problem) => fromError(unmet, problem)),
    ...shared('note', 'If their order matters, give them different priorities.', (extension) =>
      prioritized(extension).map(({ name, priority }) => `the priority ${priority} at ${quote(name)}`),
    ),
    ...shared(
      'warning',
      'Rename one, or the application has to choose.',
      ({ assets = [], providers = [] }) => [
        ...assets
          .filter(({ kind, path }) => basename(path) !== kind)
          .map(({ kind, path }) => `the name ${quote(basename(path))} among ${kind}`),
        ...providers.map(({ kind, name }) => `the ${kind} provider ${quote(name)}`),
      ],
    ),
  ];
}

/** Only a sidecar's manifest can state a priority: a plugin's hooks have none. */
function prioritized(extension: ExtensionDescriptor) {
  return (extension.units ?? [extension]).flatMap((unit) => (unit.inProcess ? [] : unit.subscriptions));
}

async function checkSettings(entries: readonly Entry[], settings: Settings): Promise<Finding[]> {
  const { policy, home, workspaceRoot } = settings;
  const ids = new Set(entries.map(({ id }) => id.toLowerCase()));
  const named = {
    'policy.allow': policy.allow,
    'policy.deny': policy.deny,
    config: (await settings.configs()).keys(),
  };
  const findings = Object.entries(named).flatMap(([option, names = []]) =>
    [...names]
      .filter((name) => !ids.has(name.toLowerCase()))
      .map((name): Finding => {
        const slip = nearest(name, ids);
        return {
          level: slip === undefined ? 'note' : 'warning',
          message: `${option} names ${quote(name)}, which the catalog does not have.`,
          hint:
            slip === undefined ? 'Nothing is wrong if it is not installed here.' : `Did you mean "${slip}"?`,
        };
      }),
  );
  for (const root of settings.roots.bundled.filter((folder) => !existsSync(folder))) {
    const message = `The bundled folder ${root} does not exist.`;
    findings.push({
      level: 'warning',
      message,
      hint: 'Check folders.bundled. It starts at the current folder.',
    });
  }
  for (const [kind, owner] of Object.entries(policy.slots ?? {})) {
    if (
      !owner ||
      entries.some((it) => it.isWanted && sameId(it.id, owner) && kindOf(it) === kind.toLowerCase())
    )
      continue;
    const message = `policy.slots gives the kind ${quote(kind)} to ${quote(owner)}, which is no enabled extension of that kind.`;
    findings.push({ level: 'warning', message, hint: 'Enable it, or name another. Until then none runs.' });
  }
  if (
    isWithin(home, workspaceRoot) &&
    !isWithin(homedir(), workspaceRoot) &&
    existsSync(join(workspaceRoot, '.git'))
  ) {
    const message = `The home ${home} lies inside the repository, which could so enable its own extensions.`;
    findings.push({ level: 'warning', message, hint: 'Keep the home outside every repository.' });
  }
  return findings;
}

/** The keys that several extensions have, each with their ids. */
function groupsOf(extensions: readonly ExtensionDescriptor[], keysOf: (it: ExtensionDescriptor) => string[]) {
  const uses = extensions.flatMap((it) => [...new Set(keysOf(it))].map((key) => ({ key, id: it.id })));
  const shared = [...groupBy(uses, ({ key }) => key)].filter(([, group]) => group.length > 1);
  return shared.map(([key, group]) => [key, group.map(({ id }) => id)] as const);
}

function fromError(level: Finding['level'], { extension, message, hint }: PillionError): Finding {
  return { level, ...(extension !== undefined && { id: extension }), message, hint };
}
