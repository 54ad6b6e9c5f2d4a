// How the user has said that each extension is to be run. Neither a manifest nor a workspace has a say in this.
import { checkOptions, options } from '../base/options.js';
import { mergeRunSettings, runSettingsFields, type RunSettings } from '../ports/run-settings.js';
import type { LedgerContent } from './ledger.js';
import { sameId } from './settings.js';

type Copy = { readonly key: string; readonly id: string };

export const runSettingsSchema = options(runSettingsFields);

/** Throws `INVALID_OPTIONS`. */
export function checkRunSettings(given: unknown, caller: string): void {
  checkOptions(runSettingsSchema, given, caller);
}

/**
 * The user's settings for one copy, over the catalog's. Another copy of its id passes on its sandbox and its limits,
 * and nothing that it was granted: a repository neither escapes the one nor gains the other by taking a name.
 */
export function runSettingsFor({ key, id }: Copy, ledger: LedgerContent, general: RunSettings): RunSettings {
  const stored = ledger.runSettings ?? {};
  const namesakes = Object.entries(stored).filter(([other, it]) => other !== key && sameId(it.id, id));
  const layers = [...namesakes.map(([, it]) => restraintsOf(it.settings)), stored[key]?.settings ?? {}];
  return layers.reduce(mergeRunSettings, general);
}

/** Keeps those that are not given. `null` forgets all. */
export function recordRunSettings(draft: LedgerContent, { key, id }: Copy, given: RunSettings | null = {}) {
  const { [key]: before, ...all } = draft.runSettings ?? {};
  const settings = given ? mergeRunSettings(before?.settings ?? {}, given) : {};
  if (Object.keys(settings).length > 0) all[key] = { id, settings };
  draft.runSettings = Object.keys(all).length > 0 ? all : undefined;
}

function restraintsOf({ sandbox, limits = {} }: RunSettings): RunSettings {
  const set = Object.entries(limits).filter(([, value]) => value !== false);
  return { ...(sandbox && { sandbox: true }), ...(set.length > 0 && { limits: Object.fromEntries(set) }) };
}
