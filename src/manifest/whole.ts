import { basename, dirname } from 'node:path';
import { PillionError } from '../base/errors.js';
import type { ExtensionDescriptor, RuntimeDescriptor } from '../ports/descriptor.js';
import type { Unit } from '../ports/format.js';
import { quoteWhole } from './manifest-error.js';

type Identity = Pick<ExtensionDescriptor, 'id' | 'dialect' | 'folder' | 'manifestPath'> &
  Partial<ExtensionDescriptor>;

/** The units of a path as one extension, which asks for all that any of them does. It is agreed to, and never run. */
export function wholeOf(identity: Identity, given: readonly Unit[]): ExtensionDescriptor {
  const { id, title, version, description, dialect, folder, manifestPath, minHostVersion, isFile } = identity;
  const units = given.filter((unit): unit is ExtensionDescriptor => !(unit instanceof PillionError));
  const all = <T>(listOf: (unit: ExtensionDescriptor) => readonly T[] | undefined) => [
    ...new Set(units.flatMap((unit) => listOf(unit) ?? [])),
  ];
  // A folder's own process is agreed to in one form, whether or not other units stand beside it.
  const own = isFile ? undefined : units.find((unit) => unit.id === id && unit.runtime);
  return {
    ...{ id, title, version, description, dialect, folder, manifestPath, minHostVersion, isFile, units },
    ...(own && { runtime: own.runtime, files: own.files }),
    inProcess: true,
    stopFirst: false,
    required: units.some(({ required }) => required),
    subscribesAtStart: units.some(({ subscribesAtStart }) => subscribesAtStart),
    commands: all((unit) =>
      [...(unit === own ? [] : linesOf(unit.runtime)), ...(unit.commands ?? [])].map(
        (line) => `${unit.id}: ${line}`,
      ),
    ),
    sources: all((unit) => unit.sources),
    ...(units.some(({ skipped }) => skipped) && { skipped: all((unit) => unit.skipped) }),
    ...(units.some(({ broken }) => broken) && { broken: all((unit) => unit.broken) }),
    ...(units.some((unit) => unit.providedPackages) && {
      providedPackages: all((unit) => unit.providedPackages),
    }),
    subscriptions: all((unit) => unit.subscriptions),
    slots: all((unit) => unit.slots),
    capabilities: all((unit) => unit.capabilities),
    implicitCapabilities: all((unit) => unit.implicitCapabilities),
    contributes: all((unit) => unit.contributes),
    provides: all((unit) => unit.provides),
    requires: all((unit) => unit.requires),
    assets: all((unit) => unit.assets),
    warnings: [
      ...all((unit) => unit.warnings),
      ...given.filter((unit) => unit instanceof PillionError).map(({ message }) => message),
    ],
  };
}

/** `.mcp.json` is `mcp.json`, and `.cursor/mcp.json` is `cursor-mcp.json`. */
export function idOfFile(path: string): string {
  const parent = basename(dirname(path));
  const names = parent.startsWith('.') ? [parent, basename(path)] : [basename(path)];
  const id = names.map((name) => name.replace(/^[\W_]+/, '')).join('-');
  return id.replace(/[^\w.-]/g, '-').slice(0, 64) || 'config';
}

/** Two different commands never read the same. */
export function commandLine({ command, args }: { command?: string; args: readonly string[] }): string {
  if (command === undefined) return '';
  return [command, ...args]
    .map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : quoteWhole(word)))
    .join(' ');
}

function linesOf(runtime: RuntimeDescriptor | undefined): string[] {
  if (!runtime) return [];
  return [
    commandLine(runtime),
    ...Object.entries(runtime.env).map(
      ([name, value]) => `(sets) ${quoteWhole(name)} to ${quoteWhole(value)}`,
    ),
    ...runtime.inheritEnv.map((name) => `(reads) ${quoteWhole(name)}`),
  ];
}
