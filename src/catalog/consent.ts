import { hash } from 'node:crypto';
import { PillionError } from '../base/errors.js';
import { plainText } from '../base/plain-text.js';
import type { DeclaredContribution, Permissions } from './api.js';
import { isRunnable, type Declared, type ExtensionDescriptor } from '../ports/descriptor.js';
import type { Choice, Grant } from './ledger.js';
import { quote } from '../manifest/manifest-error.js';
import { askedOf, sandboxGrowth, sandboxTermsOf } from './sandbox.js';
import { commandLine } from '../manifest/whole.js';

export function declaredContributions({ contributes = [] }: ExtensionDescriptor): DeclaredContribution[] {
  return contributes.flatMap(({ name: kind, ids, descriptors }) =>
    (ids === 'any' ? ['*'] : ids).map((id) => ({
      kind,
      id,
      ...(descriptors && { descriptor: descriptors[id] }),
    })),
  );
}

export function permissionsOf(extension: ExtensionDescriptor): Permissions {
  const {
    runtime,
    subscriptions,
    slots,
    capabilities,
    implicitCapabilities = [],
    kind,
    commands = [],
  } = extension;
  const names = (declared: readonly Declared[]) => declared.map(({ name }) => name);
  const contributes = [...new Set(declaredContributions(extension).map((it) => `${it.kind}/${it.id}`))];
  const units = extension.units ?? [extension];
  const sandbox = askedOf(extension);
  return {
    ...(runtime && { command: runtime.command, commandLine: commandLine(runtime) }),
    args: runtime?.args ?? [],
    ...(commands.length > 0 && { commands: commands.map(plainText) }),
    hooks: extension.subscribesAtStart ? ['*'] : names(subscriptions),
    slots: names(slots),
    capabilities: [
      ...new Set([...names(capabilities), ...(isRunnable(extension) ? implicitCapabilities : [])]),
    ],
    ...(contributes.length > 0 && { contributes }),
    environment: {
      inherits: runtime?.inheritEnv ?? [],
      ...(units.some((unit) => (unit.runtime ?? unit).inheritsNonSecret) && { inheritsNonSecret: true }),
      sets: runtime?.env ?? {},
    },
    ...(sandbox && { sandbox }),
    ...(kind !== undefined && { kind }),
    required: extension.required || slots.length > 0 || subscriptions.some(({ required }) => required),
  };
}

export function grantFor(extension: ExtensionDescriptor): Grant {
  const { command, args, hooks, slots, capabilities, contributes, environment, kind, required } =
    permissionsOf(extension);
  const { inherits, sets } = environment;
  return {
    at: new Date().toISOString(),
    dialect: extension.dialect,
    command,
    args: [...args],
    ...(extension.commands && { commands: extension.commands.map((line) => hash('sha256', line)) }),
    inherits: [...inherits],
    sets: Object.fromEntries(Object.entries(sets).map(([name, value]) => [name, hash('sha256', value)])),
    hooks: [...hooks],
    slots: [...slots],
    capabilities: [...capabilities],
    ...(contributes && { contributes: [...contributes] }),
    sandbox: sandboxTermsOf(extension),
    kind,
    required,
  };
}

/**
 * What an extension asks for beyond a consent, a sentence each. Asking for less needs no new one.
 *
 * @param replaced The version that it is to replace. A stored consent to all variables holds for those that this names.
 */
export function growthOf(
  extension: ExtensionDescriptor,
  choice: Choice | undefined,
  replaced = extension,
): string[] {
  if (!choice?.grant) return [];
  const [before, now] = [choice.grant, grantFor(extension)];
  const growth: string[] = [];
  const added = (sentence: string, asked: readonly string[], agreed: readonly string[]) => {
    const known = new Set(agreed);
    const more = asked.filter((name) => !known.has(name));
    if (more.length > 0) growth.push(`${sentence} ${more.map(quote).join(', ')}.`);
  };

  if (extension.id !== choice.id) growth.push(`Its id is now "${extension.id}", and was "${choice.id}".`);
  if (now.dialect !== before.dialect)
    growth.push(`Its format is now ${now.dialect}, and was ${before.dialect}.`);
  const [line, agreedLine] = [commandLine(now), commandLine(before)];
  if (line && line !== agreedLine) growth.push(`It now runs ${line}, and ran ${agreedLine || 'nothing'}.`);
  for (const [index, digest] of now.commands?.entries() ?? [])
    if (!before.commands?.includes(digest))
      growth.push(plainText(`It now has ${extension.commands![index]}.`));
  added('It now subscribes to', now.hooks, before.hooks);
  added('It now claims the slot', now.slots, before.slots);
  added('It now has the capability', now.capabilities, before.capabilities);
  const { contributes: agreed = [] } = before;
  const isOpen = (name: string) => agreed.includes(`${name.slice(0, name.indexOf('/'))}/*`);
  added('It now contributes', now.contributes?.filter((name) => !isOpen(name)) ?? [], agreed);
  const variables = before.inherits === 'all' ? replaced.runtime?.inheritEnv : before.inherits;
  added('It now reads the variable', extension.runtime?.inheritEnv ?? [], variables ?? []);
  const changed = Object.keys(now.sets).filter((name) => now.sets[name] !== before.sets[name]);
  added('It sets a new value for the variable', changed, []);
  growth.push(...sandboxGrowth(extension, before.sandbox));
  if (now.kind !== undefined && now.kind !== before.kind) growth.push(`Its kind is now ${quote(now.kind)}.`);
  if (now.required && !before.required) growth.push('It is now required: its failure fails the host.');
  return growth;
}

export function consentRequired(extension: string, growth: readonly string[]): PillionError {
  return new PillionError('CONSENT_REQUIRED', {
    extension,
    message: [`"${extension}" asks for more than was agreed to.`, ...growth].join(' '),
    hint: 'Enable it again to review that and agree, or disable it. To follow your own edits, install it as a link. What it stores belongs in ctx.dataDir.',
    details: { growth },
  });
}
