import { lstatSync, readlinkSync } from 'node:fs';
import { dirname, isAbsolute, join } from 'node:path';
import { attempt } from '../../../base/errors.js';

export interface SymbolicLink {
  /** With no link among the folders above it. */
  readonly path: string;
  readonly target: string;
}

/** Where a path really leads, and the links on the way there. */
export interface Traced {
  readonly real: string;
  readonly links: readonly SymbolicLink[];
  readonly kind: 'folder' | 'file' | 'missing';
}

/** As many as Linux follows. */
const MOST_LINKS = 40;

/** `realpath` does not say which links it has followed, and whoever may write one of them decides the result. */
export function trace(path: string): Traced {
  const links: SymbolicLink[] = [];
  const names = path.split('/').filter(Boolean);
  let real = '/';
  let kind: Traced['kind'] = 'folder';
  for (let name = names.shift(); name !== undefined; name = names.shift()) {
    const next = join(real, name);
    const stats = attempt(() => lstatSync(next, { throwIfNoEntry: false }));
    const target = stats?.isSymbolicLink() ? attempt(() => readlinkSync(next)) : undefined;
    if (!stats || links.length > MOST_LINKS) return { real: join(next, ...names), links, kind: 'missing' };
    if (target === undefined) {
      real = next;
      kind = stats.isDirectory() ? 'folder' : 'file';
      continue;
    }
    links.push({ path: next, target });
    names.unshift(...target.split('/').filter(Boolean));
    if (isAbsolute(target)) real = '/';
  }
  return { real, links, kind };
}

/** The path itself, and each folder above it. */
export function upFrom(path: string): string[] {
  return dirname(path) === path ? [path] : [path, ...upFrom(dirname(path))];
}
