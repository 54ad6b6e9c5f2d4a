import { MiB } from '../base/limits.js';

const sequencerLimits = { window: 256, heldBytes: 16 * MiB } as const;

/** Puts numbered items in order, from 1. Of two with one number, the first counts. */
export class Sequencer<Item> {
  /** The number of the first item that is still missing. */
  next = 1;
  #last: number | undefined;
  readonly #held = new Map<number, readonly [item: Item, bytes: number]>();
  #heldBytes = 0;

  constructor(private readonly deliver: (item: Item, bytes: number) => void) {}

  get isComplete(): boolean {
    return this.#last !== undefined && this.next > this.#last;
  }

  /** Returns what makes the sequence impossible, if this item does. */
  add(seq: number, item: Item, bytes: number): string | undefined {
    if (this.#last !== undefined && seq > this.#last)
      return `chunk ${seq} came after the end at ${this.#last}`;
    if (seq < this.next || this.#held.has(seq)) return undefined;
    if (seq > this.next) {
      if (seq >= this.next + sequencerLimits.window || this.#heldBytes > sequencerLimits.heldBytes) {
        return `chunk ${this.next} is still missing when chunk ${seq} arrives, which is too far ahead to reorder`;
      }
      this.#held.set(seq, [item, bytes]);
      this.#heldBytes += bytes;
      return undefined;
    }

    this.next++;
    this.deliver(item, bytes);
    for (let held = this.#held.get(this.next); held; held = this.#held.get(this.next)) {
      this.#held.delete(this.next++);
      this.#heldBytes -= held[1];
      this.deliver(...held);
    }
    return undefined;
  }

  /** Returns what makes the sequence impossible, if this end does. */
  end(last: number): string | undefined {
    if (this.#last !== undefined && this.#last !== last)
      return `it ended twice, at ${this.#last} and at ${last}`;
    this.#last = last;
    const highest = Math.max(this.next - 1, ...this.#held.keys());
    return highest > last ? `it ended at ${last}, after sending chunk ${highest}` : undefined;
  }
}
