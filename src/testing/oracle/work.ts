import { named, type Ledger, type Process, type Seat } from './ledger.js';

/** A call, a stream, a pin or a user's command, from its beginning to its end. */
export interface Work {
  readonly kind: 'call' | 'tool call' | 'stream' | 'pin' | 'command';
  readonly beganAt: number;
  /** The generation that was active as it began. */
  readonly from: number;
  readonly pin?: Work;
  /** The extension that a stream comes from, or whose tool is called. */
  readonly provider?: string;
  /** It writes to that extension's state, and so may have to wait for a migration. */
  readonly writes?: boolean;
  /** Known for a pin from its first use. */
  generation?: number;
  /** The test keeps it from ending. */
  held: boolean;
  heldBy?: Process;
  /** Extensions that were in trouble while it was open. */
  readonly excused: Set<string>;
  readonly asked: Set<string>;
  /** It may have had to wait for a restart, a wake or a handover, and so may take a later generation. */
  mayWait: boolean;
}

export interface Failure {
  readonly code?: string;
  readonly extension?: string;
  readonly message: string;
}

export interface CallResult {
  readonly generation: number;
  /** The pids that the payload has passed. */
  readonly trail: readonly number[];
  readonly skipped: readonly { readonly extension: string; readonly code: string }[];
}

export interface ToolResult {
  /** The pids that the arguments have passed, that of the tool, and those that the result has passed. */
  readonly before: readonly number[];
  readonly ranIn: number;
  readonly trail: readonly number[];
  readonly skipped?: CallResult['skipped'];
}

/** What calls, streams and pins may see: P1, P2 and P8. */
export class WorkRules {
  readonly open = new Set<Work>();
  /** How many calls and streams have ended well on a generation that was no longer active. */
  overlaps = 0;

  constructor(private readonly ledger: Ledger) {}

  begin(kind: Work['kind'], facts: Partial<Pick<Work, 'pin' | 'provider' | 'held' | 'writes'>> = {}): Work {
    const { ledger } = this;
    const work: Work = {
      kind,
      beganAt: ledger.world.now(),
      from: facts.pin?.from ?? ledger.generation,
      held: false,
      excused: new Set(),
      asked: new Set(),
      mayWait: [...ledger.seats.values()].some(
        (seat) => seat.yielding || !ledger.isSound(seat) || ledger.asleep.has(seat.process),
      ),
      ...facts,
    };
    this.open.add(work);
    this.excuse();
    return work;
  }

  /** Called whenever trouble may have begun: by the time that work fails, a restart may have ended it. */
  excuse(hurt?: Process): void {
    const { ledger } = this;
    for (const work of this.open) {
      for (const seats of this.#generationsOf(work)) {
        for (const { name } of ledger.world.roles) {
          const seat = seats.get(name);
          const isDown = !seat || (ledger.hurt.has(seat.process) && !ledger.mustRestart(seat));
          if (isDown || seat.process === hurt || (work.pin && seat.yielding)) work.excused.add(name);
        }
      }
    }
  }

  asked(work: Work, extension: string): void {
    this.ledger.demand(!work.asked.has(extension), 'P8', `a ${work.kind} was sent to "${extension}" twice.`);
    work.asked.add(extension);
  }

  called(work: Work, { generation, trail, skipped }: CallResult): void {
    this.#passed(work, this.#endOn(work, generation), trail, skipped);
  }

  /** A tool has begun to run, on arguments that have passed these pids. */
  toolRan(checkedBy: readonly number[]): void {
    const { ledger } = this;
    for (const { name, required } of ledger.world.roles) {
      const hasChecked = checkedBy.some((pid) => ledger.process(pid)?.extension === name);
      ledger.demand(hasChecked || !required, 'P8', `a tool ran unchecked by "${name}", which is required.`);
    }
  }

  /** A result names no generation, so it is taken to be on the first that has all who had a part in it. */
  toolCalled(work: Work, { before, ranIn, trail, skipped = [] }: ToolResult): void {
    const { ledger } = this;
    const has = (seats: ReadonlyMap<string, Seat>, pid: number) =>
      [...seats.values()].some(({ pids }) => pids.has(pid));
    const seats = this.#generationsOf(work).find((it) =>
      [...before, ranIn, ...trail].every((pid) => has(it, pid)),
    );
    ledger.demand(seats, 'P1', 'a tool call and its hooks were not all on the generation that it began on.');
    this.open.delete(work);
    if (!seats) return;
    if (seats !== ledger.seats) this.overlaps++;
    for (const pids of [before, trail]) this.#passed(work, seats, pids, skipped);
  }

  #passed(
    work: Work,
    seats: ReadonlyMap<string, Seat>,
    trail: readonly number[],
    skipped: CallResult['skipped'],
  ): void {
    const { ledger } = this;
    const generation = ledger.generations.indexOf(seats);
    const passed = trail.flatMap((pid) => ledger.process(pid) ?? []);
    for (const process of passed) {
      const belongs = seats.get(process.extension)?.pids.has(process.pid);
      ledger.demand(belongs, 'P1', `a call on generation ${generation} passed ${named(process)} of another.`);
    }
    for (const { name, required } of ledger.world.roles) {
      if (passed.some(({ extension }) => extension === name)) continue;
      const skip = skipped.find(({ extension }) => extension === name);
      ledger.demand(!required, 'P8', `a call went through unchecked by "${name}", which is required.`);
      ledger.demand(
        work.excused.has(name),
        'P2',
        `a call left out "${name}", which was sound (${skip?.code}).`,
      );
    }
  }

  /** @param chunks The pid and the number that each carried. */
  streamed(work: Work, chunks: readonly (readonly number[])[], sent: number): void {
    const { ledger } = this;
    const pid = chunks[0]?.[0] ?? 0;
    const isWhole = chunks.length === sent && chunks.every(([from, n], index) => from === pid && n === index);
    ledger.demand(isWhole, 'P2', `a stream of ${sent} chunks ended as ${JSON.stringify(chunks)}.`);
    const seat = this.seatsOf(work).find(({ pids }) => pids.has(pid));
    ledger.demand(
      seat?.role.name === work.provider,
      'P1',
      'a stream came from a process outside its generation.',
    );
    if (seat?.replacedAt !== undefined) this.overlaps++;
    this.open.delete(work);
  }

  failed(work: Work, failure: Failure): void {
    this.excuse();
    const { ledger } = this;
    const { code, extension = work.provider ?? '', message } = failure;
    const role = ledger.world.roles.find(({ name }) => name === extension);
    const itsSeats = this.seatsOf(work).filter((seat) => seat.role === role);
    const excuses: Partial<Record<string, boolean>> = {
      HOST_STOPPED: ledger.stopping,
      DRAIN_EXPIRED: itsSeats.some((seat) => ledger.isOverdue(seat)),
      STREAM_IDLE: ledger.world.now() - work.beganAt >= ledger.world.limits.streamIdleMs,
      EXTENSION_REPLACED: itsSeats.some(
        ({ yielding, process }) =>
          (work.pin && yielding) || (ledger.asleep.has(process) && ledger.hurt.has(process)),
      ),
    };
    const isItsFault = work.excused.has(extension) && (extension === work.provider || role?.required);
    ledger.demand(
      excuses[code ?? ''] ?? isItsFault,
      'P2',
      `a ${work.kind} failed for no fault: ${code}: ${message}`,
    );
    this.open.delete(work);
  }

  /** The seats that it may be keeping alive. */
  seatsOf(work: Work): Seat[] {
    return this.#generationsOf(work).flatMap((seats) => [...seats.values()]);
  }

  /** When nothing more can happen without time passing. */
  check({ isReloading, isFlushing }: Record<'isReloading' | 'isFlushing', boolean>): void {
    const { ledger } = this;
    for (const work of this.open) {
      if (work.kind !== 'pin' && work.kind !== 'command') {
        const hasReason =
          work.held || ledger.isHandover || work.excused.size > 0 || (work.writes && isReloading);
        ledger.demand(
          hasReason && (!ledger.stopping || isFlushing),
          'P2',
          `a ${work.kind} hangs, though nothing holds it up.`,
        );
      }
      if (work.generation === undefined || ledger.stopping) continue;
      for (const seat of this.seatsOf(work)) {
        ledger.demand(
          seat.process.running ||
            ledger.asleep.has(seat.process) ||
            seat.yielding ||
            ledger.hurt.has(seat.process) ||
            ledger.isOverdue(seat),
          'P2',
          `${named(seat.process)} was stopped while a pin held it.`,
        );
      }
    }
  }

  #endOn(work: Work, generation: number): ReadonlyMap<string, Seat> {
    const { ledger } = this;
    const seats = ledger.generations[generation];
    ledger.demand(
      seats && this.#generationsOf(work).includes(seats),
      'P1',
      `a call that began on generation ${work.pin?.generation ?? work.from} ended on ${generation}.`,
    );
    if (work.pin) work.pin.generation ??= generation;
    if (generation < ledger.generation) this.overlaps++;
    this.open.delete(work);
    return seats ?? new Map();
  }

  /** Those that it may be on. */
  #generationsOf(work: Work): ReadonlyMap<string, Seat>[] {
    const { generation, from, mayWait, kind } = work.pin ?? work;
    const first = generation ?? from;
    const isOpenEnded = generation === undefined && (mayWait || kind === 'command');
    return this.ledger.generations.slice(first, isOpenEnded ? undefined : first + 1);
  }
}
