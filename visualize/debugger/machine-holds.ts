import type { AnyActorRef, AnyEventObject, AnyMachineSnapshot } from 'xstate';

interface Letter {
  readonly actor: AnyActorRef;
  readonly event: AnyEventObject;
}

/** The events that wait behind one break. */
interface Queue {
  readonly owner: object;
  /** Those that have had an event kept here. Their later ones must not overtake it. */
  readonly members: Set<AnyActorRef>;
  /** What the machines' own steps have sent. Unheld, those would all be taken before anything from outside. */
  readonly caused: Letter[];
  readonly outside: Letter[];
  isWithinStep: boolean;
  readonly onEmpty: (() => void)[];
}

export interface MachineHoldsDeps {
  /** Says whether to hold the machine before this event. If so, `resume` is to be called once, and not in a step. */
  breaks(actor: AnyActorRef, event: AnyEventObject, resume: () => void): boolean;
  /** Machines have taken events that were kept. */
  delivered(): void;
  overflowed(): void;
}

const MOST_KEPT = 10_000;

/**
 * Holds machines between two steps, by keeping their events and sending them again in order. The reload machine and
 * the sidecars that it is starting or stopping decide together, so they are held together. A sidecar that serves is
 * held alone, and goes on while the reload is held: it is probed, and restarted if it crashes.
 */
export class MachineHolds {
  /** By a serving sidecar, or else by the actor system. */
  readonly #queues = new Map<object, Queue>();
  readonly #sentAgain = new WeakSet<AnyEventObject>();
  /** Those that were held before `idle`, and let go. */
  readonly #maySleep = new WeakSet<AnyActorRef>();

  constructor(private readonly deps: MachineHoldsDeps) {}

  keeps(actor: AnyActorRef, event: AnyEventObject): boolean {
    if (event.type === 'xstate.stop' || this.#sentAgain.delete(event)) return false;
    const letter = { actor, event };
    const waiting = this.#queueOf(actor);
    if (waiting) return isPerishable(event) || this.#keep(waiting, letter);
    if (isPerishable(event) && this.#maySleep.delete(actor)) return false;

    const owner = isServing(actor) ? actor : actor.system;
    const members = new Set([actor]);
    const queue: Queue = { owner, members, caused: [letter], outside: [], isWithinStep: true, onEmpty: [] };
    if (!this.deps.breaks(actor, event, () => this.#resume(queue))) return false;
    this.#queues.set(owner, queue);
    queueMicrotask(() => (queue.isWithinStep = false));
    return true;
  }

  whenTaken(actor: AnyActorRef): Promise<void> | undefined {
    const queue = this.#queueOf(actor);
    return queue && new Promise((resolve) => queue.onEmpty.push(resolve));
  }

  /** Sends all that is kept, and asks about none of it. */
  releaseAll(): void {
    for (const queue of [...this.#queues.values()]) this.#resume(queue, false);
  }

  #queueOf(actor: AnyActorRef): Queue | undefined {
    const family = this.#queues.get(actor.system);
    return this.#queues.get(actor) ?? (family?.members.has(actor) || !isServing(actor) ? family : undefined);
  }

  #keep(queue: Queue, letter: Letter): true {
    const { caused, outside, members } = queue;
    const last = outside.findLast(({ actor }) => actor === letter.actor);
    // Probes go on, and one that has passed says all that a second would.
    if (letter.event.type === 'probe.passed' && last?.event.type === 'probe.passed') return true;
    members.add(letter.actor);
    (queue.isWithinStep ? caused : outside).push(letter);
    if (caused.length + outside.length === MOST_KEPT) queueMicrotask(() => this.deps.overflowed());
    return true;
  }

  /** The first letter is the one that was broken at. */
  #resume(queue: Queue, mayBreak = true): void {
    if (this.#queues.get(queue.owner) !== queue) return;
    const { caused, outside } = queue;
    queue.isWithinStep = true;
    let isHeld = false;
    for (
      let isFirst = true, letter;
      !isHeld && (letter = caused.shift() ?? outside.shift());
      isFirst = false
    ) {
      const { actor, event } = letter;
      if (snapshotOf(actor).status !== 'active') continue;
      isHeld = mayBreak && !isFirst && this.deps.breaks(actor, event, () => this.#resume(queue));
      if (isHeld) caused.unshift(letter);
      else if (isPerishable(event)) this.#maySleep.add(actor);
      else this.#send(letter);
    }
    queue.isWithinStep = false;
    if (!isHeld) {
      this.#queues.delete(queue.owner);
      for (const resolve of queue.onEmpty) resolve();
    }
    this.deps.delivered();
  }

  /** A copy, since a chart may send one object to several machines. */
  #send({ actor, event }: Letter): void {
    const copy = { ...event };
    this.#sentAgain.add(copy);
    actor.send(copy);
  }
}

/** It is true only in its tick, and is said again while it is true. Sent late, it would stop a sidecar under a call. */
const isPerishable = ({ type }: AnyEventObject) => type === 'idle';

const snapshotOf = (actor: AnyActorRef) => actor.getSnapshot() as AnyMachineSnapshot;

function isServing(actor: AnyActorRef): boolean {
  const { machine, context } = snapshotOf(actor);
  return machine.id === 'sidecar' && (context as { active: boolean }).active;
}
