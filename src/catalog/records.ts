import { byCodeUnit } from '../base/collections.js';
import { jsonCopy } from '../base/json.js';
import { plainText } from '../base/plain-text.js';
import type { CatalogRecord, Copy, Discovery, Origin, Trust } from './api.js';
import { codeChanges } from './code/consent.js';
import { declaredContributions, growthOf, permissionsOf } from './consent.js';
import type { ExtensionDescriptor } from '../ports/descriptor.js';
import type { HostedExtension, HostStatus } from '../ports/host-link.js';
import type { Entry } from './pipeline.js';
import { sameId, type Settings } from './settings.js';

type Outcome = Pick<CatalogRecord, 'stage' | 'state' | 'reason' | 'error' | 'pid'>;

export function toDiscovery(entries: readonly Entry[], settings: Settings, host?: HostStatus): Discovery {
  const sorted = entries.toSorted((a, b) => byCodeUnit(a.id.toLowerCase(), b.id.toLowerCase()));
  const records = sorted.map((entry) => toRecord(entry, settings, host));
  const active = sorted.flatMap(({ descriptor, verdict }, index) =>
    descriptor && !verdict && records[index]?.state !== 'overridden' ? [descriptor] : [],
  );
  return {
    records,
    overrides: sorted.flatMap((loser) =>
      loser.overriddenBy ? [{ id: loser.id, winner: copyOf(loser.overriddenBy), loser: copyOf(loser) }] : [],
    ),
    assets: active.flatMap(({ id, assets = [] }) => assets.map((asset) => ({ extension: id, ...asset }))),
    providers: active.flatMap(({ id, folder, providers = [] }) =>
      providers.map((provider) => ({ extension: id, folder, ...provider })),
    ),
  };
}

export function toRecord(entry: Entry, settings: Settings, host?: HostStatus): CatalogRecord {
  const { id, folder, source, descriptor, install, runSettings = {} } = entry;
  const outcome = host ? outcomeIn(host, entry) : staticOutcome(entry);
  return jsonCopy({
    id: plainText(id),
    folder,
    source,
    version: descriptor?.version,
    description: descriptor?.description,
    dialect: descriptor?.dialect,
    ...outcome,
    reason: plainText(outcome.reason),
    warnings: warningsOf(entry, settings),
    origin: install?.origin ?? entry.imported?.origin,
    trust: trustOf(entry),
    permissions: descriptor && permissionsOf(descriptor),
    runSettings: Object.keys(runSettings).length > 0 ? runSettings : undefined,
    configSchema: descriptor?.configSchema?.schema,
    uiHints: descriptor?.uiHints,
    contributions: descriptor?.contributes && declaredContributions(descriptor),
  });
}

export function copyOf({ source, folder, descriptor }: Entry): Copy {
  return jsonCopy({ source, folder, version: descriptor?.version });
}

export function warningsOf({ source, install, imported, descriptor }: Entry, settings: Settings): string[] {
  if (!descriptor) return [];
  const isUntracked = source === 'user' && !install && !imported;
  return [
    ...(isUntracked ? ['It was not installed, so nothing records where it came from.'] : []),
    ...(imported?.warnings ?? install?.undone ?? []).map(plainText),
    ...warningsFor(descriptor, install?.origin, settings),
  ];
}

export function warningsFor(extension: ExtensionDescriptor, origin: Origin | undefined, settings: Settings) {
  const warnings = [
    ...(extension.warnings ?? []),
    ...settings.mismatches(extension).map(({ message }) => message),
  ];
  if (origin && /^(?:http|git):\/\//i.test(origin.source))
    warnings.push('It comes over a connection that is neither encrypted nor authenticated.');
  if (extension.minHostVersion !== undefined && settings.hostVersion === undefined)
    warnings.push(
      `It needs version ${extension.minHostVersion} of the host, whose version is not known here.`,
    );
  return warnings.map(plainText);
}

function trustOf({ source, choice, descriptor, isOnByDefault, code, agreedCode }: Entry): Trust | undefined {
  const growth = [...(descriptor ? growthOf(descriptor, choice) : []), ...codeChanges(code, agreedCode)];
  if (choice?.grant) return { by: 'person', at: choice.grant.at, growth };
  return isOnByDefault ? { by: source === 'bundled' ? 'host' : 'import', growth } : undefined;
}

function staticOutcome({ verdict }: Entry): Outcome {
  if (verdict) return { ...verdict, error: verdict.error?.toJSON() };
  return { stage: 'validate', state: 'enabled', reason: 'It is enabled, and has passed every check.' };
}

/** The last two stages: what the host made of it. */
function outcomeIn(host: HostStatus, entry: Entry): Outcome {
  const outcome = staticOutcome(entry);
  const namesake = host.extensions.get(entry.id.toLowerCase());
  const parts = entry.descriptor?.units ? [...host.extensions.values()] : [namesake];
  const own = parts.filter((it) => it?.folder === entry.folder);
  const hosted =
    own.find((it) => it?.state === 'stopped') ?? own.find((it) => it?.state === 'starting') ?? own[0];
  if (hosted?.isNamed) return hostedOutcome(hosted);
  if (entry.verdict) {
    if (hosted?.state !== 'running') return outcome;
    const reason = `${outcome.reason} The host still runs it as it was at its last reload.`;
    return { ...outcome, reason, pid: hosted.pid };
  }
  if (namesake?.isNamed) {
    const reason = `The host names its own "${namesake.id}", in ${namesake.folder}.`;
    return { stage: 'start', state: 'overridden', reason };
  }
  if (hosted) return hostedOutcome(hosted);

  const rollback = host.rollback?.folders.has(entry.folder) ? host.rollback : undefined;
  const error = rollback?.failed.find(({ id }) => sameId(id, entry.id))?.error;
  const meanwhile =
    namesake?.state === 'running' ? ` The host still runs the copy in ${namesake.folder}.` : '';
  if (error) return { stage: 'start', state: 'failed', reason: error.message + meanwhile, error };
  const [cause] = rollback?.failed ?? [];
  const reason = cause
    ? `The reload that would have started it was rolled back: ${cause.error.message}`
    : "It starts at the host's next start or reload.";
  return { stage: 'start', state: 'enabled', reason: reason + meanwhile };
}

function hostedOutcome({ state, pid, error }: HostedExtension): Outcome {
  switch (state) {
    case 'running':
      return { stage: 'finalize', state, reason: 'The host runs it.', pid };
    case 'nothing-to-run':
      return {
        stage: 'finalize',
        state: 'enabled',
        reason: 'The host has it, and it has no process to run.',
      };
    case 'starting':
      return {
        stage: 'start',
        state,
        reason: 'The host is waiting for its process to be ready.',
        pid,
        error,
      };
    case 'stopped':
      return { stage: 'start', state: 'failed', reason: error?.message ?? 'Its process has stopped.', error };
  }
}
