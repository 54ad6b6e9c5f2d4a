import { isAbsolute, relative, sep } from 'node:path';
import { standardHooks } from '../../src/contract/standard-hooks.js';
import { standardKinds } from '../../src/contract/standard-kinds.js';
import type { ListedEntry } from '../../src/generations/member.js';
import type { Introspection } from '../../src/host/introspection.js';
import { definedFields } from '../../src/base/collections.js';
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
  const { entries, options, workspaceRoot } = inner.setup();
  const data = Object.fromEntries(Object.entries(options).filter(([name]) => !LEFT_OUT.has(name)));
  const own = (name: string, given: object | undefined, standard = {}) => {
    const names = Object.keys(given ?? {}).filter((it) => !Object.hasOwn(standard, it));
    return names.length > 0 && name;
  };
  const root = portable(workspaceRoot);
  return {
    extensions: entries.map((entry) => sanitizer.value(asWritten(entry)) as object),
    options: {
      ...(sanitizer.value(data) as object),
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

function asWritten({ path, inline, selected: _, source: __, ...rest }: ListedEntry): object {
  return inline ? rest : { path: portable(path), ...rest };
}

/** From the current folder if it lies there, so that it holds on another machine. */
function portable(path: string): string {
  const within = relative('.', path);
  return within.split(sep)[0] === '..' || isAbsolute(within) ? path : `./${within.replaceAll(sep, '/')}`;
}
