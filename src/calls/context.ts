import { filter, take, type Observable } from 'rxjs';
import type { Machines } from '../actors/machines.js';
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
import { Spans } from '../ports/spans.js';
import { Deliveries } from './deliveries.js';
import { EventBus } from './event-bus.js';
import { Lifecycles } from './lifecycles.js';

/** For how many times `shutdownMs` the backlogs may put off a host's stop. */
const LONGEST_CATCH_UP = 12;
/** The part of `shutdownMs` before which a wait is not worth renewing. */
const SOONEST_RENEWAL = 0.1;

export interface CallSettings {
  readonly clock: FullClock;
  readonly timeouts: Timeouts;
  readonly hooks: HookPoints;
  readonly kinds: Kinds;
}

/** What the calls of one host share: its generations, and what is still on its way to extensions. */
export class CallContext {
  readonly lifecycles = new Lifecycles(this);
  readonly deliveries = new Deliveries(this);
  readonly bus = new EventBus((error) => this.events.warn(error));
  readonly spans = new Spans((error) => this.events.warn(error));
  /** Observations that wait for an asynchronous schema. */
  readonly deferredEmits = new Set<Promise<void>>();
  /** Set by the host machine. */
  isStopped = false;
  #catchUpEndsAt: number | undefined;

  constructor(
    readonly settings: CallSettings,
    readonly events: EventSink,
    readonly holds: Holds,
    readonly machines: Machines,
    /** All that are running, in any generation or none. */
    readonly sidecars: () => Sidecar[],
  ) {
    holds.changes$.subscribe(() => {
      void this.lifecycles.settle();
      this.deliveries.advance();
    });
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
    await this.deliveries.flush();
  }

  /** For a host that stops. Speaks once, when this sidecar or any has got on with its backlog and is due more time. */
  backlogAdvances(sidecar?: Sidecar): Observable<unknown> {
    const { clock, timeouts } = this.settings;
    const now = clock.now();
    const from = now + (sidecar ?? timeouts).shutdownMs * SOONEST_RENEWAL;
    const until = (this.#catchUpEndsAt ??= now + timeouts.shutdownMs * LONGEST_CATCH_UP);
    return this.deliveries.handled$.pipe(
      filter((it) => it === (sidecar ?? it) && clock.now() >= from && clock.now() < until),
      take(1),
    );
  }

  /** Resolves when it has handled what is its own to handle, and its contributions are stopped. */
  drain(sidecar: Sidecar): Promise<unknown> {
    this.deliveries.advance();
    const delivered = new Promise<void>((resolve) => this.deliveries.afterLastTo([sidecar], resolve));
    return Promise.all([delivered, this.lifecycles.leave(sidecar)]);
  }
}
