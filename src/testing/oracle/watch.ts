import type { Ledger } from './ledger.js';

/** Changes that never pause get their reload after this many times the debounce. */
const LONGEST_BURST = 20;
/** From so many edits on, the watcher may take an extension for one that reloads itself, and slow down. */
const EDITS_OF_A_LOOP = 12;

/** Under `watch`, every edit is followed by a reload: P5. */
export class WatchRules {
  /** By extension, the time of its last edit, if no reload has begun since. */
  readonly #unread = new Map<string, number>();
  readonly #edits = new Map<string, number>();

  constructor(private readonly ledger: Ledger) {}

  edited(name: string): void {
    const edits = (this.#edits.get(name) ?? 0) + 1;
    this.#edits.set(name, edits);
    if (edits <= EDITS_OF_A_LOOP) this.#unread.set(name, this.ledger.world.now());
  }

  read(): void {
    this.#unread.clear();
  }

  /** When no reload is running, and nothing more can happen without time passing. */
  check(): void {
    const { world, stopping } = this.ledger;
    if (world.debounceMs === undefined || stopping) return;
    for (const [name, at] of this.#unread) {
      const isDue = world.now() - at >= world.debounceMs * LONGEST_BURST;
      this.ledger.demand(!isDue, 'P5', `the watcher has missed an edit of "${name}".`);
    }
  }
}
