import { createActor, waitFor, type Actor } from 'xstate';
import type { EventSink } from '../../ports/events.js';
import { leaseMachine, type LeaseState } from '../../machines/lease.js';
import { abortError, type PillionError } from '../../base/errors.js';
import type { leaseLockLogic } from './lease-lock.js';
import type { WorkspaceRun } from '../../contract/workspace.js';
import { leaseLost, leaseRefused } from './errors.js';
import type { WorkspaceLock } from './lock.js';

export interface LeaseDeps {
  readonly root: string;
  readonly events: EventSink;
  readonly lockLogic: typeof leaseLockLogic;
}

/** The open runs of one scope. */
interface Runs {
  open: number;
  keepLease: boolean;
}

interface Waiter {
  blocked(): void;
  end(error?: PillionError): void;
}

/** A host's write lease, as its writes and runs use it. The machine decides when the lock is taken and released. */
export class Lease {
  readonly actor: Actor<typeof leaseMachine>;
  #state: LeaseState = 'free';
  readonly #runs = new Map<string | undefined, Runs>();
  readonly #waiters = new Set<Waiter>();

  constructor(
    private readonly lock: WorkspaceLock,
    private readonly deps: LeaseDeps,
  ) {
    const logic = leaseMachine.provide({
      actors: { lock: deps.lockLogic(lock) },
      actions: { announce: ({ context }, { state }) => this.#enter(state, context.holderPid ?? undefined) },
    });
    this.actor = createActor(logic, { id: 'lease' }).start();
  }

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

  /** Costs no more than a count until its scope writes. */
  beginRun(scope: string | undefined): WorkspaceRun {
    const runs = this.#runs.get(scope) ?? { open: 0, keepLease: false };
    this.#runs.set(scope, runs);
    runs.open++;
    let isOpen = true;
    const end = () => {
      if (isOpen && --runs.open === 0) this.#endRuns(scope, runs);
      isOpen = false;
    };
    return { end, [Symbol.dispose]: end };
  }

  /**
   * Call it within `hold`, for a change that was made. What has no scope may belong to any. Other sessions' runs do not
   * keep the lease, or a busy host never would let go.
   */
  keepFor(scope: string | undefined): void {
    for (const [its, runs] of this.#runs) {
      if (runs.keepLease || (scope !== undefined && its !== undefined && its !== scope)) continue;
      runs.keepLease = true;
      this.actor.send({ type: 'run.joined' });
    }
  }

  /** Ends every run, and releases the lock even from work that never ends. */
  async close(): Promise<void> {
    for (const [scope, runs] of this.#runs) this.#endRuns(scope, runs);
    await this.#released();
    await this.lock.release();
  }

  #endRuns(scope: string | undefined, runs: Runs): void {
    if (this.#runs.get(scope) !== runs) return;
    this.#runs.delete(scope);
    if (runs.keepLease) this.actor.send({ type: 'run.ended' });
  }

  #held(signal: AbortSignal, blocked: () => void): Promise<void> {
    return new Promise((resolve, reject) => {
      const abort = () => waiter.end(abortError(signal));
      const waiter: Waiter = {
        blocked,
        end: (error) => {
          this.#waiters.delete(waiter);
          signal.removeEventListener('abort', abort);
          if (error) reject(error);
          else resolve();
        },
      };
      this.#waiters.add(waiter);
      signal.addEventListener('abort', abort);
      if (signal.aborted) abort();
      else this.#tell(waiter);
    });
  }

  async #released(): Promise<void> {
    const isOver = () => !this.actor.getSnapshot().matches({ engaged: 'releasing' });
    if (!isOver()) await waitFor(this.actor, isOver);
  }

  #enter(state: LeaseState, holderPid: number | undefined): void {
    if (state === this.#state) return;
    this.#state = state;
    const { events, root } = this.deps;
    events.emit({ type: 'lease.state', state });
    if (state === 'waiting')
      events.emit({ type: 'lease.waiting', workspace: root, ...(holderPid !== undefined && { holderPid }) });
    if (state === 'lost') events.warn(leaseLost(root));
    for (const waiter of this.#waiters) this.#tell(waiter);
  }

  #tell(waiter: Waiter): void {
    const { root } = this.deps;
    if (this.#state === 'held') waiter.end();
    else if (this.#state === 'waiting') waiter.blocked();
    else if (this.#state === 'lost') waiter.end(leaseLost(root));
    else if (this.#state === 'refused') waiter.end(leaseRefused(root, this.lock.failure));
  }
}
