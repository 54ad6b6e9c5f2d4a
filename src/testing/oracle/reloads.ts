import type { ReloadReport } from '../../contract/reload-report.js';
import type { ReloadCause } from '../../ports/events.js';
import { isLeft, named, type Files, type Ledger, type Process, type Role, type Seat } from './ledger.js';

export interface Request {
  readonly force: boolean;
  /** That of the first reload to begin after it. */
  report?: ReloadReport;
}

/** A reload, a join or a recovery, and how things stood as it began. */
interface Job {
  readonly cause: ReloadCause;
  readonly readsAll: boolean;
  readonly beganAt: number;
  readonly requests: readonly Request[];
  readonly files: ReadonlyMap<string, Files>;
  /** Seated, and never hurt: without these, or a required one, it must not commit. */
  readonly sound: ReadonlySet<string>;
  /** Those whose failure may roll it back. */
  readonly vital: ReadonlySet<string>;
  readonly stopped: ReadonlySet<string>;
  readonly launched: Process[];
}

/** What a reload may and must do: P3, P5, P6, and the generation numbers of P4. */
export class ReloadRules {
  job: Job | undefined;
  #waiting: Request[] = [];
  /** What the last reload to commit had read. A late extension joins with that. */
  readonly #adopted = new Map<string, number>();
  /** Replaced alone after a crash: their dependents follow at the next reload. */
  readonly #recovered = new Set<string>();

  constructor(private readonly ledger: Ledger) {}

  requested(force: boolean): Request {
    const request = { force };
    this.#waiting.push(request);
    return request;
  }

  answered(request: Request, report: ReloadReport | undefined): void {
    const { ledger } = this;
    if (ledger.stopping) return;
    const wasFailedStart = !report && request.report?.generation === 0;
    ledger.demand(
      wasFailedStart || (report && JSON.stringify(report) === JSON.stringify(request.report)),
      'P5',
      'reload() did not resolve with the report of the first reload that began after it.',
    );
  }

  began(cause: ReloadCause): void {
    const { ledger } = this;
    const { roles } = ledger.world;
    const readsAll = cause !== 'join' && cause !== 'recovery';
    const requests = readsAll ? this.#waiting.splice(0) : [];
    ledger.demand(!this.job, 'P5', 'a reload began while another was running.');
    ledger.demand(
      !readsAll || cause === 'watch' || requests.length > 0,
      'P5',
      'a reload began that nobody had asked for.',
    );

    const names = (test: (role: Role) => boolean) => new Set(roles.filter(test).map(({ name }) => name));
    const vital = roles.filter(({ name, required }) => required || ledger.isServing(name));
    const job = (this.job = {
      cause,
      readsAll,
      beganAt: ledger.world.now(),
      requests,
      files: new Map(ledger.files),
      sound: names(({ name }) => ledger.isSound(ledger.seats.get(name))),
      vital: new Set(vital.flatMap(({ name, needs }) => [name, ...needs])),
      stopped: names(({ name }) => (ledger.status(name)?.state ?? 'stopped') === 'stopped'),
      launched: [],
    });
    for (const seat of ledger.seats.values())
      if (seat.role.stopFirst && !this.#mustBeKept(job, seat.role)) seat.yielding = true;
  }

  launched(process: Process): void {
    const { ledger, job } = this;
    const role = ledger.world.roles.find(({ name }) => name === process.extension);
    const rival = ledger.processes.find((other) => other.extension === process.extension && isLeft(other));
    ledger.demand(!(role?.stopFirst && rival), 'P2', `stop-first "${role?.name}" had two processes at once.`);
    const isNeedless =
      role && ledger.isSound(ledger.seats.get(role.name)) && (!job || this.#mustBeKept(job, role));
    const mayBeRestart = ledger.allSeats.some(
      (seat) =>
        seat.role === role &&
        !seat.process.running &&
        (ledger.hurt.has(seat.process) || ledger.asleep.has(seat.process)) &&
        seat.revision === process.revision,
    );
    ledger.demand(
      !isNeedless || mayBeRestart,
      'P6',
      `"${process.extension}" was started again, though nothing of it had changed.`,
    );
    job?.launched.push(process);
  }

  finished(report: ReloadReport): void {
    const { ledger, job } = this;
    this.job = undefined;
    if (!job) return ledger.demand(false, 'P5', 'a reload finished that had not begun.');
    for (const request of job.requests) request.report = report;

    const expected = ledger.generation + Number(report.status === 'committed');
    ledger.demand(
      report.generation === expected && ledger.world.snapshot().generation === expected,
      'P4',
      `generation ${ledger.generation} was followed by ${report.generation}, in a reload that was ${report.status}.`,
    );
    const before = ledger.seats;
    if (report.status === 'rolled-back') this.#rolledBack(job, report);
    else this.#committed(job, report);

    for (const seat of before.values()) {
      const stays = ledger.seats.get(seat.role.name) === seat;
      if (!stays) seat.replacedAt = ledger.world.now();
      else if (seat.yielding && !ledger.isServing(seat.role.name)) ledger.hurt.add(seat.process);
      else seat.yielding = false;
    }
  }

  /** When nothing more can happen without time passing. */
  check(): void {
    const { ledger, job } = this;
    if (ledger.stopping) return;
    ledger.demand(job ?? this.#waiting.length === 0, 'P5', 'a reload was asked for, and none is running.');
    const isHeldUp =
      ledger.processes.some((process) => process.frozen || (process.running && !isLeft(process))) ||
      ledger.isHandover;
    ledger.demand(!job || isHeldUp, 'P5', 'a reload does not end, though nothing holds it up.');
  }

  #committed(job: Job, report: ReloadReport): void {
    const { ledger } = this;
    const seats = new Map<string, Seat>();
    for (const role of ledger.world.roles) {
      const { name } = role;
      const old = ledger.seats.get(name);
      const rereads = job.readsAll || (job.cause === 'recovery' && old && report.started.includes(name));
      if (rereads) this.#adopted.set(name, job.files.get(name)?.revision ?? 0);
      if (job.readsAll) this.#recovered.delete(name);
      else if (rereads) this.#recovered.add(name);

      if (report.started.includes(name)) {
        const seat = this.#seat(role);
        if (seat) seats.set(name, seat);
        continue;
      }
      if (old && ledger.isServing(name)) seats.set(name, old);
      if (job.readsAll) this.#notStarted(job, role, seats.has(name), report);
    }

    const isSame =
      seats.size === ledger.seats.size && [...seats].every(([id, it]) => ledger.seats.get(id) === it);
    const allWereSound = job.sound.size === ledger.world.roles.length;
    if (report.status === 'unchanged')
      return ledger.demand(
        report.started.length === 0,
        'P4',
        'new processes serve under an old generation number.',
      );
    ledger.demand(
      !(isSame && allWereSound),
      'P6',
      'a generation was committed in which nothing had changed.',
    );
    ledger.generations.push(seats);
  }

  #seat(role: Role): Seat | undefined {
    const { ledger } = this;
    const { name } = role;
    const process = ledger.process(ledger.status(name)?.pid);
    ledger.demand(process && ledger.isServing(name), 'P3', `"${name}" was committed before it was ready.`);
    if (!process) return undefined;
    const { revision, pid } = process;
    const wanted = this.#adopted.get(name) ?? 0;
    // A process that is slow to get its turn reads whatever is there by then.
    ledger.demand(
      revision >= wanted,
      'P5',
      `"${name}" was committed at revision ${revision}, not ${wanted}.`,
    );
    return { role, revision, process, pids: new Set([pid]) };
  }

  #notStarted(job: Job, role: Role, isKept: boolean, report: ReloadReport): void {
    const { ledger } = this;
    const { name, required, needs, retried } = role;
    const isStale = this.#isChanged(job, name) || needs.some((need) => this.#isChanged(job, need));
    const wasHurt = job.launched.some((process) => process.extension === name && ledger.hurt.has(process));
    const diedMeanwhile = ledger.seats.has(name) && !ledger.isSound(ledger.seats.get(name)) && !isStale;
    ledger.demand(
      isKept || diedMeanwhile || !(required || job.sound.has(name)),
      'P3',
      `a reload was ${report.status} without "${name}", which is ${required ? 'required' : 'serving'}.`,
    );
    ledger.demand(
      !(isKept && this.#isChanged(job, name)),
      'P5',
      `a reload was ${report.status}, but "${name}" still runs what it ran before its edit.`,
    );
    const isDue = job.stopped.has(name) && retried && needs.length === 0 && !ledger.files.get(name)?.flaw;
    ledger.demand(
      !isDue || job.files.get(name)?.flaw || wasHurt || ledger.world.now() > job.beganAt,
      'P6',
      `"${name}" was stopped, and a reload did not start it.`,
    );
  }

  #rolledBack(job: Job, report: ReloadReport): void {
    const { ledger } = this;
    for (const process of job.launched)
      ledger.demand(
        !isLeft(process) || ledger.isShown(process),
        'P3',
        `${named(process)} outlived its rollback.`,
      );
    if (ledger.stopping) return;

    const { roles, limits } = ledger.world;
    const isNeeded = (name: string) => roles.some(({ needs }) => needs.includes(name));
    const couldFail = (name: string) =>
      job.files.get(name)?.flaw === 'manifest' ||
      job.launched.some((it) => it.extension === name && ledger.hurt.has(it)) ||
      (isNeeded(name) && ledger.processes.some((it) => it.extension === name && ledger.hurt.has(it)));
    const isExcused =
      [...job.vital].some(couldFail) ||
      ledger.world.now() - job.beganAt >= limits.startMs ||
      (ledger.generation === 0 && [...job.files.values()].some(({ flaw }) => flaw === 'manifest'));
    const why = report.failed[0]?.error.message;
    ledger.demand(isExcused, 'P3', `a reload was rolled back though all that it needed was sound: ${why}`);
    ledger.demand(why, 'P3', 'a reload was rolled back, and its report names no cause.');
  }

  #isChanged(job: Job, name: string): boolean {
    const { revision, flaw } = job.files.get(name) ?? {};
    const seat = this.ledger.seats.get(name);
    const isForced = job.requests.some(({ force }) => force);
    return isForced || flaw === 'manifest' || (seat !== undefined && seat.revision !== revision);
  }

  #mustBeKept(job: Job, { name, needs }: Role): boolean {
    if (!job.readsAll) return job.sound.has(name);
    const isAsPlanned = (it: string) =>
      job.sound.has(it) && !this.#isChanged(job, it) && this.#adopted.get(it) === job.files.get(it)?.revision;
    return [name, ...needs].every(isAsPlanned) && !needs.some((need) => this.#recovered.has(need));
  }
}
