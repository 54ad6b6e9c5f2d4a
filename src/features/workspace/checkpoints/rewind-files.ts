import { byCodeUnit } from '../../../base/collections.js';
import { PillionError } from '../../../base/errors.js';
import { hasCode } from '../../../storage/storage-error.js';
import type { ResolvedPath, RewindReport } from '../../../contract/workspace.js';
import { confine } from '../confine.js';
import { contentAt, type Content, type Disk } from '../disk.js';
import { failed } from '../errors.js';
import type { Protection } from '../protection.js';
import type { Version } from './format.js';
import type { Journal, PendingChange, UndoLog } from './journal.js';
import { identityOf, versionOf, type History } from './versions.js';

/** One path that is to go back from `current` to its original. */
interface Step {
  readonly path: string;
  readonly history: History;
  readonly current: Version | null;
}

/** What is at a path: without a place if a link now diverts it, and without content if that is of no kind that is kept. */
interface PathState {
  readonly place?: ResolvedPath;
  readonly content?: Content | null;
}

/** Someone else changed a path while the rewind was under way. */
class Conflict extends Error {}

export type FileOutcome = Pick<RewindReport, 'files' | 'conflicts'>;

/** The files' part of one rewind. */
export class FileRewind {
  /** Sorted, so a folder comes before what is in it. */
  readonly #steps = new Set<Step>();
  readonly #conflicts: { path: string; reason: 'changed' | 'protected' }[] = [];

  private constructor(
    private readonly root: string,
    private readonly protection: Protection,
    private readonly log: UndoLog,
  ) {}

  /** Changes nothing, and throws if a content that it needs is damaged. */
  static async plan(root: string, protection: Protection, log: UndoLog): Promise<FileRewind> {
    const rewind = new FileRewind(root, protection, log);
    const paths = log.histories.flatMap((history) => {
      const { target } = history.changes[0];
      return 'path' in target ? [{ path: target.path, history }] : [];
    });
    for (const { path, history } of paths.sort((one, other) => byCodeUnit(one.path, other.path)))
      await rewind.#consider(path, history);
    return rewind;
  }

  get outcome(): FileOutcome {
    const files = [...this.#steps].flatMap(({ path, history: { original }, current }) => {
      const isFolder = [original, current].every((version) => !version || version.kind === 'folder');
      return isFolder ? [] : [{ path, action: original ? ('restored' as const) : ('removed' as const) }];
    });
    return { files, conflicts: this.#conflicts.toSorted((one, other) => byCodeUnit(one.path, other.path)) };
  }

  /** Its changes are recorded as any others are. So a later checkpoint stays good, and a second attempt knows them. */
  async apply(disk: Disk, journal: Journal): Promise<void> {
    if (this.#steps.size > 0) await journal.record(this.#changes());
    const cleared = new Set<Step>();
    for (const step of [...this.#steps].reverse()) {
      const { original } = step.history;
      if (!step.current || (original && original.kind !== 'folder' && step.current.kind !== 'folder'))
        continue;
      await this.#attempt(step, step.current, (place) => disk.remove(place));
      cleared.add(step);
    }
    for (const step of this.#steps) {
      const original = await this.#original(step);
      if (original)
        await this.#attempt(step, cleared.has(step) ? null : step.current, (place, check) =>
          disk.put(place, original, check),
        );
    }
  }

  async #consider(path: string, history: History): Promise<void> {
    const { place, content } = await this.#look(path);
    const current = versionOf(content ?? null);
    if (content !== undefined && history.isAtOriginal(current)) return;
    if (content === undefined || !history.isUntouched(current))
      return void this.#conflicts.push({ path, reason: 'changed' });
    try {
      if (place) await this.protection.assertMayChange(path, place);
    } catch (thrown) {
      if (!hasCode(thrown, 'PROTECTED_PATH')) throw thrown;
      return void this.#conflicts.push({ path, reason: 'protected' });
    }
    const step = { path, history, current };
    await this.#original(step);
    this.#steps.add(step);
  }

  async *#changes(): AsyncIterable<PendingChange> {
    for (const step of this.#steps) {
      const { content } = await this.#look(step.path);
      if (!isVersion(content, step.current)) this.#giveUp(step);
      else {
        const { scope } = this.log.mark;
        yield { target: { path: step.path }, scope, before: content, after: await this.#original(step) };
      }
    }
  }

  /** An editor takes no lease, so each path is looked at once more just before it is changed. */
  async #attempt(
    step: Step,
    expected: Version | null,
    change: (place: ResolvedPath, check: () => Promise<unknown>) => Promise<void>,
  ) {
    const placeAsExpected = async () => {
      const { place, content } = await this.#look(step.path);
      if (!place || !isVersion(content, expected)) throw new Conflict();
      return place;
    };
    try {
      await change(await placeAsExpected(), placeAsExpected);
    } catch (thrown) {
      if (thrown instanceof Conflict || hasCode(thrown, 'OUTSIDE_WORKSPACE')) return this.#giveUp(step);
      if (!hasCode(thrown, 'ENOTEMPTY', 'ENOTDIR', 'EEXIST')) throw failed('rewind', step.path, thrown);
      // A new folder that holds something of another's simply stays.
      if (step.history.original) this.#giveUp(step);
    }
  }

  #giveUp(step: Step): void {
    this.#steps.delete(step);
    this.#conflicts.push({ path: step.path, reason: 'changed' });
  }

  async #original({ history: { original } }: Step): Promise<Content | null> {
    if (!original || original.kind === 'value') return null;
    return { kind: original.kind, mode: original.mode, bytes: await this.log.contents.read(original) };
  }

  async #look(path: string): Promise<PathState> {
    try {
      const place = await confine(this.root, path, 'keep');
      return place.path === path ? { place, content: await contentAt(place) } : { content: null };
    } catch (thrown) {
      if (!(thrown instanceof PillionError)) throw failed('rewind', path, thrown);
      return thrown.code === 'OUTSIDE_WORKSPACE' ? { content: null } : {};
    }
  }
}

function isVersion(content: Content | null | undefined, version: Version | null): content is Content | null {
  return content !== undefined && identityOf(versionOf(content)) === identityOf(version);
}
