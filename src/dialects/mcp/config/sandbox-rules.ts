// VS Code's `sandbox` object. A rule that cannot be kept narrows the sandbox or refuses the entry, and never widens it.
import { resolve } from 'node:path';
import * as z from 'zod/mini';
import { checkFields } from '../../../manifest/check-fields.js';
import { quote, type FieldPath } from '../../../manifest/manifest-error.js';
import type { SandboxRequest } from '../../../ports/descriptor.js';
import { entryError } from './entry-error.js';
import type { EntryContext } from './normalize.js';
import { toTemplate } from './variables.js';
import { expandTilde } from '../../../base/home.js';

const texts = z.optional(z.array(z.string()));
const rulesSchema = z.object({
  filesystem: z.optional(z.object({ allowWrite: texts, denyRead: texts, denyWrite: texts })),
  network: z.optional(z.object({ allowedDomains: texts, deniedDomains: texts })),
});

export function sandboxOf(
  written: unknown,
  context: EntryContext,
  warn: (path: FieldPath, text: string) => void,
): SandboxRequest {
  const refusal = (problem: string, hint?: string) =>
    entryError(context.id, context.placeOf(['sandboxEnabled']), problem, hint);
  const read = (rules: unknown) => {
    const checked = checkFields(rulesSchema, rules ?? {});
    if (!checked.problems) return checked.value;
    const [{ path, problem }] = checked.problems;
    throw refusal(`${['sandbox', ...path].join('.')}: ${problem}`);
  };
  const [own, shared] = [read(written), read(context.sandboxRules)];
  const pathOf = (text: string) => {
    const template = toTemplate(text, context);
    if (/[*?]|\$\{/.test(template.replaceAll('$$', '')))
      throw refusal(
        `The sandbox rule ${quote(text)} is not one path.`,
        'Name a file or folder, with no wildcard and no environment variable.',
      );
    return resolve(
      context.project,
      expandTilde(
        template.replaceAll('$$', () => '$'),
        context.userHome,
      ),
    );
  };
  const ofBoth = (rule: 'denyRead' | 'denyWrite') =>
    [own, shared].flatMap((it) => it.filesystem?.[rule] ?? []).map(pathOf);

  const allowed = own.network?.allowedDomains ?? [];
  const network = allowed.includes('*') && ![own, shared].some((it) => it.network?.deniedDomains?.length);
  if (allowed.length > 0 && !network)
    warn(
      ['sandbox', 'network', 'allowedDomains'],
      'This sandbox cannot tell one domain from another, so these give it no network. For all of it, allow "*" and deny none.',
    );
  return {
    isEnabled: true,
    write: own.filesystem?.allowWrite?.map(pathOf) ?? [],
    network,
    denyRead: ofBoth('denyRead'),
    denyWrite: ofBoth('denyWrite'),
  };
}
