import { filter, firstValueFrom, Subject } from 'rxjs';
import { fromCallback, type Actor } from 'xstate';
import type { Instance } from '../actors/sidecar/instance.js';
import type { Sidecar } from '../actors/sidecar/sidecar.js';
import type { Contribution } from '../contract/kind.js';
import type { TableEntry } from '../generations/contributions.js';
import type { Generation } from '../generations/generation.js';
import { PillionError } from '../base/errors.js';
import { contributionMachine, type ContributionEvent } from '../machines/contribution.js';
import { Call } from '../ports/work.js';
import { asRefusal, reportInvoke } from './invocation.js';
import type { CallContext } from './context.js';
import { Target } from './target.js';

/** A contribution with a lifecycle, in one process. A restart makes another. */
interface Placement {
  readonly entry: TableEntry & { readonly sidecar: Sidecar };
  readonly instance: Instance | undefined;
  readonly generation: Generation;
}

/** One whose start has begun. */
interface Life extends Placement {
  readonly actor: Actor<typeof contributionMachine>;
}

/**
 * Keeps the contributions that have a lifecycle running as the active generation has them. It stops what is no longer
 * wanted, last started first, and only then starts what is, in order. A stop does not wait for another's slow start:
 * its process has only so long.
 */
export class Lifecycles {
  /** In the order of their starts. */
  readonly #lives = new Set<Life>();
  #wanted = new Map<Contribution, Placement>();
  /** When each draining sidecar's time to shut down is over. */
  readonly #deadlines = new WeakMap<Sidecar, number>();
  readonly #changes$ = new Subject<void>();

  constructor(private readonly context: CallContext) {}

  /** Call it whenever a generation or a sidecar has changed. Resolves when there is nothing left to do. */
  settle(): Promise<void> | undefined {
    this.#wanted = new Map(wantedBy(this.context).map((it) => [it.entry.listed, it]));
    this.#advance();
    return this.#waitWhile(() => this.#in('starting', 'cleaningUp', 'stopping').length > 0);
  }

  /** Resolves when nothing of this draining sidecar's is running any more. */
  leave(sidecar: Sidecar): Promise<void> | undefined {
    const { clock, timeouts } = this.context.settings;
    this.#deadlines.set(sidecar, clock.now() + timeouts.shutdownMs);
    void this.settle();
    return this.#waitWhile(() => this.runningIn(sidecar).length > 0);
  }

  /** Call it when a contribution's machine has taken an event. */
  review(): void {
    this.#advance();
    this.#changes$.next();
  }

  /** Its contributions whose start has begun, and whose stop has not ended. */
  runningIn(sidecar: Sidecar): TableEntry[] {
    const lives = this.#in('starting', 'cleaningUp', 'running', 'stopping');
    return lives.map(({ entry }) => entry).filter((entry) => entry.sidecar === sidecar);
  }

  #in(...states: ('starting' | 'cleaningUp' | 'running' | 'stopping' | 'failed')[]): Life[] {
    return [...this.#lives].filter(({ actor }) => states.some((state) => actor.getSnapshot().matches(state)));
  }

  #waitWhile(isBusy: () => boolean): Promise<void> | undefined {
    return isBusy() ? firstValueFrom(this.#changes$.pipe(filter(() => !isBusy()))) : undefined;
  }

  /** Tells the next machine to stop, or starts the next. It runs again whenever a start or a stop has ended. */
  #advance(): void {
    for (const life of this.#in('failed')) if (hasLostItsProcess(life)) stop(life);
    const isUnwanted = ({ entry, instance }: Life) => this.#wanted.get(entry.listed)?.instance !== instance;
    const [starting] = this.#in('starting', 'cleaningUp');
    if (starting && isUnwanted(starting)) return stop(starting);
    if (this.#in('stopping').length > 0) return;
    const unwanted = this.#in('running').findLast(isUnwanted);
    if (unwanted) return stop(unwanted);
    if (starting) return;
    const begun = new Set([...this.#lives].map(({ entry }) => entry.listed));
    const due = [...this.#wanted.values()].find(
      ({ entry }) => !begun.has(entry.listed) && entry.sidecar.peerFor(true),
    );
    if (due) this.#start(due);
  }

  #start(placement: Placement): void {
    const { sidecar, kind, listed } = placement.entry;
    const call = new Call();
    const operation = (run: () => Promise<ContributionEvent['type']>) =>
      fromCallback(({ sendBack }) => {
        void run().then((type) => {
          sendBack({ type });
          this.review();
        });
      });
    const logic = contributionMachine.provide({
      actors: {
        start: operation(async () => outcomeOf(await this.#run(placement, 'start', call), call)),
        stop: operation(() => this.#run(placement, 'stop', new Call()).then(() => 'stop.ended')),
      },
      actions: { cancelStart: () => call.abort(noLongerWanted()) },
    });
    const { machines } = this.context;
    const actor = machines.create(`${sidecar.key} ${kind} ${sidecar.clean(listed.id)}`, logic);
    const life = { ...placement, actor };
    this.#lives.add(life);
    // One that has lost its name to another may get it back, and is then started anew.
    const complete = () => {
      this.#lives.delete(life);
      machines.actors.delete(actor);
    };
    actor.subscribe({ complete });
    actor.start();
  }

  /** Half of what is left to the process that must leave first, so that however many hang, the next has its turn. */
  #timeToStop(): number {
    const { clock, timeouts } = this.context.settings;
    const left = this.#in('running', 'stopping').map(
      ({ entry }) => (this.#deadlines.get(entry.sidecar) ?? 0) - clock.now(),
    );
    return Math.ceil(Math.min(timeouts.shutdownMs, ...left.filter((ms) => ms > 0)) / 2);
  }

  /** Unlike a call, it reaches a sidecar that has begun to drain, and never waits for a restart. */
  async #run(
    { entry, instance, generation }: Placement,
    step: 'start' | 'stop',
    call: Call,
  ): Promise<PillionError | undefined> {
    // Not in the middle of the transition that has called.
    await Promise.resolve();
    const { context } = this;
    const { kind, sidecar, listed } = entry;
    const { hosted } = generation.contributions(kind);
    const lifecycle = hosted.kind.lifecycle!;
    const peer = sidecar.instance === instance ? sidecar.peerForObservations() : undefined;
    if (!peer || !listed.operations.includes(lifecycle[step])) return undefined;

    call.generation = generation;
    const target = new Target(context, generation, entry, { operation: lifecycle[step] });
    const invoke = { context, target, call, skipped: [] };
    const began = context.settings.clock.now();
    const longest = step === 'stop' ? this.#timeToStop() : Infinity;
    const timeoutMs = Math.min(target.timeoutMs, longest);
    const work = sidecar.beginUnattended(call, { what: target.what, timeoutMs });
    try {
      const { request } = await target.checkInput(lifecycle.input?.(listed, hosted.options) ?? {});
      const failure = call.failure ?? work.failure;
      if (failure) throw failure;
      await target.checkOutput(await peer.contributions!.invoke(request, work));
      reportInvoke(invoke, began, 'completed');
      return undefined;
    } catch (thrown) {
      const error = asRefusal(thrown, target);
      const isCancelled = error === call.failure;
      reportInvoke(invoke, began, isCancelled ? 'cancelled' : 'failed', error);
      if (!isCancelled) context.events.warn(error);
      return error;
    } finally {
      work.finish();
    }
  }
}

/** Those that should be running, in order: what an extension depends on starts before it. */
function wantedBy({ holds: { active: generation }, isStopped }: CallContext): Placement[] {
  if (!generation || isStopped) return [];
  return [...generation.tables.values()]
    .flatMap(({ entries, hosted }) => {
      const start = hosted.kind.lifecycle?.start;
      const isWanted = (entry: TableEntry): entry is Placement['entry'] =>
        !!entry.sidecar?.isServing && entry.listed.operations.includes(start!);
      return start === undefined ? [] : entries.filter(isWanted);
    })
    .sort((a, b) => generation.rankOf(a.sidecar) - generation.rankOf(b.sidecar))
    .map((entry) => ({ entry, instance: entry.sidecar.instance, generation }));
}

function stop({ actor }: Life): void {
  if (actor.getSnapshot().can({ type: 'stop' })) actor.send({ type: 'stop' });
}

function hasLostItsProcess({ entry: { sidecar }, instance }: Life): boolean {
  return !sidecar.isServing || sidecar.instance !== instance;
}

function outcomeOf(error: PillionError | undefined, call: Call): ContributionEvent['type'] {
  if (!error) return 'start.succeeded';
  if (error.code === 'CALL_TIMEOUT') return 'start.timedOut';
  return error === call.failure ? 'start.cancelled' : 'start.failed';
}

function noLongerWanted(): PillionError {
  return new PillionError('ABORTED', {
    message: 'The start was given up: its extension has been replaced or is stopping.',
    hint: 'Nothing is needed.',
  });
}
