import { named, type Ledger, type Process, type Seat } from './ledger.js';

/** When an extension that runs on demand may sleep, and what may then be asked of it: P2. */
export class SleepRules {
  /** By pid: when each process last had something to do. */
  readonly #busyAt = new Map<number, number>();
  /** The seat that each process was started to wake. */
  readonly #wakes = new Map<Process, Seat>();
  /** How many processes have fallen asleep. */
  count = 0;

  constructor(private readonly ledger: Ledger) {}

  busy({ pid }: Process): void {
    this.#busyAt.set(pid, this.ledger.world.now());
  }

  fellAsleep(process: Process, isAtWork: boolean): void {
    const { ledger } = this;
    const { idleMs = Number.POSITIVE_INFINITY } = ledger.world;
    const idleFor = ledger.world.now() - (this.#busyAt.get(process.pid) ?? 0);
    ledger.demand(idleFor >= idleMs, 'P2', `${named(process)} fell asleep after only ${idleFor} ms.`);
    ledger.demand(!isAtWork || ledger.hurt.has(process), 'P2', `${named(process)} fell asleep at work.`);
    ledger.asleep.add(process);
    this.count++;
  }

  /** Whether this process, of this sidecar, is that of a wake. */
  spawned(process: Process, key: string): boolean {
    const { ledger } = this;
    const seat = ledger.allSeats.find((it) => ledger.keys.get(it.process.pid) === key);
    if (seat && ledger.asleep.has(seat.process)) this.#wakes.set(process, seat);
    return this.#wakes.has(process);
  }

  /**
   * The last processes of those sleepers that cannot come back by no fault of the host's: their files have changed,
   * a wake has crashed or hangs, or one that they need is in trouble.
   */
  unwakeable(): Process[] {
    const { ledger } = this;
    const hasFailedWake = (seat: Seat) =>
      [...this.#wakes].some(
        ([process, its]) =>
          its === seat && process.pid > seat.process.pid && (process.frozen || ledger.hurt.has(process)),
      );
    const lacksNeed = ({ role }: Seat) => role.needs.some((name) => !ledger.isSound(ledger.seats.get(name)));
    const isEdited = ({ role, revision }: Seat) => {
      const files = ledger.files.get(role.name);
      return files?.revision !== revision || files.flaw === 'manifest';
    };
    return ledger.allSeats
      .filter(({ process }) => ledger.asleep.has(process) && !ledger.hurt.has(process))
      .filter((seat) => isEdited(seat) || hasFailedWake(seat) || lacksNeed(seat))
      .map(({ process }) => process);
  }
}
