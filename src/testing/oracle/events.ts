import { named, type Ledger, type Process } from './ledger.js';

interface Published {
  readonly extension: string;
  readonly seq: number;
  /** Its extension was in trouble while it waited. */
  isExcused: boolean;
  /** The host has since warned of a loss or a failure of that extension's. */
  isTold: boolean;
}

/** An event that the host has accepted is handled once, in order, or its loss has a cause and is told: P2. */
export class EventRules {
  /** Those not yet handled, oldest first. */
  readonly #waiting = new Set<Published>();
  /** By extension, the last that it has begun. */
  readonly #last = new Map<string, number>();
  readonly #handling = new Map<number, Process>();
  /** Extensions of whose losses the host has warned. It does so once for a series of them. */
  readonly #losing = new Set<string>();

  constructor(private readonly ledger: Ledger) {}

  /** The processes that are in the middle of one. */
  get busy(): Process[] {
    return [...this.#handling.values()];
  }

  /** Whether any has yet to be handled, or was lost. */
  get hasUnhandled(): boolean {
    return this.#waiting.size > 0 || this.#handling.size > 0;
  }

  published(extension: string, seq: number): void {
    // Nothing is kept for an extension that is not part of the generation.
    if (!this.ledger.seats.has(extension)) return;
    this.#waiting.add({ extension, seq, isExcused: false, isTold: this.#losing.has(extension) });
    this.excuse();
  }

  /** Call what it returns when the handler has ended, or was cut off. */
  began(process: Process, seq: number): (isHandled: boolean) => void {
    const { ledger } = this;
    const { extension } = process;
    // One that has hung may wake up with an event that the host has given up on.
    if (!ledger.hurt.has(process)) {
      const last = this.#last.get(extension) ?? 0;
      ledger.demand(seq > last, 'P2', `"${extension}" got the event ${seq} after the event ${last}.`);
      const rival = this.busy.find((it) => it.extension === extension && !ledger.hurt.has(it));
      ledger.demand(!rival, 'P2', `${named(process)} got an event while the one before was being handled.`);
      this.#last.set(extension, seq);
    }
    this.#handling.set(seq, process);
    return (isHandled) => {
      this.#handling.delete(seq);
      for (const event of this.#waiting) if (isHandled && event.seq === seq) this.#waiting.delete(event);
    };
  }

  warned(extension: string | undefined, code: string): void {
    if (extension !== undefined && code === 'EVENTS_DROPPED') this.#losing.add(extension);
    for (const event of this.#waiting) event.isTold ||= event.extension === extension;
  }

  /** Called whenever trouble may have begun. */
  excuse(): void {
    const { ledger } = this;
    for (const event of this.#waiting) {
      const isHurt = (process: Process) =>
        process.extension === event.extension && ledger.hurt.has(process) && process.running;
      const seat = ledger.seats.get(event.extension);
      event.isExcused ||= !ledger.isSound(seat) || ledger.processes.some(isHurt);
    }
  }

  /** When nothing more can happen without time passing. */
  check(): void {
    const { ledger } = this;
    for (const { extension, isExcused } of this.#waiting) {
      const isHeldUp = this.busy.some((it) => it.extension === extension) || ledger.isHandover;
      const problem = `an event for "${extension}" is lost or stuck, though it was sound all along.`;
      ledger.demand(isExcused || isHeldUp || ledger.stopping, 'P2', problem);
    }
  }

  /** When the host has stopped. */
  checkLosses(): void {
    for (const { extension, isTold } of this.#waiting)
      this.ledger.demand(isTold, 'P2', `an event for "${extension}" was lost without a warning.`);
  }
}
