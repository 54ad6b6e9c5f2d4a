import type { Declared, ExtensionDescriptor } from '../../ports/descriptor.js';
import type { Format } from '../../ports/format.js';
import type { HookPoints } from '../../contract/hook-point.js';
import type { Kinds } from '../../contract/kind.js';
import { PillionError, type ErrorCode } from '../../base/errors.js';
import { plainText } from '../../base/plain-text.js';
import { suggest } from '../../base/suggest.js';
import type { ModelDescriptor } from '../../contract/schemas/provider.js';

/** The names that a host has for manifests to use. */
export interface HostContract {
  readonly hooks: HookPoints;
  readonly kinds: Kinds;
  readonly capabilities: ReadonlySet<string>;
}

/** Slots that are named after what they own: `tool:<name>`, `provider:<ref>`. */
const OPEN_SLOT = /^(?:tool|provider):\S+$/;

/** What a manifest names that this host does not have. */
export function mismatchesOf(
  extension: ExtensionDescriptor,
  { hooks, kinds, capabilities }: HostContract,
  format?: Format,
): PillionError[] {
  const slots = [...new Set(Object.values(hooks).flatMap(({ slot }) => slot ?? []))];
  const granted = [...new Set([...(format?.capabilities ?? []), ...capabilities])];
  const isOfKind = (slot: string) =>
    Object.values(kinds).some(({ conflicts }) => conflicts?.slot && slot.startsWith(`${conflicts.slot}:`));
  const fixedSlots = extension.slots.filter(({ name }) => !OPEN_SLOT.test(name) && !isOfKind(name));
  const neededKinds = extension.contributes?.filter(({ optional }) => !optional) ?? [];

  const unknown = (declared: readonly Declared[], known: readonly string[], code: ErrorCode, noun: string) =>
    declared
      .filter(({ name }) => !known.includes(name))
      .map(
        ({ name, where }) =>
          new PillionError(code, {
            extension: extension.id,
            message: plainText(`${where}: this host has no ${noun} "${name}". ${suggest(name, known)}`),
            hint:
              code === 'UNKNOWN_CAPABILITY' && Object.hasOwn(kinds, name)
                ? `It is a kind of contribution. Declare it beside "runtime", as "contributes": { "${name}": ["<id>"] }.`
                : `Correct the name, or take it out if the ${noun} is another host's.${code === 'UNKNOWN_HOOK_POINT' ? ' A host gets the points of a foreign format in its `hooks` option.' : ''}`,
          }),
      );
  return [
    ...unknown(extension.subscriptions, Object.keys(hooks), 'UNKNOWN_HOOK_POINT', 'hook point'),
    ...unknown(fixedSlots, slots, 'UNKNOWN_SLOT', 'slot'),
    ...unknown(extension.capabilities, granted, 'UNKNOWN_CAPABILITY', 'capability'),
    ...unknown(neededKinds, Object.keys(kinds), 'UNKNOWN_KIND', 'kind'),
  ];
}

/** An error for each extension that claims a slot which another claims too. Priority plays no part. */
export function slotConflicts(extensions: readonly ExtensionDescriptor[]): Map<string, PillionError> {
  const owners = new Map<string, { readonly id: string; readonly where: string }>();
  const conflicts = new Map<string, PillionError>();
  for (const { id, slots } of extensions) {
    for (const { name, where } of slots) {
      const owner = owners.get(name) ?? { id, where };
      owners.set(name, owner);
      if (owner.id === id) continue;
      conflicts.set(
        id,
        new PillionError('SLOT_CONFLICT', {
          extension: id,
          message: plainText(
            `The slot "${name}" has one owner, but both "${owner.id}" (${owner.where}) and "${id}" (${where}) claim it.`,
          ),
          hint: 'Run only one of them, or take the slot out of one manifest.',
          details: { slot: name, claimants: [owner.id, id] },
        }),
      );
    }
  }
  return conflicts;
}

export const slotFor = (ref: string) => `provider:${ref}`;
const owns = (extension: ExtensionDescriptor, ref: string) =>
  extension.slots.some(({ name }) => name === slotFor(ref));

/** Fails a start that would take over one of the host's models unasked. */
export function checkModels(
  extension: ExtensionDescriptor,
  models: readonly ModelDescriptor[],
  providers: object,
): void {
  const clash = models.find(({ ref }) => Object.hasOwn(providers, ref) && !owns(extension, ref));
  if (!clash) return;
  throw new PillionError('MODEL_CONFLICT', {
    extension: extension.id,
    message: `"${extension.id}" offers the model "${clash.ref}", which the host has too.`,
    hint: `Rename the model, or claim the slot "${slotFor(clash.ref)}" in runtime.replaces to take it over.`,
  });
}
