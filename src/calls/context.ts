import type { Machines } from '../actors/machines.js';
import { observationLane, ObserverQueue } from '../actors/sidecar/observer-queue.js';
import { hostStopped } from '../actors/sidecar/sidecar-errors.js';
import type { Sidecar } from '../actors/sidecar/sidecar.js';
import type { FullClock } from '../base/clock.js';
import { PillionError } from '../base/errors.js';
import type { HookPoints } from '../contract/hook-point.js';
import type { Kinds } from '../contract/kind.js';
import type { Generation } from '../generations/generation.js';
import type { Holds } from '../generations/holds.js';
import type { EventSink } from '../ports/events.js';
import type { Timeouts } from '../ports/settings.js';
import { EventBus, eventLane, type QueuedEvent } from './event-bus.js';
import { Lifecycles } from './lifecycles.js';

export interface CallSettings {
  readonly clock: FullClock;
  readonly timeouts: Timeouts;
  readonly hooks: HookPoints;
  readonly kinds: Kinds;
}

/** What the calls of one host share: its generations, and what is still on its way to extensions. */
export class CallContext {
  readonly lifecycles = new Lifecycles(this);
  readonly bus = new EventBus((error) => this.events.warn(error));
  /** Observations that are not in their queues yet. */
  readonly deferredEmits = new Set<Promise<void>>();
  /** Set by the host machine. */
  isStopped = false;

  readonly #observerQueues = new WeakMap<Sidecar, ObserverQueue>();
  readonly #eventQueues = new WeakMap<Sidecar, ObserverQueue<QueuedEvent>>();

  constructor(
    readonly settings: CallSettings,
    readonly events: EventSink,
    readonly holds: Holds,
    readonly machines: Machines,
    /** All that are running, in any generation or none. */
    readonly sidecars: () => Sidecar[],
  ) {
    holds.changes$.subscribe(() => void this.lifecycles.settle());
  }

  /** Throws unless the host is running. */
  activeGeneration(): Generation {
    const { active } = this.holds;
    if (this.isStopped) throw hostStopped();
    if (active) return active;
    throw new PillionError('HOST_NOT_STARTED', {
      message: 'The host has not been started.',
      hint: 'Await host.start() first.',
    });
  }

  /** For a delivery that cannot be queued yet: `flush` waits for it, and its failure becomes a warning. */
  defer(delivery: Promise<void>): void {
    const deferred = delivery
      .catch((error: PillionError) => this.events.warn(error))
      .finally(() => this.deferredEmits.delete(deferred));
    this.deferredEmits.add(deferred);
  }

  /** Resolves when every observation and event made so far is delivered or lost. */
  async flush(): Promise<void> {
    await Promise.all([...this.deferredEmits, this.lifecycles.settle()]);
    await Promise.all(this.sidecars().map((sidecar) => this.#flushQueues(sidecar)));
  }

  /** Resolves when its queues are empty, and its contributions are stopped. */
  drain(sidecar: Sidecar): Promise<unknown> {
    return Promise.all([this.#flushQueues(sidecar), this.lifecycles.leave(sidecar)]);
  }

  hasQueued(sidecar: Sidecar): boolean {
    return !!(this.#observerQueues.get(sidecar)?.size || this.#eventQueues.get(sidecar)?.size);
  }

  async #flushQueues(sidecar: Sidecar): Promise<void> {
    await Promise.all([this.observerQueue(sidecar).flush(), this.#eventQueues.get(sidecar)?.flush()]);
  }

  observerQueue(sidecar: Sidecar): ObserverQueue {
    const queue = this.#observerQueues.get(sidecar) ?? new ObserverQueue(sidecar, observationLane);
    this.#observerQueues.set(sidecar, queue);
    return queue;
  }

  eventQueue(sidecar: Sidecar): ObserverQueue<QueuedEvent> {
    const queue = this.#eventQueues.get(sidecar) ?? new ObserverQueue(sidecar, eventLane);
    this.#eventQueues.set(sidecar, queue);
    return queue;
  }
}
