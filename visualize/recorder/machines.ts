import { isDeepStrictEqual } from 'node:util';
import { createInspector, type StatelyInspectionEvent } from '@statelyai/inspect';
import {
  type AnyActorRef,
  type AnyEventObject,
  type AnyMachineSnapshot,
  type AnyStateMachine,
  type InspectionEvent,
  type Subscription,
} from 'xstate';
import { describeMachine, transitionId } from '../charts/definition.js';
import type {
  ActorState,
  MachineSnapshot,
  RecordBody,
  StatelyEvent,
  StatelySnapshot,
  StatelyActor,
} from '../records.js';

/** One actor and its descendants. */
export interface Family {
  readonly root: AnyActorRef;
  readonly name: string;
  /** Keeps session ids apart from those of another copy of XState. */
  readonly prefix: string;
  /** What is kept of a context, and of an event. */
  context(context: unknown): unknown;
  event(event: AnyEventObject): AnyEventObject;
}

interface Followed {
  readonly sessionId: string;
  /** The last one recorded. */
  snapshot: AnyMachineSnapshot | undefined;
  /** Since then. */
  transitions: string[];
  hasStepped: boolean;
  /** Since then. Every event that a machine takes has one, even if no transition is for it. */
  hasMicrostep?: boolean;
}

const MAX_CHARTS = 64;

/** Turns XState's inspection events into records, in the format of Stately's inspector. */
export class MachineRecorder {
  readonly #chartIds = new Map<string, string>();
  readonly #chartOf = new WeakMap<object, string>();
  #converted: StatelyInspectionEvent | undefined;
  // Its `inspect` observer reports a timer later and sorts keys. Order matters to both the stream and a
  // replay, so its direct methods are used.
  readonly #stately = createInspector({ send: (event) => (this.#converted = event) });

  constructor(
    private readonly record: (body: RecordBody) => void,
    private readonly fail: (thrown: unknown) => void,
  ) {}

  /** Returns the machines that there are now, by session id, and records all that they do from here on. */
  follow(family: Family): { actors: [string, ActorState][]; subscription: Subscription } {
    const followed = new WeakMap<object, Followed>();
    const adopt = (actor: AnyActorRef): [string, ActorState] | undefined => {
      const machine = machineOf(actor);
      const chart = machine && isWithin(family.root, actor) ? this.chart(machine) : undefined;
      if (chart === undefined) return undefined;
      const sessionId = family.prefix + actor.sessionId;
      const snapshot = snapshotOf(actor);
      followed.set(actor, { sessionId, snapshot, transitions: [], hasStepped: false });
      const place =
        actor === family.root
          ? { name: family.name }
          : { name: actor.id, parentId: family.prefix + actor._parent!.sessionId };
      return [sessionId, { ...place, chart, snapshot: plain(snapshot, family) }];
    };

    const present = descendants(family.root).flatMap((actor) => [adopt(actor)].filter((entry) => !!entry));
    const observe = (event: InspectionEvent) => {
      if (event.type === '@xstate.action') return;
      const actor = event.actorRef as AnyActorRef;
      const newcomer = followed.has(actor) ? undefined : adopt(actor);
      if (newcomer) this.announce(...newcomer);
      const known = followed.get(actor);
      if (known) this.#note(event, known, family);
    };
    // XState would take an observer's exception for the machine's own, and stop it.
    const subscription = family.root.system.inspect((event: InspectionEvent) => {
      try {
        observe(event);
      } catch (thrown) {
        this.fail(thrown);
      }
    });
    return { actors: present, subscription };
  }

  announce(sessionId: string, { chart, snapshot, ...place }: ActorState): void {
    this.#stately.actor(sessionId, snapshot);
    this.record({ type: 'actor', chart, stately: { ...(this.#converted as StatelyActor), ...place } });
  }

  /** The id of the machine's chart, which is recorded the first time. Nothing, once there are too many. */
  chart(machine: AnyStateMachine): string | undefined {
    const known = this.#chartOf.get(machine);
    if (known !== undefined) return known;
    const definition = describeMachine(machine);
    const shape = JSON.stringify(definition);
    let id = this.#chartIds.get(shape);
    if (id === undefined) {
      if (this.#chartIds.size >= MAX_CHARTS) return undefined;
      const isTaken = [...this.#chartIds.values()].includes(definition.id);
      id = isTaken ? `${definition.id} (${this.#chartIds.size})` : definition.id;
      this.#chartIds.set(shape, id);
      this.record({ type: 'chart', id, definition });
    }
    this.#chartOf.set(machine, id);
    return id;
  }

  #note(inspected: InspectionEvent, known: Followed, family: Family): void {
    const { sessionId, snapshot: before, transitions, hasStepped } = known;
    if (inspected.type === '@xstate.microstep') {
      known.hasMicrostep = true;
      transitions.push(...inspected._transitions.map(transitionId));
    } else if (inspected.type === '@xstate.event' && !isHeartbeat(inspected.event)) {
      const source = inspected.sourceRef && family.prefix + inspected.sourceRef.sessionId;
      this.#stately.event(sessionId, family.event(inspected.event), { source });
      this.record({ type: 'event', stately: this.#converted as StatelyEvent });
    } else if (inspected.type === '@xstate.snapshot') {
      const { event } = inspected;
      const snapshot = inspected.snapshot as AnyMachineSnapshot;
      // A debugger has kept the event, and will send it again.
      if (snapshot === before && !known.hasMicrostep && event.type !== 'xstate.init') return;
      known.hasMicrostep = false;
      known.snapshot = snapshot;
      known.transitions = [];
      known.hasStepped = true;
      // An actor that was adopted in the middle of a step may have been seen with its outcome already.
      if (!hasStepped && snapshot === before && transitions.length === 0 && event.type !== 'xstate.init')
        return;
      if (
        isHeartbeat(event) &&
        before?.matches(snapshot.value) &&
        isDeepStrictEqual(before.context, snapshot.context)
      )
        return;
      this.#stately.snapshot(sessionId, plain(snapshot, family), { event: family.event(event) });
      this.record({ type: 'step', transitions, stately: this.#converted as StatelySnapshot });
    }
  }
}

/** Fifty healthy sidecars would fill the buffer with these overnight. */
const isHeartbeat = ({ type }: AnyEventObject) => type === 'probe.passed';

/** By shape, because a host's own actors may come from another copy of XState. */
export function machineOf(actor: unknown): AnyStateMachine | undefined {
  const logic = (actor as { logic?: Partial<AnyStateMachine> } | null | undefined)?.logic;
  return logic?.root && logic.config ? (logic as AnyStateMachine) : undefined;
}

function plain(snapshot: AnyMachineSnapshot | undefined, family: Family): MachineSnapshot {
  if (!snapshot) return { status: 'active' };
  return { status: snapshot.status, value: snapshot.value, context: family.context(snapshot.context) };
}

/** An actor has none while it is being created, and XState's development build throws then. */
function snapshotOf(actor: AnyActorRef): AnyMachineSnapshot | undefined {
  try {
    return actor.getSnapshot() as AnyMachineSnapshot | undefined;
  } catch {
    return undefined;
  }
}

function descendants(actor: AnyActorRef): AnyActorRef[] {
  const children = Object.values<AnyActorRef | undefined>(snapshotOf(actor)?.children ?? {});
  return [actor, ...children.flatMap((child) => (child ? descendants(child) : []))];
}

function isWithin(root: AnyActorRef, actor: AnyActorRef | undefined): boolean {
  return actor !== undefined && (actor === root || isWithin(root, actor._parent));
}
