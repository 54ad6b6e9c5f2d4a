import { BehaviorSubject, filter, firstValueFrom, fromEvent, merge, tap } from 'rxjs';
import { waitFor, type Actor } from 'xstate';
import type { Machines } from '../../actors/machines.js';
import type { EventSink } from '../../ports/events.js';
import type { LeaseEvent, leaseMachine, LeaseState } from '../../machines/lease.js';
import { abortError } from '../../base/errors.js';
import { leaseLost, leaseRefused } from './errors.js';
import type { WorkspaceLock } from './lock.js';

export interface LeaseDeps {
  readonly root: string;
  readonly events: EventSink;
  readonly machines: Pick<Machines, 'tapped' | 'whenTaken'>;
}

/** The open runs of each scope. They have `releaseLease` once they keep the lease. */
export type Runs = Map<string | undefined, { open: number; releaseLease?: (() => void) | undefined }>;

/** A host's write lease, as its writes and runs use it. The machine decides when the lock is taken and released. */
export class Lease {
  readonly #state$ = new BehaviorSubject<LeaseState>('free');

  constructor(
    private readonly lock: WorkspaceLock,
    private readonly actor: Actor<typeof leaseMachine>,
    private readonly runs: Runs,
    private readonly deps: LeaseDeps,
  ) {}

  /** Who keeps this host waiting. */
  get holderPid(): number | undefined {
    return this.actor.getSnapshot().context.holderPid ?? undefined;
  }

  /** Runs `work` under the lease. `blocked` is called if another process has it. */
  async hold<T>(
    { signal, blocked }: { signal: AbortSignal; blocked: () => void },
    work: () => Promise<T>,
  ): Promise<T> {
    this.actor.send({ type: 'write.began' });
    try {
      // A lease that a debugger holds may say `held` with its release still to come.
      const kept = this.deps.machines.whenTaken(this.actor);
      if (kept) await kept;
      await this.#held(signal, blocked);
      return await work();
    } finally {
      this.actor.send({ type: 'write.ended' });
      await this.#released();
    }
  }

  /** Throws unless the lease is this host's at this moment. */
  assertHeld(): void {
    if (this.lock.isHeld()) return;
    this.actor.send({ type: 'lock.lost' });
    throw leaseLost(this.deps.root);
  }

  /**
   * Call it within `hold`, for a change that was made. What has no scope may belong to any. Other sessions' runs do not
   * keep the lease, or a busy host never would let go.
   */
  keepFor(scope: string | undefined): void {
    for (const [its, runs] of this.runs) {
      if (runs.releaseLease || (scope !== undefined && its !== undefined && its !== scope)) continue;
      runs.releaseLease = () => {
        runs.releaseLease = undefined;
        this.actor.send({ type: 'run.ended' });
      };
      this.actor.send({ type: 'run.joined' });
    }
  }

  /** Ends every run, and releases the lock even from work that never ends. */
  async close(): Promise<void> {
    for (const runs of this.runs.values()) runs.releaseLease?.();
    await this.#released();
    await this.lock.release();
  }

  /** The machine's `lock` actor. Each write bounds its own wait, and the last to give up ends this one. */
  runLock(tell: (event: LeaseEvent) => void, onRelease: (listener: () => void) => void): void {
    const wait = new AbortController();
    const taking = this.lock
      .take({
        waitMs: Infinity,
        signal: wait.signal,
        waiting: (holderPid) => {
          tell({ type: 'lock.busy', holderPid: holderPid ?? null });
          return () => {};
        },
        onLost: () => tell({ type: 'lock.lost' }),
      })
      .then(
        () => tell({ type: 'lock.taken' }),
        () => tell({ type: 'lock.failed' }),
      );
    onRelease(() => {
      wait.abort();
      void taking.then(() => this.lock.release()).then(() => tell({ type: 'lock.released' }));
    });
  }

  /** The machine's `announce` action. */
  enter(state: LeaseState, holderPid: number | undefined): void {
    if (state === this.#state$.value) return;
    this.#state$.next(state);
    const { events, root } = this.deps;
    events.emit({ type: 'lease.state', state });
    if (state === 'waiting')
      events.emit({ type: 'lease.waiting', workspace: root, ...(holderPid !== undefined && { holderPid }) });
    if (state === 'lost') events.warn(leaseLost(root));
  }

  async #held(signal: AbortSignal, blocked: () => void): Promise<void> {
    if (signal.aborted) throw abortError(signal);
    const outcome$ = this.#state$.pipe(
      tap((state) => state === 'waiting' && blocked()),
      filter((state) => state === 'held' || state === 'lost' || state === 'refused'),
    );
    const outcome = await firstValueFrom(merge(fromEvent(signal, 'abort'), outcome$));
    if (outcome === 'lost') throw leaseLost(this.deps.root);
    if (outcome === 'refused') throw leaseRefused(this.deps.root, this.lock.failure);
    if (outcome !== 'held') throw abortError(signal);
  }

  async #released(): Promise<void> {
    const isOver = () => !this.actor.getSnapshot().matches({ engaged: 'releasing' });
    if (!isOver()) await waitFor(this.actor, isOver);
  }
}
