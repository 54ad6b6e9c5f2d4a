import type { Ledger, Process } from './ledger.js';

/** One append to an extension's notes. */
export interface Update {
  readonly process: Process;
  readonly note: number;
  /** What had been stored as it began. */
  readonly earlier: readonly number[];
}

/** No write that the host has acknowledged is lost, by a migration, a rollback or a crash: P2. */
export class StateRules {
  /** By extension. */
  readonly notes = new Map<string, number[]>();
  #lastNote = 0;

  constructor(private readonly ledger: Ledger) {}

  began(process: Process): Update {
    return { process, note: ++this.#lastNote, earlier: this.notes.get(process.extension) ?? [] };
  }

  /** @param notes All that the process has found, and its own. */
  stored({ process, note, earlier }: Update, notes: readonly number[]): void {
    const { ledger } = this;
    const { extension } = process;
    this.notes.set(extension, [...(this.notes.get(extension) ?? []), note]);
    const twice = `the state of "${extension}" has a write twice: ${JSON.stringify(notes)}.`;
    ledger.demand(new Set(notes).size === notes.length, 'P2', twice);
    // One that was replaced cannot read what was written in a later schema.
    if (!ledger.isShown(process)) return;
    const lost = earlier.filter((it) => !notes.includes(it)).length;
    ledger.demand(lost === 0, 'P2', `the state of "${extension}" has lost ${lost} acknowledged writes.`);
  }
}
