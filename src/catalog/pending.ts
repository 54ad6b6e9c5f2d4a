import { PillionError } from '../base/errors.js';
import { jsonCopy } from '../base/json.js';
import { plainText } from '../base/plain-text.js';
import type { CatalogRecord, Pending, Preview } from './api.js';
import { consentRequired, grantFor, growthOf, permissionsOf } from './consent.js';
import type { ExtensionDescriptor } from '../ports/descriptor.js';
import type { Ledger, LedgerContent } from './ledger.js';
import { quote } from '../manifest/manifest-error.js';
import { kindOf, type Entry } from './pipeline.js';
import { runSettingsOf, type RunSettings } from '../ports/run-settings.js';
import { checkRunSettings } from './run-settings.js';
import { sameId, type Settings } from './settings.js';

/** What the verbs of one catalog share. */
export interface CatalogContext {
  readonly settings: Settings;
  readonly ledger: Ledger;
  entries(): Promise<Entry[]>;
  recordOf(key: string): Promise<CatalogRecord>;
}

type PreviewFields = Omit<
  Preview,
  keyof ReturnType<typeof permissionsOf> | 'id' | 'version' | 'description' | 'dialect' | 'checksum'
>;

export function previewOf(extension: ExtensionDescriptor, fields: PreviewFields): Preview {
  const { id, version, description, dialect } = extension;
  const checksum = fields.origin?.checksum;
  const warnings = fields.warnings.map(plainText);
  return jsonCopy({
    id,
    version,
    description,
    dialect,
    checksum,
    ...permissionsOf(extension),
    ...fields,
    warnings,
  });
}

/** Says whom an extension will compete with, for its kind or for a slot. */
export function rivalWarnings(extension: ExtensionDescriptor, entries: readonly Entry[], settings: Settings) {
  const { id, kind } = extension;
  const others = entries.filter((entry) => entry.isWanted && !sameId(entry.id, id));
  const conflicts = settings.conflicts([...others.flatMap(({ descriptor }) => descriptor ?? []), extension]);
  return [
    ...(kind === undefined ? [] : others.filter((other) => kindOf(other) === kind)).map(
      (rival) => `"${rival.id}" is of the kind ${quote(kind ?? '')} too, and only one of them will run.`,
    ),
    ...conflicts
      .filter((conflict) => conflict.extension === id)
      .map(({ message }) => `${message} A host does not start while both are enabled.`),
  ];
}

/** Writes a consent. Where the preview said that none was needed, that must still hold: nobody was asked. */
export function recordConsent(
  draft: LedgerContent,
  key: string,
  extension: ExtensionDescriptor,
  { wasAsked, enabled }: { readonly wasAsked: boolean; readonly enabled: boolean },
): void {
  const before = draft.choices[key];
  if (!wasAsked) {
    const growth = before?.grant ? growthOf(extension, before) : ['The earlier consent was withdrawn.'];
    if (growth.length > 0) throw consentRequired(extension.id, growth);
  }
  const grant = grantFor(extension);
  const since = before?.enabled && before.grant?.kind === grant.kind ? before.since : grant.at;
  draft.choices[key] = { id: extension.id, enabled, since, grant };
}

/** `cleanUp` runs once, after the commit or in its place. */
export function createPending(
  preview: Preview,
  commit: (settings: RunSettings) => Promise<CatalogRecord>,
  cleanUp: () => Promise<void> = async () => {},
): Pending {
  let committing: Promise<CatalogRecord> | undefined;
  let discarding: Promise<void> | undefined;
  const discard = () =>
    (discarding ??= committing
      ? committing.then(
          () => {},
          () => {},
        )
      : cleanUp());
  return {
    preview,
    async commit(settings = {}) {
      checkRunSettings(settings, 'commit');
      if (committing || !discarding) return (committing ??= commit(runSettingsOf(settings)).finally(cleanUp));
      throw new PillionError('INVALID_OPTIONS', {
        extension: preview.id,
        message: `The ${preview.action} of "${preview.id}" was discarded, and cannot be committed.`,
        hint: 'Prepare it again.',
      });
    },
    discard,
    [Symbol.asyncDispose]: discard,
  };
}
