import type { ExtensionDescriptor } from '../../../ports/descriptor.js';
import { PillionError } from '../../../base/errors.js';
import { plainText } from '../../../base/plain-text.js';
import { suggest } from '../../../base/suggest.js';
import { flavors, detailsOf, isExecutable, REVIEW_KIND } from '../manifest.js';

/** A review provider as a manifest declares it. */
export interface ReviewName {
  readonly name: string;
  readonly extension: ExtensionDescriptor;
  readonly label?: string;
  /** Of an alias. Any other is served by the extension's process. */
  readonly target?: string;
}

export const keyOf = (name: string) => name.trim().toLowerCase();

export function reviewNamesOf(extension: ExtensionDescriptor): ReviewName[] {
  if (Object.hasOwn(flavors, extension.dialect)) {
    return detailsOf(extension).providers.review.map((entry) => ({
      name: entry.name,
      extension,
      label: entry.display_name,
      target: isExecutable(entry) ? undefined : entry.target || entry.command,
    }));
  }
  const ids = extension.contributes?.find(({ name }) => name === REVIEW_KIND)?.ids;
  return ids === undefined || ids === 'any' ? [] : ids.map((name) => ({ name, extension }));
}

/** The name at which the aliases from `asked` end, or undefined if they go round in a circle. */
export function followAliases(asked: string, names: ReadonlyMap<string, ReviewName>): string | undefined {
  const passed = new Set<string>();
  for (let key = keyOf(asked); !passed.has(key);) {
    const target = names.get(key)?.target;
    if (target === undefined) return key;
    passed.add(key);
    key = keyOf(target);
  }
  return undefined;
}

export function unresolved(asked: string, end: string | undefined, known: readonly string[]): PillionError {
  const message =
    end === undefined
      ? `The review provider "${asked}" is an alias that leads round in a circle.`
      : end === keyOf(asked)
        ? `There is no review provider "${asked}". ${suggest(end, known)}`
        : `The review provider "${asked}" stands for "${end}", and there is none of that name.`;
  return new PillionError('UNKNOWN_CONTRIBUTION', {
    message: plainText(message),
    hint: 'Check providers.review in the manifests, and that the extension which has it is enabled.',
  });
}
