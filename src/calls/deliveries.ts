import { Subject } from 'rxjs';
import { observationLane, ObserverQueue, type Observation } from '../actors/sidecar/observer-queue.js';
import type { Sidecar } from '../actors/sidecar/sidecar.js';
import type { Holds } from '../generations/holds.js';
import { eventLane, type QueuedEvent } from './event-bus.js';

interface Queues {
  readonly observations: ObserverQueue;
  readonly events: ObserverQueue<QueuedEvent>;
}

/** The observations and events on their way. They wait for an extension, not a process, and so outlast a reload. */
export class Deliveries {
  /** Names a sidecar each time that it has handled one. */
  readonly handled$ = new Subject<Sidecar>();
  /** Only of extensions for which something is on its way. */
  readonly #queues = new Map<string, Queues>();
  readonly #waits = new Set<{ readonly isOver: () => boolean; readonly done: () => void }>();
  /** Those that no generation has any more, and that are still being delivered to. */
  readonly #leaving = new Set<Sidecar>();

  constructor(private readonly host: { readonly holds: Holds; readonly isStopped: boolean }) {}

  observe(observation: Observation): void {
    this.#queuesOf(observation.sidecar).observations.add(observation);
  }

  /** False if there was no room for it. */
  publish(event: QueuedEvent): boolean {
    return this.#queuesOf(event.sidecar).events.add(event);
  }

  /** Call it at a cutover, and when a handover is over or given up. */
  advance(): void {
    for (const key of this.#queues.keys()) this.#advance(key);
  }

  /** Whether something has yet to be handled that only one of these can handle. */
  needs(sidecars: readonly Sidecar[]): boolean {
    return sidecars.some((sidecar) => {
      const queues = this.#queues.get(keyOf(sidecar));
      return !!queues && (queues.observations.needs(sidecar) || queues.events.needs(sidecar));
    });
  }

  /** Calls `done` once it no longer needs these: within the tick, if it does not now. */
  afterLastTo(sidecars: readonly Sidecar[], done: () => void): void {
    this.#when(() => !this.needs(sidecars), done);
  }

  /** The same for one that no generation has any more. It also waits for those of that kind which depend on it. */
  letGo(sidecar: Sidecar, done: () => void): void {
    const isNeeded = () => [...this.#leaving].some(({ spec }) => spec.needs.includes(sidecar.id));
    this.#advance(keyOf(sidecar));
    this.#leaving.add(sidecar);
    this.#when(
      () => !this.needs([sidecar]) && !isNeeded(),
      () => {
        this.#leaving.delete(sidecar);
        done();
      },
    );
  }

  /** How many have yet to be handled, by extension. */
  backlogs(): { readonly extension: string; readonly size: number }[] {
    return [...this.#queues].map(([key, { observations, events }]) => ({
      extension: key.split('\0')[0]!,
      size: observations.size + events.size,
    }));
  }

  /** Resolves when all that is queued now has been delivered or lost. */
  async flush(): Promise<void> {
    const all = [...this.#queues.values()];
    await Promise.all(all.flatMap(({ observations, events }) => [observations.flush(), events.flush()]));
  }

  #when(isOver: () => boolean, done: () => void): void {
    if (isOver()) done();
    else this.#waits.add({ isOver, done });
  }

  #advance(key: string): void {
    const queues = this.#queues.get(key);
    queues?.observations.advance();
    queues?.events.advance();
    if (queues?.observations.isEmpty && queues.events.isEmpty) this.#queues.delete(key);
    for (const wait of this.#waits) if (wait.isOver() && this.#waits.delete(wait)) wait.done();
  }

  #queuesOf(sidecar: Sidecar): Queues {
    const key = keyOf(sidecar);
    let queues = this.#queues.get(key);
    if (queues) return queues;
    const shared = {
      isHeldBack: (it: Sidecar) => (isBeingReplaced(it) || awaitsRepair(it)) && !this.host.isStopped,
      progressed: () => this.#advance(key),
      handled: (it: Sidecar) => this.handled$.next(it),
    };
    queues = {
      observations: new ObserverQueue(observationLane, {
        ...shared,
        recipientOf: (it) => this.#observerOf(it),
      }),
      events: new ObserverQueue(eventLane, { ...shared, recipientOf: (it) => this.#readerOf(it) }),
    };
    this.#queues.set(key, queues);
    return queues;
  }

  /** A call or a turn that goes on is observed by its own generation, as long as that can. */
  #observerOf({ sidecar, point }: Observation): Sidecar {
    const { active, live } = this.host.holds;
    const successor = this.#successorOf(sidecar);
    const isHeld = () => [...live.keys()].some(({ held }) => held.includes(sidecar));
    if (!successor || (sidecar.isServing && isHeld())) return sidecar;
    const isSubscribed = active?.route(point).observers.some((it) => it.sidecar === successor);
    return isSubscribed && observes(successor, point) ? successor : sidecar;
  }

  #readerOf({ sidecar, header }: QueuedEvent): Sidecar {
    const successor = this.#successorOf(sidecar);
    return successor?.greeting?.wantsEvent?.(header) ? successor : sidecar;
  }

  #successorOf(sidecar: Sidecar): Sidecar | undefined {
    if (!sidecar.isSuperseded) return undefined;
    return this.host.holds.active?.sidecars.find((it) => keyOf(it) === keyOf(sidecar));
  }
}

/** The same id from another source is another extension. */
const keyOf = ({ id, spec }: Sidecar) => (spec.source === undefined ? id : `${id}\0${spec.source}`);

/** A stop-first handover is on, or the cutover is half done: its role is announced before its successor is active. */
const isBeingReplaced = ({ gate, role$, isSuperseded }: Sidecar) =>
  gate.isClosed || (role$.value === 'replaced' && !isSuperseded);

/** It has made way for a successor that failed. The next reload brings another. */
const awaitsRepair = ({ stopReason, isSuperseded }: Sidecar) =>
  (stopReason === 'stop-first' || stopReason === 'recovery-failed') && !isSuperseded;

export const observes = ({ offer }: Sidecar, point: string) =>
  offer?.announced.observes?.includes(point) ?? true;
