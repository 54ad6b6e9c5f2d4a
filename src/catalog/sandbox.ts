// What the catalog knows of sandboxes: what a manifest asks for in one, and who runs in one.
import { quoteWhole } from '../manifest/manifest-error.js';
import type { PillionError } from '../base/errors.js';
import { isRunnable, type ExtensionDescriptor } from '../ports/descriptor.js';
import { resolveRunSettings } from '../ports/run-settings.js';
import { sandboxOf, type Grants } from '../ports/sandbox.js';
import type { Finding } from './api.js';
import type { Entry } from './pipeline.js';

const unitsOf = (extension: ExtensionDescriptor) => extension.units ?? [extension];

/** All that its units ask for, as they write it. */
export function askedOf(extension: ExtensionDescriptor): Grants | undefined {
  const asked = unitsOf(extension).flatMap(({ sandbox }) => sandbox ?? []);
  const all = (list: 'read' | 'write') => [...new Set(asked.flatMap((it) => it[list] ?? []))];
  const grants = { read: all('read'), write: all('write'), network: asked.some(({ network }) => network) };
  return phrasesOf(grants).length > 0 ? grants : undefined;
}

/** Safe to print. */
export function phrasesOf({ read = [], write = [], network }: Partial<Grants>): string[] {
  return [
    ...read.map((path) => `read ${quoteWhole(path)}`),
    ...write.map((path) => `write ${quoteWhole(path)}`),
    ...(network ? ['use the network'] : []),
  ];
}

/** For a consent, by unit: what each asks for, and what it holds itself to. */
export function sandboxTermsOf(extension: ExtensionDescriptor) {
  const terms = unitsOf(extension).flatMap(({ id, sandbox }) => {
    if (!sandbox) return [];
    const { isEnabled, denyRead: read, denyWrite: write } = sandbox;
    const keeps = [
      ...(isEnabled ? ['run in a sandbox'] : []),
      ...phrasesOf({ read, write }).map((it) => `not ${it}`),
    ];
    return [[id, { asks: phrasesOf(sandbox), keeps }] as const];
  });
  return terms.length > 0 ? Object.fromEntries(terms) : undefined;
}

export function sandboxGrowth(
  extension: ExtensionDescriptor,
  agreed: ReturnType<typeof sandboxTermsOf>,
): string[] {
  const [before, now] = [agreed, sandboxTermsOf(extension)].map((it) => new Map(Object.entries(it ?? {})));
  const beyond = (these: readonly string[] = [], those: readonly string[] = []) =>
    these.filter((it) => !those.includes(it));
  return unitsOf(extension).flatMap(({ id }) => {
    const [was, is] = [before!.get(id), now!.get(id)];
    const who = id === extension.id ? 'it' : `"${id}"`;
    return [
      ...beyond(is?.asks, was?.asks).map((it) => `In a sandbox, ${who} now asks to ${it}.`),
      ...beyond(was?.keeps, is?.keeps).map((it) => `Its manifest no longer has ${who} ${it}.`),
    ];
  });
}

/** Whether what its manifest asks for in a sandbox is granted. A consent that does not cover it lets nothing start. */
export const isAgreed = ({ choice, source }: Partial<Entry>) => !!choice?.grant || source === 'bundled';

/** Who is confined and, if any is, who is not and whether this machine can do it. */
export async function checkSandboxes(
  entries: readonly Partial<Entry>[],
  workspaceRoot: string,
): Promise<Finding[]> {
  const units = entries.flatMap((entry) => {
    const { sandbox: given } = resolveRunSettings(entry.runSettings ?? {});
    const context = { isAgreed: isAgreed(entry), workspaceRoot };
    const runnable = entry.descriptor ? unitsOf(entry.descriptor).filter(isRunnable) : [];
    return runnable.map(({ id, sandbox }) => ({ id, grants: sandboxOf(given, sandbox, context) }));
  });
  const confined = units.find(({ grants }) => grants);
  if (!confined) return [];
  const [{ trySandbox }, { createProcessLauncher }] = await Promise.all([
    import('../actors/process/sandbox/bubblewrap.js'),
    import('../actors/process/launcher.js'),
  ]);
  const faults = await trySandbox(confined.id, createProcessLauncher()).then(
    () => [],
    ({ message, hint }: PillionError): Finding[] => [{ level: 'error', id: confined.id, message, hint }],
  );
  const notes = units.map(({ id, grants }): Finding => {
    const more = grants && phrasesOf(grants).join(', ');
    return grants
      ? {
          level: 'note',
          id,
          message: `It is confined${more && `, and may also ${more}`}.`,
          hint: 'To change that, configure its sandbox.',
        }
      : {
          level: 'note',
          id,
          message: "It is not confined, unless the host's own settings do that.",
          hint: 'To confine it, configure it with a sandbox.',
        };
  });
  return [...faults, ...notes];
}
