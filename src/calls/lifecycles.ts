import type { Instance } from '../actors/sidecar/instance.js';
import type { Sidecar } from '../actors/sidecar/sidecar.js';
import type { Contribution } from '../contract/kind.js';
import type { Entry } from '../generations/contributions.js';
import type { Generation } from '../generations/generation.js';
import { PillionError } from '../base/errors.js';
import { Call } from '../ports/work.js';
import { asRefusal, reportInvoke } from './invocation.js';
import type { CallContext } from './context.js';
import { Target } from './target.js';

/** A contribution with a lifecycle, in one process. A restart makes another. */
interface Life {
  readonly entry: Entry & { readonly sidecar: Sidecar };
  readonly instance: Instance | undefined;
  readonly generation: Generation;
}

/**
 * Keeps the contributions that have a lifecycle running as the active generation has them. It stops what is no longer
 * wanted, last started first, and only then starts what is, in order. A stop does not wait for another's slow start:
 * its process has only so long.
 */
export class Lifecycles {
  /** In the order of their starts. */
  readonly #running: Life[] = [];
  /** The process in which each was last started, well or not. It is not started twice in one. */
  readonly #tried = new WeakMap<Contribution, Instance | undefined>();
  #wanted = new Map<Contribution, Life>();
  #starting: { readonly life: Life; readonly call: Call } | undefined;
  #isStopping = false;
  /** When each draining sidecar's time to shut down is over. */
  readonly #deadlines = new WeakMap<Sidecar, number>();
  readonly #waiters = new Set<() => void>();

  constructor(private readonly context: CallContext) {}

  /** Call it whenever a generation or a sidecar has changed. Resolves when there is nothing left to do. */
  settle(): Promise<void> | undefined {
    this.#wanted = new Map(livesOf(this.context).map((life) => [life.entry.listed, life]));
    this.#advance();
    const isBusy = () => this.#isStopping || this.#starting !== undefined;
    return isBusy() ? this.#waitWhile(isBusy) : undefined;
  }

  /** Resolves when nothing of this draining sidecar's is running any more. */
  leave(sidecar: Sidecar): Promise<void> {
    const { clock, timeouts } = this.context.settings;
    this.#deadlines.set(sidecar, clock.now() + timeouts.shutdownMs);
    void this.settle();
    return this.#waitWhile(() => this.runningIn(sidecar).length > 0);
  }

  /** Its contributions whose start has begun, and whose stop has not ended. */
  runningIn(sidecar: Sidecar): Entry[] {
    const lives = this.#starting ? [...this.#running, this.#starting.life] : this.#running;
    return lives.map(({ entry }) => entry).filter((entry) => entry.sidecar === sidecar);
  }

  async #waitWhile(isBusy: () => boolean): Promise<void> {
    while (isBusy()) await new Promise<void>((resolve) => this.#waiters.add(resolve));
  }

  #advance(): void {
    const starting = this.#starting;
    if (starting && !this.#isWanted(starting.life)) return starting.call.abort(noLongerWanted());
    void this.#beginStep()?.then(() => {
      this.#advance();
      for (const wake of this.#waiters) wake();
      this.#waiters.clear();
    });
  }

  #beginStep(): Promise<void> | undefined {
    if (this.#isStopping) return undefined;
    const unwanted = this.#running.findLast((life) => !this.#isWanted(life));
    if (unwanted) return this.#stop(unwanted);
    if (this.#starting) return undefined;
    for (const [listed, life] of this.#wanted) {
      const isDue = this.#tried.get(listed) !== life.instance && life.entry.sidecar.peerFor(true);
      if (isDue) return this.#start(life);
    }
    return undefined;
  }

  #isWanted({ entry, instance }: Life): boolean {
    return this.#wanted.get(entry.listed)?.instance === instance;
  }

  async #start(life: Life): Promise<void> {
    const call = new Call();
    this.#starting = { life, call };
    this.#tried.set(life.entry.listed, life.instance);
    const error = await this.#run(life, 'start', call);
    // One that was given up in the middle of its start may have begun something.
    if (error?.code === 'CALL_TIMEOUT') await this.#run(life, 'stop', new Call());
    else if (!error || error === call.failure) this.#running.push(life);
    this.#starting = undefined;
  }

  async #stop(life: Life): Promise<void> {
    this.#isStopping = true;
    await this.#run(life, 'stop', new Call());
    this.#isStopping = false;
    this.#running.splice(this.#running.indexOf(life), 1);
    // It may have lost its name to another, and get it back.
    this.#tried.delete(life.entry.listed);
  }

  /** Half of what is left to the process that must leave first, so that however many hang, the next has its turn. */
  #timeToStop(): number {
    const { clock, timeouts } = this.context.settings;
    const left = this.#running.map(({ entry }) => (this.#deadlines.get(entry.sidecar) ?? 0) - clock.now());
    return Math.ceil(Math.min(timeouts.shutdownMs, ...left.filter((ms) => ms > 0)) / 2);
  }

  /** Unlike a call, it reaches a sidecar that has begun to drain, and never waits for a restart. */
  async #run(
    { entry, instance, generation }: Life,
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
    const began = context.settings.clock.now();
    const longest = step === 'stop' ? this.#timeToStop() : Infinity;
    const work = sidecar.beginUnattended(call, {
      what: target.what,
      timeoutMs: Math.min(target.timeoutMs, longest),
    });
    try {
      const { order } = await target.checkInput(lifecycle.input?.(listed, hosted.options) ?? {});
      const failure = call.failure ?? work.failure;
      if (failure) throw failure;
      await target.checkOutput(await peer.contributions!.invoke(order, work));
      reportInvoke(context, target, call, began, 'completed');
      return undefined;
    } catch (thrown) {
      const error = asRefusal(thrown, target);
      const isCancelled = error === call.failure;
      reportInvoke(context, target, call, began, isCancelled ? 'cancelled' : 'failed', error);
      if (!isCancelled) context.events.warn(error);
      return error;
    } finally {
      work.finish();
    }
  }
}

/** Those that should be running, in order: what an extension depends on starts before it. */
function livesOf({ holds: { active: generation }, isStopped }: CallContext): Life[] {
  if (!generation || isStopped) return [];
  return [...generation.tables.values()]
    .flatMap(
      ({
        entries,
        hosted: {
          kind: { lifecycle },
        },
      }) =>
        lifecycle
          ? entries.filter(
              (entry): entry is Life['entry'] =>
                !!entry.sidecar?.isServing && entry.listed.operations.includes(lifecycle.start),
            )
          : [],
    )
    .sort((a, b) => generation.rankOf(a.sidecar) - generation.rankOf(b.sidecar))
    .map((entry) => ({ entry, instance: entry.sidecar.instance, generation }));
}

function noLongerWanted(): PillionError {
  return new PillionError('ABORTED', {
    message: 'The start was given up: its extension has been replaced or is stopping.',
    hint: 'Nothing is needed.',
  });
}
