// Codex's `apply_patch`, as the calls of `Edit` and `Write` that it amounts to.
import { pluginLimits } from '../parts.js';

/** What a patch does to one file. A move is two: the old path goes, and the new one is written. */
export interface FileChange {
  readonly path: string;
  readonly action: 'Add' | 'Update' | 'Delete';
  readonly removed: readonly string[];
  readonly added: readonly string[];
  /** The argument that holds the patch, and the lines of it that are about this file. */
  readonly key: string;
  readonly lines: readonly string[];
}

interface Section extends FileChange {
  readonly removed: string[];
  readonly added: string[];
  readonly lines: string[];
  movedTo?: string;
}

const PATCH_KEY = /^(?:input|patch(?:_?text)?|diff|command)$/i;
const HEADER = /^\*\*\* (?:(Add|Update|Delete) File|Move to):(.+)$/s;
/** How many files a line may belong to. */
const READINGS = 16;
const [BEGIN, END] = ['*** Begin Patch', '*** End Patch'];

/** Or why they cannot be told. Every argument that could be the patch counts, so that none is a decoy. */
export function changesOf(args: Record<string, unknown>): FileChange[] | string {
  const patches = Object.entries(args).flatMap(([key, value]) =>
    [value]
      .flat()
      .filter((text) => typeof text === 'string')
      .filter((text) => text.includes(BEGIN) || (PATCH_KEY.test(key) && !/^(?:apply_?patch)?$/.test(text)))
      .map((text) => parse(key, text)),
  );
  const problem = patches.find((it) => typeof it === 'string');
  if (problem) return problem;
  const changes = patches.flatMap((it) => (typeof it === 'string' ? [] : it));
  if (changes.length > pluginLimits.patchFiles) return `it has over ${pluginLimits.patchFiles} files`;
  return changes.length > 0 ? changes : 'it names no file';
}

export const patchOf = ({ lines }: FileChange) => [BEGIN, ...lines, END].join('\n');

function parse(key: string, text: string): FileChange[] | string {
  const all = text.trim().split(/\r?\n/);
  const isHeredoc = /^(?:apply_?patch )?<<\s*['"]?EOF['"]?$/.test(all[0]!) && all.at(-1) === 'EOF';
  const lines = isHeredoc ? all.slice(1, -1) : all;
  if (lines[0]?.trim() !== BEGIN || lines.at(-1)?.trim() !== END)
    return `it must begin with "${BEGIN}" and end with "${END}"`;

  const sections: Section[] = [];
  let open: Section[] = [];
  for (const [index, line] of lines.slice(1, -1).entries()) {
    // Codex trims this character too, and JavaScript does not.
    const bare = line.replaceAll('\u0085', ' ').trim();
    const [, action, path] = HEADER.exec(bare) ?? [];
    const last = open.at(-1);
    // In an update, an indented header may be a line of the file. Both readings are checked.
    const mayBeText = line.startsWith(' ') && open.some((it) => it.action === 'Update');
    if (action) {
      const section = { action, path: path!.trim(), key, removed: [], added: [], lines: [] } as Section;
      sections.push(section);
      open = mayBeText ? [...open, section] : [section];
      if (open.length > READINGS) return `its line ${index + 2} is one of too many indented headers`;
    } else if (path && last?.action === 'Update' && last.lines.length === 1) last.movedTo = path.trim();
    else if (bare === '' && !last) continue;
    else if (!last || (path && !mayBeText) || !/^(?:[-+ ]|@@|\*\*\* End of File\s*$|\s*$)/.test(line))
      return `its line ${index + 2} is no header, and no part of a change`;
    for (const section of open) {
      section.lines.push(line);
      if (/^(?:[- ]|$)/.test(line)) section.removed.push(line.slice(1));
      if (/^(?:[+ ]|$)/.test(line)) section.added.push(line.slice(1));
    }
  }
  return sections.flatMap(({ movedTo, ...change }): FileChange[] =>
    movedTo === undefined
      ? [change]
      : [
          { ...change, action: 'Delete' },
          { ...change, action: 'Add', path: movedTo },
        ],
  );
}
