import type { HostEvent } from '../../ports/events.js';
import { EventRules } from './events.js';
import { isLeft, Ledger, named, type Files, type Process, type World } from './ledger.js';
import { ReloadRules } from './reloads.js';
import { ServiceRules } from './services.js';
import { SleepRules } from './sleep.js';
import { StateRules } from './state.js';
import { WatchRules } from './watch.js';
import { WorkRules } from './work.js';

/** Watches one host, and says which of P1 to P8 it has broken. */
export class Oracle {
  readonly ledger: Ledger;
  readonly reloads: ReloadRules;
  readonly work: WorkRules;
  readonly events: EventRules;
  readonly state: StateRules;
  readonly services: ServiceRules;
  readonly sleep: SleepRules;
  readonly #watch: WatchRules;
  /** Effects that processes have asked for of their own accord, and that have not been had. */
  readonly #owed = new Map<Process, number>();

  constructor(world: World) {
    this.ledger = new Ledger(world);
    this.reloads = new ReloadRules(this.ledger);
    this.work = new WorkRules(this.ledger);
    this.events = new EventRules(this.ledger);
    this.state = new StateRules(this.ledger);
    this.services = new ServiceRules(this.ledger);
    this.sleep = new SleepRules(this.ledger);
    this.#watch = new WatchRules(this.ledger);
  }

  hear(event: HostEvent): void {
    if (event.type === 'reload.state' && event.cause) {
      const begins = event.state === 'planning' || (event.state === 'committing' && event.cause === 'join');
      if (begins) this.reloads.began(event.cause);
      if (begins && this.reloads.job?.readsAll) this.#watch.read();
    }
    if (event.type === 'reload.finished') this.reloads.finished(event.report);
    if (event.type === 'sidecar.state' && event.state === 'ready') this.#cameUp(event.key, event.pid);
    if (event.type === 'sidecar.state' && event.phase === 'fallingAsleep') this.#fellAsleep(event.pid);
    if (event.type === 'sidecar.spawned') this.#spawned(event.key, event.pid);
    if (event.type === 'warning') this.events.warned(event.extension, event.error.code);
    this.#excuse();
  }

  edited(name: string, files: Files): void {
    this.ledger.files.set(name, files);
    this.#watch.edited(name);
    this.#excuse();
  }

  launched(process: Process): void {
    // A host goes on supervising until its events are delivered and its services stopped.
    const isLate = this.ledger.stopping && !this.events.hasUnhandled && !this.services.isHeldUp;
    this.ledger.demand(!isLate, 'P7', `${named(process)} was started after stop().`);
    this.reloads.launched(process);
    this.ledger.processes.push(process);
    if (!process.running) this.hurt(process);
  }

  hurt(process: Process): void {
    this.ledger.hurt.add(process);
    this.#excuse(process);
  }

  crashed(process: Process): void {
    if (!this.ledger.hurt.has(process)) this.ledger.crashed.add(process);
    this.hurt(process);
  }

  askedForEffect(process: Process): void {
    this.#owed.set(process, (this.#owed.get(process) ?? 0) + 1);
  }

  /** The host has carried out an effect that belongs to no call. */
  hadEffect(process: Process): void {
    const { ledger } = this;
    const isActive = ledger.seats.has(process.extension) && ledger.isShown(process);
    ledger.demand(isActive, 'P4', `${named(process)} had an effect from outside the active generation.`);
    this.#owed.set(process, (this.#owed.get(process) ?? 0) - 1);
  }

  stopped(): void {
    for (const process of this.ledger.processes)
      this.ledger.demand(!isLeft(process), 'P7', `${named(process)} was left after stop().`);
  }

  /** The promises broken so far. With `atRest`, also those by which something should have happened by now. */
  verdict(atRest: boolean): string[] {
    if (atRest) {
      this.reloads.check();
      this.work.check({
        isReloading: this.reloads.job !== undefined,
        isFlushing: this.events.hasUnhandled,
      });
      this.events.check();
      if (!this.reloads.job) this.#watch.check();
      this.#checkSeats();
      this.#checkLeaks();
    }
    return [...new Set(this.ledger.broken)];
  }

  #excuse(hurt?: Process): void {
    this.work.excuse(hurt);
    this.events.excuse();
    for (const process of this.sleep.unwakeable()) this.hurt(process);
  }

  #fellAsleep(pid: number | undefined): void {
    const process = this.ledger.process(pid);
    if (!process) return;
    const hasWork = [...this.work.open].some(({ heldBy }) => heldBy === process);
    this.sleep.fellAsleep(process, hasWork || this.events.busy.includes(process));
  }

  /** A wake is no part of the reload that may be running. */
  #spawned(key: string, pid: number | undefined): void {
    // One that has crashed at once has no pid by now.
    const process = pid === undefined ? this.ledger.processes.at(-1) : this.ledger.process(pid);
    const launched = this.reloads.job?.launched;
    if (process && this.sleep.spawned(process, key) && launched?.at(-1) === process) launched.pop();
  }

  /** A restart takes over its seat, in whichever generations that is. */
  #cameUp(key: string, pid: number | undefined): void {
    const { ledger } = this;
    const process = ledger.process(pid);
    ledger.keys.set(pid, key);
    const seat = ledger.allSeats.find((it) => ledger.keys.get(it.process.pid) === key);
    if (process) this.sleep.busy(process);
    if (!process || !seat) return;
    ledger.demand(
      process.revision === seat.revision,
      'P1',
      `a restart brought ${named(process)} into a generation that had revision ${seat.revision}.`,
    );
    seat.process = process;
    seat.pids.add(process.pid);
  }

  #checkSeats(): void {
    const { ledger } = this;
    const { generation } = ledger.world.snapshot();
    ledger.demand(generation === ledger.generation, 'P4', `generation ${generation} came without a reload.`);
    for (const seat of ledger.seats.values()) {
      const { process, yielding } = seat;
      if (ledger.stopping || yielding || ledger.hurt.has(process)) continue;
      if (ledger.asleep.has(process)) {
        ledger.demand(ledger.isServing(process.extension), 'P3', `${named(process)} was lost in its sleep.`);
        continue;
      }
      ledger.demand(
        process.running && ledger.isShown(process) && ledger.isServing(process.extension),
        'P3',
        `${named(process)} no longer serves, though it is sound and no reload has replaced it.`,
      );
      ledger.demand(
        !this.#owed.get(process),
        'P4',
        `${named(process)} is active, but its effect was not had.`,
      );
    }
  }

  /** Every process that could leave if it were asked must have a reason to stay. */
  #checkLeaks(): void {
    const { ledger } = this;
    const held = [...this.work.open].flatMap((work) => this.work.seatsOf(work));
    const { busy } = this.events;
    if (this.services.isHeldUp || (ledger.stopping && this.events.hasUnhandled)) return;
    const lingering = ledger.processes.filter(
      (it) => it.frozen || busy.includes(it) || (it.running && ledger.hurt.has(it)),
    );
    const isNeededBy = ({ extension }: Process, name: string) =>
      ledger.world.roles.some((role) => role.name === extension && role.needs.includes(name));

    for (const process of ledger.processes) {
      if (!isLeft(process) || process.frozen) continue;
      const isWanted =
        ledger.isShown(process) ||
        held.some((seat) => seat.process === process && !ledger.isOverdue(seat)) ||
        (this.reloads.job && !ledger.allSeats.some(({ pids }) => pids.has(process.pid)));
      const outlastsDependent = lingering.some((other) => isNeededBy(other, process.extension));
      ledger.demand(
        (isWanted && !ledger.stopping) || outlastsDependent || busy.includes(process),
        'P7',
        `${named(process)} still runs, though nothing holds it.`,
      );
    }
  }
}
