import { hash } from 'node:crypto';
import { groupBy } from '../../../base/collections.js';
import type { Change, Target, Version } from './format.js';

/** A file, a link, a folder, or the JSON of a state value. */
export interface Snapshot {
  readonly kind: Version['kind'];
  readonly mode: number;
  readonly bytes: Uint8Array;
}

export const digestOf = (bytes: Uint8Array) => hash('sha256', bytes);

export const versionOf = (snapshot: Snapshot | null): Version | null =>
  snapshot && {
    kind: snapshot.kind,
    mode: snapshot.mode,
    digest: digestOf(snapshot.bytes),
    size: snapshot.bytes.length,
  };

/** Equal for two versions that are the same. Folders are all alike. */
export function identityOf(version: Version | null): string {
  if (!version) return 'nothing';
  return version.kind === 'folder' ? 'folder' : `${version.kind} ${version.mode} ${version.digest}`;
}

export const nameOf = (target: Target) =>
  JSON.stringify('path' in target ? [target.path] : [target.extension, target.tag, target.key]);

/** What happened to one file or state key since a checkpoint. */
export class History {
  /** What the checkpoint had. */
  readonly original: Version | null;
  /** That, and whatever the recorded changes wrote. Each is there whether or not the write came about. */
  readonly #own: ReadonlySet<string>;

  /** @param isTakenOver Another host has written it since, even if only with a content that it had before. */
  constructor(
    readonly changes: readonly [Change, ...Change[]],
    private readonly isTakenOver: boolean,
  ) {
    this.original = changes[0].before;
    const versions = [this.original, ...changes.flatMap(({ after, previous = after }) => [after, previous])];
    const own = new Set(versions.map(identityOf));
    // Between a folder and a file there is a moment with neither.
    this.#own = own.has('folder') ? own.add('nothing') : own;
  }

  /** Whether going back from `current` loses nothing but recorded changes. An edit that one of them built on counts. */
  isUntouched(current: Version | null): boolean {
    return (
      !this.isTakenOver &&
      [current, ...this.changes.map(({ before }) => before)].every((it) => this.#own.has(identityOf(it)))
    );
  }

  isAtOriginal(current: Version | null): boolean {
    return identityOf(current) === identityOf(this.original);
  }
}

export function historiesOf(changes: readonly Change[], mayUndo: (change: Change) => boolean): History[] {
  const byTarget = groupBy(changes, ({ target }) => nameOf(target));
  return [...byTarget.values()].flatMap((all) => {
    const [first, ...rest] = all.filter(mayUndo);
    // The folders that another host made for its files are no conflict of their own.
    if (!first) return all.every(({ after }) => after?.kind === 'folder') ? [] : new History(all, true);
    const [last, lastOwn] = [all.at(-1) ?? first, rest.at(-1) ?? first];
    const left = identityOf(lastOwn.after);
    const isPutBack = identityOf(last.after) === left && identityOf(last.previous ?? last.before) !== left;
    return new History([first, ...rest], last !== lastOwn && !isPutBack);
  });
}
