import { named, type Ledger, type Process } from './ledger.js';

/** A contribution that starts and stops runs in the active generation, and in one process at a time: P4. */
export class ServiceRules {
  readonly #running = new Set<Process>();

  constructor(private readonly ledger: Ledger) {}

  /** Stops go one at a time, so one that hangs keeps the other processes too. */
  get isHeldUp(): boolean {
    // A host that stops also waits for one that hangs in its start.
    const suspects =
      this.ledger.stopping && this.#running.size > 0 ? this.ledger.processes : [...this.#running];
    return suspects.some(({ frozen }) => frozen);
  }

  started(process: Process): void {
    const { ledger } = this;
    // One that has hung may wake up with a start that the host has given up on.
    if (!ledger.hurt.has(process)) {
      const isActive = ledger.generations.some((seats) =>
        seats.get(process.extension)?.pids.has(process.pid),
      );
      ledger.demand(isActive, 'P4', `the service in ${named(process)} was started before its cutover.`);
      const rival = [...this.#running].find(
        (it) => it.extension === process.extension && !ledger.hurt.has(it),
      );
      ledger.demand(!rival, 'P4', `the service of "${process.extension}" was started while it was running.`);
    }
    this.#running.add(process);
  }

  stopped(process: Process): void {
    this.#running.delete(process);
  }

  /** When nothing more can happen without time passing. */
  check(): void {
    const { ledger } = this;
    const running = [...this.#running].filter((it) => !ledger.hurt.has(it));
    for (const process of running)
      ledger.demand(process.running, 'P7', `${named(process)} was ended before its service was stopped.`);
    // Services start and stop in order, so one that hangs holds the others up.
    if (ledger.stopping || ledger.isHandover || ledger.processes.some(({ frozen }) => frozen)) return;
    for (const process of running)
      ledger.demand(ledger.isShown(process), 'P4', `the service in ${named(process)} outlived its cutover.`);
    // Those that run on demand are given none, or they would never sleep.
    for (const seat of ledger.world.idleMs === undefined ? ledger.seats.values() : []) {
      const problem = `the service in ${named(seat.process)} does not run, though that is active.`;
      ledger.demand(ledger.hurt.has(seat.process) || running.includes(seat.process), 'P4', problem);
    }
  }
}
