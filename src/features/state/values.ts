import { MiB } from '../../base/limits.js';

export const stateLimits = {
  /** All of an extension's keys and values, as one JSON object. */
  bytes: MiB,
  /** How long a write, or a migration, waits for a migration in this host or another. */
  waitMs: 120_000,
  /** What is left of that wait once the store is closing. */
  closeWaitMs: 2_000,
  /** Writes of one extension that wait for their turn. */
  queuedWrites: 1024,
} as const;

export type Values = Record<string, unknown>;

export const isValues = (value: unknown): value is Values =>
  Object.prototype.toString.call(value) === '[object Object]';

export const valueAt = (values: Values, key: string): unknown =>
  Object.hasOwn(values, key) ? values[key] : undefined;

export const jsonBytes = (value: unknown) => Buffer.byteLength(JSON.stringify(value));

/** Values being changed by a batch of writes. It keeps count of their size, so a write costs only its own. */
export class Draft {
  /** Every `set` that changed something, in order. */
  readonly changes: { readonly key: string; readonly before: unknown; readonly after: unknown }[] = [];
  readonly #entries: Map<string, unknown>;
  /** The opening brace, and each entry with the comma or brace after it. */
  #bytes: number;

  constructor(values: Values) {
    this.#entries = new Map(Object.entries(values));
    this.#bytes = this.#entries.size === 0 ? 1 : jsonBytes(values);
  }

  get(key: string): unknown {
    return this.#entries.get(key);
  }

  /** The size that the values would have after `set`. */
  bytesWith(key: string, value: unknown): number {
    return this.#bytes - entryBytes(key, this.get(key)) + entryBytes(key, value);
  }

  /** `undefined` removes the key. */
  set(key: string, value: unknown): void {
    if (value === undefined && !this.#entries.has(key)) return;
    this.changes.push({ key, before: this.get(key), after: value });
    this.#bytes = this.bytesWith(key, value);
    if (value === undefined) this.#entries.delete(key);
    else this.#entries.set(key, value);
  }

  toValues(): Values {
    return Object.fromEntries(this.#entries);
  }
}

const entryBytes = (key: string, value: unknown) =>
  value === undefined ? 0 : jsonBytes(key) + jsonBytes(value) + 2;
