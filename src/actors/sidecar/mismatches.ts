import type { Declared, ExtensionDescriptor } from '../../ports/descriptor.js';
import type { Format } from '../../ports/format.js';
import type { HookPoints } from '../../contract/hook-point.js';
import type { Kinds } from '../../contract/kind.js';
import { PillionError, type ErrorCode } from '../../base/errors.js';
import { plainText } from '../../base/plain-text.js';
import { suggest } from '../../base/suggest.js';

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
  const points = new Set(Object.keys(hooks));
  const slots = new Set(Object.values(hooks).flatMap(({ slot }) => slot ?? []));

  const isOfKind = (slot: string) =>
    Object.values(kinds).some(({ conflicts }) => conflicts?.slot && slot.startsWith(`${conflicts.slot}:`));

  const unknown = (
    declared: readonly Declared[],
    known: ReadonlySet<string>,
    code: ErrorCode,
    noun: string,
  ) =>
    declared
      .filter(({ name }) => !known.has(name))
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
    ...unknown(extension.subscriptions, points, 'UNKNOWN_HOOK_POINT', 'hook point'),
    ...unknown(
      extension.slots.filter(({ name }) => !OPEN_SLOT.test(name) && !isOfKind(name)),
      slots,
      'UNKNOWN_SLOT',
      'slot',
    ),
    ...unknown(
      extension.capabilities,
      new Set([...(format?.capabilities ?? []), ...capabilities]),
      'UNKNOWN_CAPABILITY',
      'capability',
    ),
    ...unknown(
      extension.contributes?.filter(({ optional }) => !optional) ?? [],
      new Set(Object.keys(kinds)),
      'UNKNOWN_KIND',
      'kind',
    ),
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
