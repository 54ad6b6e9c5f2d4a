import { sources, type Origin, type Preview } from '../api.js';
import { codeChanges, type Code } from '../code/consent.js';
import { growthOf } from '../consent.js';
import { previewOf, rivalWarnings } from '../pending.js';
import type { Entry } from '../pipeline.js';
import { copyOf } from '../records.js';
import { sameId, type Settings } from '../settings.js';
import { isDamaged } from './inventory.js';
import { printable } from './job.js';
import type { Installed } from './kept.js';
import { hasEnvironment } from './python.js';
import { withoutStaging, type Staged } from './stage.js';

export function installedAs(id: string, entries: readonly Entry[]) {
  return entries.find((entry): entry is Entry & Installed => !!entry.install && sameId(entry.id, id));
}

export async function describe(
  settings: Settings,
  entries: readonly Entry[],
  staged: Staged,
  { folder, action, code }: Pick<Preview, 'folder' | 'action'> & { readonly code: Code | undefined },
) {
  const { descriptor, origin, dependencies } = staged;
  const namesakes = entries.filter(({ id }) => sameId(id, descriptor.id));
  const previous = installedAs(descriptor.id, entries);
  const before = previous?.install;
  const growth = [
    ...growthOf(descriptor, previous?.choice, previous?.descriptor),
    ...codeChanges(code, previous?.agreedCode),
  ];
  // A consent was given to an author as much as to a command.
  if (before && placeOf(before.origin) !== placeOf(origin))
    growth.unshift(
      printable(`It now comes from ${placeOf(origin)}, and came from ${placeOf(before.origin)}.`),
    );
  // A submodule that is out of reach for a moment must not break what works, with nobody asked.
  if (before) growth.push(...staged.leftOut.filter((sentence) => !before.undone?.includes(sentence)));

  const needsConsent = !previous?.choice?.grant || growth.length > 0;
  const isSame = (['checksum', 'ref', 'resolved', 'marketplace'] as const).every(
    (part) => JSON.stringify(before?.origin[part]) === JSON.stringify(origin[part]),
  );
  const isIntact = async () =>
    !!previous?.descriptor &&
    (!staged.requirements || hasEnvironment(previous.descriptor, before?.undone)) &&
    !(await isDamaged(settings.home, previous.install, previous.descriptor));
  const others = namesakes.filter((entry) => entry.isWanted && entry !== previous);
  const isAbove = ({ source }: Entry) => sources.indexOf(source) > sources.indexOf('user');
  return previewOf(descriptor, {
    action,
    source: 'user',
    folder,
    origin,
    replaces: previous && copyOf(previous),
    overrides: others.filter((other) => !isAbove(other)).map(copyOf),
    dependencies,
    ...((previous ?? settings).runSettings?.sandbox && { isConfined: true }),
    growth,
    needsConsent,
    unchanged:
      !needsConsent && isSame && (action === 'update' || !!previous?.choice?.enabled) && (await isIntact()),
    warnings: [
      ...staged.warnings,
      ...rivalWarnings(descriptor, entries, settings).map((text) => withoutStaging(text, descriptor.folder)),
      ...others
        .filter(isAbove)
        .map((it) => `The ${it.source} copy in ${it.folder} takes precedence over it.`),
    ],
  });
}

function placeOf({ type, source, subfolder, registry }: Origin): string {
  const where = subfolder ?? registry;
  return `the ${type === 'git' ? 'repository' : type === 'npm' ? 'package' : type} ${source}${where ? ` (${where})` : ''}`;
}
