import { ThreadBudget } from '../../base/thread-budget.js';
import type { DataKey } from '../../storage/stored-name.js';
import { tooManyWrites, unavailable } from './errors.js';
import type { StateFile, StoredState } from './state-file.js';
import { Draft, stateLimits } from './values.js';

/** On whose behalf a write is made. */
export interface Writer {
  readonly scope?: string | undefined;
  /** Called when a write starts to wait for another holder of the file; what it returns, when the wait ends. */
  readonly waiting?: (() => () => void) | undefined;
}

/** One key's change, on behalf of a scope. `undefined` stands for no value. */
export interface KeyChange extends DataKey {
  readonly schemaVersion: number;
  readonly key: string;
  readonly scope: string | undefined;
  readonly before: unknown;
  readonly after: unknown;
}

/** Hears changes under the file's lock, before they are written. A throw refuses them. */
export type BeforeWrite = (changes: readonly KeyChange[]) => Promise<void>;

export interface Write<T> extends Writer {
  readonly schemaVersion: number;
  /** Throws to refuse this write alone, and must then leave the draft as it was. May run more than once. */
  apply(draft: Draft, storedVersion: number | undefined): T;
}

interface Queued extends Write<unknown> {
  resolve(result: unknown): void;
  reject(reason: unknown): void;
  endWait?: (() => void) | undefined;
}

/** Applies an extension's writes in order. All that gather while the file is busy share one write to disk. */
export class WriteQueue {
  readonly #queue: Queued[] = [];
  /** However small a change is, the whole state is serialized for it. */
  readonly #budget = new ThreadBudget();
  #blocked = false;
  #flushing = false;

  constructor(
    private readonly key: DataKey,
    private readonly file: StateFile,
    private readonly giveUp: AbortSignal,
    private readonly beforeWrite?: BeforeWrite,
  ) {}

  /** Resolves once the write is on disk and the lock is released. */
  push<T>(write: Write<T>): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      if (this.#queue.length >= stateLimits.queuedWrites) throw tooManyWrites(this.key.extension);
      this.#queue.push({ ...write, resolve, reject, endWait: this.#blocked ? write.waiting?.() : undefined });
      if (!this.#flushing) void this.#flush();
    });
  }

  async #flush(): Promise<void> {
    this.#flushing = true;
    while (this.#queue.length > 0) {
      if (this.#budget.isOverdrawn) await this.#budget.rest();
      await this.#writeBatch();
    }
    this.#flushing = false;
  }

  async #writeBatch(): Promise<void> {
    let batch: Queued[] | undefined;
    let answers: (() => void)[] = [];
    try {
      await this.file.update(
        (stored) => {
          batch ??= this.#queue.splice(0);
          answers = [];
          return this.#apply(batch, stored, answers);
        },
        { waitMs: stateLimits.waitMs, signal: this.giveUp, waiting: () => this.#block(batch) },
      );
      for (const answer of answers) answer();
    } catch (thrown) {
      for (const write of batch ?? this.#queue.splice(0))
        write.reject(unavailable(this.key.extension, thrown));
    }
  }

  async #apply(
    batch: Queued[],
    stored: StoredState | undefined,
    answers: (() => void)[],
  ): Promise<StoredState | undefined> {
    const { extension, tag } = this.key;
    const changes: KeyChange[] = [];
    this.#budget.startMeter();
    const draft = new Draft(stored?.values ?? {});
    let schemaVersion = stored?.schemaVersion;
    for (const write of batch) {
      try {
        const result = write.apply(draft, schemaVersion);
        for (const change of draft.changes.splice(0)) {
          schemaVersion ??= write.schemaVersion;
          changes.push({ ...change, extension, tag, schemaVersion, scope: write.scope });
        }
        answers.push(() => write.resolve(result));
      } catch (thrown) {
        answers.push(() => write.reject(thrown));
      }
    }
    if (changes.length === 0 || schemaVersion === undefined) return undefined;
    await this.beforeWrite?.(changes);
    this.#budget.startMeter();
    return { extension, schemaVersion, values: draft.toValues() };
  }

  #block(batch: Queued[] = []): () => void {
    this.#blocked = true;
    for (const write of [...batch, ...this.#queue]) write.endWait = write.waiting?.();
    return () => {
      this.#blocked = false;
      for (const write of [...batch, ...this.#queue]) write.endWait?.();
    };
  }
}
