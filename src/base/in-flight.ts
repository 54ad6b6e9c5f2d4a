const REMOVALS_BEFORE_RENEWAL = 256;

/**
 * What is under way, by key, oldest first. V8 keeps each table that a long-lived `Map` has outgrown, with its entries, until
 * a full collection. Every call would so reach the old heap, at a third of its cost. A map that is renewed stays young.
 */
export class InFlight<Key, Value = Key> {
  #entries = new Map<Key, Value>();
  #removals = 0;

  get size(): number {
    return this.#entries.size;
  }

  /** A copy, so that they may end while it is gone through. */
  values(): Value[] {
    return [...this.#entries.values()];
  }

  keys(): Key[] {
    return [...this.#entries.keys()];
  }

  get(key: Key): Value | undefined {
    return this.#entries.get(key);
  }

  set(key: Key, value: Value): void {
    this.#entries.set(key, value);
  }

  delete(key: Key): boolean {
    if (!this.#entries.delete(key)) return false;
    // The more there are to copy, the longer it waits.
    if (++this.#removals > REMOVALS_BEFORE_RENEWAL + 4 * this.#entries.size) {
      this.#entries = new Map(this.#entries);
      this.#removals = 0;
    }
    return true;
  }
}
