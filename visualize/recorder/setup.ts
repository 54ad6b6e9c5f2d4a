import { isAbsolute, relative, sep } from 'node:path';
import { standardHooks } from '../../src/contract/standard-hooks.js';
import { standardKinds } from '../../src/contract/standard-kinds.js';
import type { ListedEntry } from '../../src/generations/member.js';
import type { Introspection } from '../../src/host/introspection.js';
import { definedFields } from '../../src/base/collections.js';
import { isRecord } from '../../src/base/json.js';
import { createConcealer, hidden } from '../../src/base/known-secrets.js';
import { isSecretSetting } from '../../src/base/secret-names.js';
import { isSecretVariable } from '../../src/base/secret-variables.js';
import type { Setup } from '../records.js';
import type { Sanitizer } from './sanitizer.js';

/** What a test's host has of its own, or what is told apart from the options. */
const LEFT_OUT = new Set(
  'extensions catalog name home workspace workspaceRoot watch launcher clock audit inspect debug node hooks kinds tools providers services ui'.split(
    ' ',
  ),
);

/** What it takes to start a host like this one. */
export function setupOf(inner: Introspection, sanitizer: Sanitizer): Setup {
  const { entries, sensitiveIn, options, workspaceRoot } = inner.setup();
  const data = Object.fromEntries(Object.entries(options).filter(([name]) => !LEFT_OUT.has(name)));
  const own = (name: string, given: object | undefined, standard = {}) => {
    const names = Object.keys(given ?? {}).filter((it) => !Object.hasOwn(standard, it));
    return names.length > 0 && name;
  };
  // The recorder knows the secrets of sidecars only, and an extension that has failed early has none.
  const clean = (given: object, ...secrets: unknown[]) => {
    const copy = sanitizer.value(given);
    return withoutCredentials(copy, createConcealer(copy, secrets)) as object;
  };
  const root = portable(workspaceRoot);
  return {
    extensions: entries.map((entry) => {
      const sensitive = sensitiveIn(entry);
      const config = sensitive || entry.config === undefined ? entry.config : hidden;
      return clean(asWritten({ ...entry, config }), entry.env, entry.config, sensitive);
    }),
    options: {
      ...clean(data),
      ...(root !== './' && { workspaceRoot: root }),
    },
    tools: Object.entries(options.tools ?? {}).map(([name, { readOnly }]) =>
      definedFields({ name, readOnly }),
    ),
    code: [
      own('hooks', options.hooks, standardHooks),
      own('kinds', options.kinds, standardKinds),
      own('providers', options.providers),
      own('services', options.services),
      options.ui?.ask !== undefined && 'ui.ask',
      Object.hasOwn(options.contributions?.tools ?? {}, 'permit') && 'contributions.tools.permit',
    ].filter((name) => name !== false),
  };
}

/** Stricter than the redaction of text, since here a name is that of a setting, and its value is not needed to read. */
function withoutCredentials(
  value: unknown,
  conceal: (text: string) => string,
  name = '',
  holder = '',
): unknown {
  if (isRecord(value) && !isSecretSetting(name)) {
    const fields = Object.entries(value).map(([key, it]) => [
      key,
      withoutCredentials(it, conceal, key, name),
    ]);
    return Object.fromEntries(fields);
  }
  if (isRecord(value)) return hidden;
  if (Array.isArray(value)) return value.map((item) => withoutCredentials(item, conceal, name, holder));
  if (typeof value === 'number' && conceal(String(value)) === hidden) return hidden;
  if (typeof value !== 'string') return value;
  // What the host passes on from its own environment may be anything, and a test can take it from there too.
  const isWithheld =
    holder === 'headers' ||
    (holder === 'env' && (value === process.env[name] || isSecretVariable(name, value)));
  return isWithheld ? hidden : conceal(value);
}

function asWritten({ path, inline, selected: _, source: __, env, ...settings }: ListedEntry): object {
  // That one keeps `pillion serve` from serving itself.
  const { PILLION_SERVED: ___, ...variables } = env ?? {};
  const rest = definedFields({ ...settings, env: Object.keys(variables).length > 0 ? variables : undefined });
  return inline ? rest : { path: portable(path), ...rest };
}

/** From the current folder if it lies there, so that it holds on another machine. */
function portable(path: string): string {
  const within = relative('.', path);
  return within.split(sep)[0] === '..' || isAbsolute(within) ? path : `./${within.replaceAll(sep, '/')}`;
}
