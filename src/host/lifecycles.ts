import type { Sidecar } from '../actors/sidecar.js';
import type { Incarnation } from '../actors/incarnation.js';
import type { Generation } from '../generations/generation.js';
import { PillionError } from '../protocol/errors.js';
import { validate } from '../protocol/validate.js';
import { Call } from '../protocol/work.js';
import { asRefusal, reportInvoke, Target } from './invocation.js';
import type { Runtime } from './runtime.js';

/** A contribution with a lifecycle, in one process. A restart makes another. */
interface Life {
  readonly kind: string;
  readonly id: string;
  readonly sidecar: Sidecar;
  readonly incarnation: Incarnation | undefined;
  readonly generation: Generation;
}

/**
 * Keeps the contributions that have a lifecycle running as the active generation has them. It does one thing at a
 * time: first it stops what is no longer wanted, last started first, and then it starts what is, in order.
 */
export class Lifecycles {
  /** In the order of their starts. */
  readonly #running: Life[] = [];
  /** These are not tried again in the same process. */
  #failed: Life[] = [];
  #starting: { readonly life: Life; readonly call: Call } | undefined;
  #working: Promise<void> | undefined;
  readonly #waiters = new Set<() => void>();

  constructor(private readonly runtime: Runtime) {}

  /** Call it whenever a generation or a sidecar has changed. Resolves when there is nothing left to do. */
  settle(): Promise<void> | undefined {
    const starting = this.#starting;
    if (starting && !has(this.#wanted(), starting.life)) starting.call.abort(noLongerWanted());
    if (!this.#working && this.#next()) this.#working = this.#work();
    return this.#working;
  }

  /** Resolves when nothing of this draining sidecar's is running any more. */
  async leave(sidecar: Sidecar): Promise<void> {
    void this.settle();
    const isBusy = () =>
      this.#starting?.life.sidecar === sidecar || this.#running.some((life) => life.sidecar === sidecar);
    while (isBusy()) await new Promise<void>((resolve) => this.#waiters.add(resolve));
  }

  async #work(): Promise<void> {
    // Not in the middle of the transition that has called.
    await Promise.resolve();
    for (let step = this.#next(); step; step = this.#next()) {
      await step();
      for (const wake of this.#waiters) wake();
      this.#waiters.clear();
    }
    this.#working = undefined;
  }

  #next(): (() => Promise<void>) | undefined {
    const wanted = this.#wanted();
    this.#failed = this.#failed.filter((life) => has(wanted, life));
    const unwanted = this.#running.findLast((life) => !has(wanted, life));
    if (unwanted) return () => this.#stop(unwanted);
    const due = wanted.find(
      (life) => life.sidecar.sessionFor(true) && !has(this.#running, life) && !has(this.#failed, life),
    );
    return due && (() => this.#start(due));
  }

  #wanted(): Life[] {
    const { holds, isStopped } = this.runtime;
    const generation = holds.active;
    if (!generation || isStopped) return [];
    const lives = [...generation.tables]
      .filter(([, { hosted }]) => hosted.kind.lifecycle)
      .flatMap(([kind, { entries, hosted }]) =>
        entries
          .filter(
            ({ sidecar, listed }) =>
              sidecar.isServing && listed.operations.includes(hosted.kind.lifecycle!.start),
          )
          .map(({ sidecar, listed: { id } }) => ({
            kind,
            id,
            sidecar,
            incarnation: sidecar.incarnation,
            generation,
          })),
      );
    // What an extension depends on starts before it.
    return lives.length < 2
      ? lives
      : lives.toSorted((a, b) => generation.rankOf(a.sidecar) - generation.rankOf(b.sidecar));
  }

  async #start(life: Life): Promise<void> {
    const call = new Call();
    this.#starting = { life, call };
    const error = await this.#run(life, 'start', call);
    this.#starting = undefined;
    // One that was given up in the middle of its start may have begun something.
    const isGivenUp = error && (error === call.failure || error.code === 'CALL_TIMEOUT');
    if (!error || isGivenUp) this.#running.push(life);
    if (error?.code === 'CALL_TIMEOUT') await this.#stop(life);
    if (error) this.#failed.push(life);
  }

  async #stop(life: Life): Promise<void> {
    const isAlive = life.sidecar.incarnation === life.incarnation && life.sidecar.sessionForObservations();
    if (isAlive) await this.#run(life, 'stop', new Call());
    this.#running.splice(this.#running.indexOf(life), 1);
  }

  /** Unlike a call, it reaches a sidecar that has begun to drain, and never waits for a restart. */
  async #run(life: Life, step: 'start' | 'stop', call: Call): Promise<PillionError | undefined> {
    const { runtime } = this;
    const { kind, id, sidecar, generation } = life;
    const { hosted, entries } = generation.contributions(kind);
    const lifecycle = hosted.kind.lifecycle!;
    const entry = entries.find((it) => it.sidecar === sidecar && it.listed.id === id)!;
    if (!entry.listed.operations.includes(lifecycle[step])) return undefined;

    call.generation = generation;
    const target = new Target(runtime, generation, kind, entry, { operation: lifecycle[step] });
    const began = runtime.settings.clock.now();
    const work = sidecar.beginUnattended(call, target);
    try {
      const order = target.order(
        await target.checkInput(lifecycle.input?.(entry.listed, hosted.options) ?? {}),
      );
      const session = sidecar.sessionForObservations();
      if (!session || work.failure) throw work.failure ?? sidecar.downError();
      target.output(await validate(target.spec.output, await session.invoke!(order, work), 'result'));
      reportInvoke(runtime, target, call, began, 'completed');
      return undefined;
    } catch (thrown) {
      const error = asRefusal(thrown, target);
      const isCancelled = error === call.failure;
      reportInvoke(runtime, target, call, began, isCancelled ? 'cancelled' : 'failed', error);
      if (!isCancelled) runtime.events.warn(error);
      return error;
    } finally {
      work.finish();
    }
  }
}

function has(lives: readonly Life[], { kind, id, incarnation }: Life): boolean {
  return lives.some((life) => life.incarnation === incarnation && life.id === id && life.kind === kind);
}

function noLongerWanted(): PillionError {
  return new PillionError('ABORTED', {
    message: 'The start was given up: its extension has been replaced or is stopping.',
    hint: 'Nothing is needed.',
  });
}
