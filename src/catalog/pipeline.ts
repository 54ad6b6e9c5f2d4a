import { PillionError } from '../base/errors.js';
import { Semaphore } from '../base/semaphore.js';
import { hasCode } from '../storage/storage-error.js';
import { sources, type RecordState, type Stage } from './api.js';
import { findCandidates, type Found } from './candidates.js';
import { codeChanges, codeKeyOf, presumedCode, readCode, recordCode, type Code } from './code/consent.js';
import { checkConfig } from '../manifest/config-check.js';
import { consentRequired, growthOf } from './consent.js';
import type { ExtensionDescriptor } from '../ports/descriptor.js';
import type { AgreedCode, Choice, Ledger, LedgerContent } from './ledger.js';
import { quote } from '../manifest/manifest-error.js';
import { asError, readManifest } from '../manifest/read-manifest.js';
import { idOfFile } from '../manifest/whole.js';
import type { RunSettings } from '../ports/run-settings.js';
import { runSettingsFor } from './run-settings.js';
import { sameId, type Settings } from './settings.js';
import { denial, validateExtension } from './validate.js';

/** Where and why a candidate stopped. */
export interface Verdict {
  readonly stage: Stage;
  readonly state: RecordState;
  readonly reason: string;
  readonly error?: PillionError;
}

/** A candidate on its way through the stages. */
export interface Entry extends Found {
  readonly id: string;
  readonly descriptor?: ExtensionDescriptor;
  readonly choice?: Choice;
  readonly config?: unknown;
  /** The user's, over the catalog's. */
  readonly runSettings?: RunSettings;
  /** Where a repository has a say in its code: what was agreed to, and once it is judged, what is there. */
  agreedCode?: AgreedCode;
  code?: Code;
  /** It is meant to run. With a verdict it cannot, which a host must not take for a removal. */
  isWanted: boolean;
  /** Absent when nothing stands in its way. */
  verdict?: Verdict;
  overriddenBy?: Entry;
}

const FOLDERS_AT_ONCE = 32;

/**
 * Takes every candidate from preflight to validation. The highest precedence comes first.
 *
 * @param knownIds By folder: the ids of what a host runs, for when a manifest no longer says.
 */
export async function runPipeline(
  settings: Settings,
  ledger: LedgerContent,
  knownIds: ReadonlyMap<string, string> = new Map(),
): Promise<Entry[]> {
  const [found, configs] = await Promise.all([
    findCandidates(settings, ledger, [...knownIds.keys()]),
    settings.configs(),
  ]);
  found.sort((a, b) => sources.indexOf(b.source) - sources.indexOf(a.source));
  const read = await mapLimit(found, async (candidate) => {
    const entry = await discover(candidate, ledger.choices[candidate.key], knownIds, settings);
    const agreedCode = ledger.code?.[codeKeyOf(entry, entry.id)];
    const runSettings = runSettingsFor(entry, ledger, settings.runSettings);
    return { ...entry, agreedCode, runSettings, config: configs.get(entry.id.toLowerCase()) };
  });
  // A workspace has such files for other purposes too.
  const entries = read.filter(
    ({ isFile, source, choice, verdict }) =>
      !isFile || source !== 'workspace' || choice || verdict?.error?.code !== 'MANIFEST_NOT_FOUND',
  );

  const wanted = () => entries.filter(({ isWanted }) => isWanted);
  for (const entry of entries) applyLists(entry, settings);
  applyPrecedence(wanted());
  applySlots(wanted(), settings);
  await mapLimit(wanted(), async (entry) => {
    if (entry.descriptor) entry.verdict ??= await judge(entry, entry.descriptor, settings);
  });
  return entries;
}

/** Whether a wanted candidate may run as `descriptor` says: its consent, its files and its config. Notes its code. */
export async function judge(
  entry: Entry,
  descriptor: ExtensionDescriptor,
  settings: Settings,
): Promise<Verdict | undefined> {
  const { id, install, choice, config } = entry;
  if (install && descriptor.id !== install.id) return failed('validate', renamed(id, descriptor.id));
  const needsConsent = (growth: string[]): Verdict => ({
    ...failed('policy', consentRequired(id, growth)),
    state: 'needs-consent',
  });
  const growth = growthOf(descriptor, choice);
  if (growth.length > 0) return needsConsent(growth);
  const denied = denial(descriptor.id, settings);
  if (denied) return { ...failed('policy', denied), state: 'denied' };
  try {
    await validateExtension(descriptor, settings);
    const changes = await compareCode(entry, descriptor, settings);
    if (changes.length > 0) return needsConsent(changes);
    await checkConfig(descriptor, config);
    return undefined;
  } catch (thrown) {
    return failed('validate', asError(thrown, descriptor.folder));
  }
}

/** Reads its code into the entry, and says how that differs from what was agreed to. */
export async function compareCode(entry: Entry, descriptor: ExtensionDescriptor, settings: Settings) {
  const code = await readCode(entry, descriptor, settings);
  entry.code = code;
  if (code) entry.agreedCode ??= await presumedCode(code, entry.choice?.grant, settings.home);
  return codeChanges(code, entry.agreedCode);
}

/** From now on, the consents that name no code hold for this code alone. A home that cannot be written stays as it is. */
export async function recordPresumedCode(entries: readonly Entry[], content: LedgerContent, ledger: Ledger) {
  const unrecorded = entries.flatMap(({ code, verdict }) =>
    code && !verdict && !content.code?.[code.key] ? [code] : [],
  );
  if (unrecorded.length === 0) return;
  await ledger
    .update((draft) =>
      unrecorded.forEach((code) => recordCode(draft, draft.code?.[code.key] ? undefined : code)),
    )
    .catch((thrown: PillionError) => {
      if (!hasCode(thrown.cause, 'EROFS', 'EACCES', 'EPERM')) throw thrown;
    });
}

async function discover(
  found: Found,
  choice: Choice | undefined,
  knownIds: ReadonlyMap<string, string>,
  { dialects, workspaceRoot }: Settings,
): Promise<Entry> {
  const { folder, listedId, isOnByDefault = false } = found;
  const isWanted = choice ? choice.enabled && (isOnByDefault || !!choice.grant) : isOnByDefault;
  // An enabled folder goes by the id that was agreed to, so that it cannot hide another by taking its name.
  const agreedId = found.install?.id ?? (isWanted && choice?.grant ? choice.id : undefined);
  const unread = (stage: Stage, error: PillionError): Entry => {
    const id =
      agreedId ??
      (found.isFile ? idOfFile(folder) : undefined) ??
      knownIds.get(folder) ??
      error.extension ??
      choice?.id ??
      listedId ??
      folder;
    return { ...found, id, choice, isWanted, verdict: failed(stage, error) };
  };
  if (found.error) return unread('preflight', found.error);
  try {
    const { descriptor } = await readManifest(folder, dialects, { workspaceRoot });
    return { ...found, id: agreedId ?? descriptor.id, descriptor, choice, isWanted };
  } catch (thrown) {
    return unread('discover', asError(thrown, folder));
  }
}

function applyLists(entry: Entry, settings: Settings): void {
  const denied = entry.id === entry.folder ? undefined : denial(entry.id, settings);
  if (denied) return leaveOut(entry, 'denied', denied.message);
  if (entry.isWanted || entry.verdict) return;
  if (entry.choice) return leaveOut(entry, 'disabled', 'It was disabled.');
  const reasons: Partial<Record<Entry['source'], string>> = {
    workspace: 'It comes with the workspace, and runs only once you enable it.',
    imported: 'The application that installed it has it disabled.',
  };
  leaveOut(entry, 'disabled', reasons[entry.source] ?? 'It has not been enabled.');
}

/** Only enabled copies compete: one that merely lies in a repository hides nothing. */
function applyPrecedence(wanted: readonly Entry[]): void {
  const winners = new Map<string, Entry>();
  for (const entry of wanted) {
    const winner = winners.get(entry.id.toLowerCase());
    if (!winner) winners.set(entry.id.toLowerCase(), entry);
    else leaveOut(entry, 'overridden', `The ${winner.source} copy in ${winner.folder} takes precedence.`);
    entry.overriddenBy = winner;
  }
}

/** Unless the policy names an owner, a kind stays with the first that a person enabled, and else with a default. */
function applySlots(wanted: readonly Entry[], { policy }: Settings): void {
  const owners = new Map(
    Object.entries(policy.slots ?? {}).map(([kind, owner]) => [kind.toLowerCase(), owner]),
  );
  const since = ({ choice }: Entry) => (choice?.grant ? Date.parse(choice.since) : Number.MAX_SAFE_INTEGER);
  for (const entry of wanted.filter(kindOf).sort((a, b) => since(a) - since(b))) {
    const kind = kindOf(entry) as string;
    const owner = owners.get(kind) ?? entry.id;
    owners.set(kind, owner);
    if (owner === false)
      leaveOut(entry, 'denied', `The policy lets no extension of the kind ${quote(kind)} run.`);
    else if (!sameId(owner, entry.id))
      leaveOut(entry, 'denied', `One extension of the kind ${quote(kind)} may run, and that is "${owner}".`);
  }
}

/** As it was agreed to: an edit alone neither takes a slot nor loses one. */
export function kindOf({ choice, descriptor }: Entry): string | undefined {
  return choice?.grant ? choice.grant.kind : descriptor?.kind;
}

function leaveOut(entry: Entry, state: RecordState, reason: string): void {
  entry.isWanted = false;
  entry.verdict = { stage: 'policy', state, reason };
}

function failed(stage: Stage, error: PillionError): Verdict {
  return { stage, state: 'failed', reason: error.message, error };
}

export function renamed(id: string, now: string): PillionError {
  return new PillionError('INSTALL_REFUSED', {
    extension: id,
    message: `"${id}" now calls itself "${now}".`,
    hint: `Uninstall "${id}", and install it under its new name.`,
  });
}

/** `Promise.all` over a map, with a bound on the files that are open at once. */
export function mapLimit<T, R>(items: readonly T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const queue = new Semaphore(FOLDERS_AT_ONCE);
  return Promise.all(items.map((item) => queue.run(() => work(item))));
}
