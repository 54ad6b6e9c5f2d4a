import { PillionError } from '../../base/errors.js';
import type { ModelDescriptor } from '../../contract/schemas/provider.js';
import type { ExtensionDescriptor } from '../../ports/descriptor.js';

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
