import { Observable, Subject } from 'rxjs';
import type { AnyActorRef, AnyEventObject, AnyMachineSnapshot } from 'xstate';
import { hostStopped } from '../../src/actors/sidecar/sidecar-errors.js';
import type { Tap } from '../../src/actors/tap.js';
import { attempt } from '../../src/base/errors.js';
import { HOST } from '../../src/generations/contributions.js';
import type { Introspection } from '../../src/host/introspection.js';
import type { Call } from '../../src/ports/work.js';
import { introspect } from '../recorder/introspect.js';
import type { AnyHost, Recorder } from '../recorder/recorder.js';
import { Breakpoints, type Counted } from './breakpoints.js';
import { Faults } from './faults.js';
import { forecast, statesOf } from './forecast.js';
import { Fronts, type Request } from './fronts.js';
import { MachineHolds } from './machine-holds.js';
import {
  describeBreak,
  extensionOf,
  type Break,
  type DebuggerCommand,
  type DebuggerState,
  type Fault,
  type Held,
  type Place,
} from './types.js';

interface Hold {
  readonly shown: Held;
  /** What a step follows. */
  readonly subject: AnyActorRef | Call;
  resume(): void;
}

const MOST_HELD = 64;
const LONGEST_PAYLOAD = 1024 * 1024;

/** One inspector's breakpoints, and what they hold. It is in the host only while it has something to do there. */
export class Debugger {
  /** Speaks when `state()` has changed. It may be in the middle of a machine's step. */
  readonly changes$ = new Subject<void>();

  readonly #inner: Introspection;
  readonly #faults: Faults;
  readonly #breakpoints: Breakpoints;
  readonly #held = new Map<number, Hold>();
  /** The faults that were injected from here. */
  readonly #injected = new Set<number>();
  readonly #steppedMachines = new Set<AnyActorRef>();
  /** A call tells nobody of its end, so one that had no further turn stays until a "continue", or the last breakpoint goes. */
  readonly #steppedCalls = new Set<Call>();
  /** The machines that are past their first event. */
  readonly #begun = new WeakSet<AnyActorRef>();
  readonly #machines = new MachineHolds({
    breaks: (actor, event, resume) => this.#breaksMachine(actor, event, resume),
    delivered: () => this.#inner.controls.reviewContributions(),
    overflowed: () => this.#overflow(),
  });
  readonly #tap: Tap = {
    keeps: (actor, event) => this.#machines.keeps(actor, event),
    whenTaken: (actor) => this.#machines.whenTaken(actor),
    hostStops: () => this.reset(),
  };
  readonly #faultChanges;
  #removeBarrier: (() => void) | undefined;
  #lastId = 0;

  constructor(
    host: AnyHost,
    private readonly recorder: Recorder,
  ) {
    this.#inner = introspect(host);
    this.#faults = Faults.of(host);
    this.#breakpoints = new Breakpoints(this.#inner.controls.points);
    this.#faultChanges = this.#faults.changes$.subscribe(({ id, change }) => {
      if (change !== 'injected') this.#injected.delete(id);
      this.changes$.next();
    });
  }

  state(): DebuggerState {
    return {
      breakpoints: this.#breakpoints.all,
      held: [...this.#held.values()].map(({ shown }) => shown),
      stepping: [...this.#steppedMachines]
        .filter(isActive)
        .map(({ id }) => this.recorder.sanitizer.redact(id)),
      faults: this.#faults.list(),
      points: this.#inner.controls.points(),
    };
  }

  /** What has gone by itself meanwhile is no error: a page is always a little behind. */
  async obey(command: DebuggerCommand): Promise<number | void> {
    try {
      return await this.#carryOut(command);
    } finally {
      this.#settle();
    }
  }

  /** Lets go of everything. An extension that a kill has left down stays so, until that is undone. */
  reset(): void {
    this.#breakpoints.all = [];
    this.#steppedMachines.clear();
    this.#steppedCalls.clear();
    for (const { id, fault } of this.#faults.list())
      if (this.#injected.has(id) && fault.kind !== 'kill') void this.#faults.undo(id);
    for (const hold of [...this.#held.values()]) {
      this.#forget(hold.shown.id);
      if (hold.shown.type !== 'machine') hold.resume();
    }
    this.#machines.releaseAll();
    this.#settle();
  }

  close(): void {
    this.reset();
    this.#faultChanges.unsubscribe();
  }

  #carryOut(command: DebuggerCommand): number | Promise<void> | void {
    switch (command.type) {
      case 'break.set':
        if (this.#inner.controls.isStopping()) throw hostStopped();
        this.#enter();
        return this.#breakpoints.add(command.place, command.extension);
      case 'break.remove':
        return this.#remove(command.breakpoint);
      case 'break.step':
        return this.#resume(command.held, true);
      case 'break.continue':
        return command.held === undefined ? this.#resumeAll() : this.#resume(command.held, false);
      case 'fault.inject':
        return this.#inject(command.fault);
      case 'fault.undo':
        return this.#faults.undo(command.fault);
      case 'debugger.reset':
        return this.reset();
    }
  }

  #remove(breakpoint: number): void {
    this.#breakpoints.remove(breakpoint);
    if (this.#breakpoints.all.length === 0) this.#steppedCalls.clear();
  }

  #inject(fault: Fault): number {
    const id = this.#faults.inject(fault);
    this.#injected.add(id);
    return id;
  }

  /** What reaches another breakpoint meanwhile stays held there. */
  #resumeAll(): void {
    this.#steppedMachines.clear();
    this.#steppedCalls.clear();
    const ids = [...this.#held.keys()];
    for (const id of ids) this.#resume(id, false);
  }

  #resume(id: number, isStep: boolean): void {
    const hold = this.#held.get(id);
    if (!hold) return;
    const { subject } = hold;
    if (isStep && 'send' in subject) this.#steppedMachines.add(subject);
    else if (isStep) this.#steppedCalls.add(subject as Call);
    this.#forget(id);
    hold.resume();
  }

  #breaksMachine(actor: AnyActorRef, event: AnyEventObject, resume: () => void): boolean {
    const snapshot = actor.getSnapshot() as AnyMachineSnapshot;
    const chart = snapshot.machine.id;
    // No event leads into an initial state, so a breakpoint there holds the first that leads on.
    const initial = this.#begun.has(actor) ? [] : statesOf(snapshot);
    this.#begun.add(actor);
    const extension = extensionOf(actor.id);
    const isOnChart = (place: Place) => 'chart' in place && place.chart === chart;
    const isStepped = this.#steppedMachines.has(actor);
    if (!isStepped && this.#breakpoints.matching(extension, isOnChart).length === 0) return false;

    // A step that throws is the machine's to report.
    const next = attempt(() => forecast(actor, event));
    if (!next) return false;
    const hits = this.#breakpoints.matching(extension, (place) =>
      place.type === 'state'
        ? [...initial, ...next.enters].includes(place.state)
        : place.type === 'transition' && place.transitions.some((id) => next.transitions.includes(id)),
    );
    const isRoutine = next.transitions.length === 0 || (event.type === 'probe.passed' && !next.enters[0]);
    if (!this.#admits(hits, isStepped && !isRoutine)) return false;
    this.#steppedMachines.delete(actor);
    const machine = this.recorder.sanitizer.redact(actor.id);
    this.#hold(
      { type: 'machine', machine, chart, event, context: snapshot.context, ...next, isStep: isStepped },
      actor,
      resume,
    );
    return true;
  }

  #breaksCall({ sidecar, work, call }: Request): Observable<void> | undefined {
    if (!work || !call) return undefined;
    const { type, name, recheck } = call;
    const extension = sidecar?.id ?? HOST;
    const hits = this.#breakpoints.matching(extension, (place) =>
      type === 'tool'
        ? place.type === 'tool' && place.tool === name
        : place.type === 'point' && place.point === name,
    );
    const isStep = this.#steppedCalls.delete(work.call);
    if (!this.#admits(hits, isStep)) return undefined;
    const { sanitizer } = this.recorder;
    const scope = work.call.scope && sanitizer.scope(work.call.scope);
    const payload = sanitizer.value(readable(attempt(call.json)));
    return new Observable((subscriber) => {
      const id = this.#hold({ type, name, extension, scope, recheck, payload, isStep }, work.call, () =>
        subscriber.next(),
      );
      // Its caller may give it up, or its sidecar may go.
      return () => this.#forget(id);
    });
  }

  /** Counts the hits, and says whether to hold. */
  #admits(hits: readonly Counted[], isStepped: boolean): boolean {
    if (hits.length === 0 && !isStepped) return false;
    const hasRoom = this.#held.size < MOST_HELD;
    for (const breakpoint of hits) {
      breakpoint.hits++;
      if (!hasRoom) breakpoint.missed++;
    }
    this.changes$.next();
    return hasRoom;
  }

  #hold(it: Break & Pick<Held, 'isStep'>, subject: Hold['subject'], resume: () => void): number {
    const id = ++this.#lastId;
    if (this.#held.size === 0) this.#countHolder(1);
    this.#held.set(id, { shown: { ...it, id, since: Date.now() }, subject, resume });
    this.recorder.note({ type: 'break', id, change: 'held', label: describeBreak(it) });
    this.changes$.next();
    return id;
  }

  #forget(id: number): void {
    const hold = this.#held.get(id);
    if (!hold) return;
    this.#held.delete(id);
    if (this.#held.size === 0) this.#countHolder(-1);
    this.recorder.note({ type: 'break', id, change: 'released', label: describeBreak(hold.shown) });
    this.changes$.next();
  }

  /** Timeouts wait while any of a host's inspectors holds something. */
  #countHolder(change: 1 | -1): void {
    const { clock } = this.#inner.controls;
    const count = (holders.get(clock) ?? 0) + change;
    holders.set(clock, count);
    clock.heldUntil = count > 0 ? Number.POSITIVE_INFINITY : clock.now();
  }

  #enter(): void {
    if (this.#removeBarrier) return;
    const { machines } = this.#inner;
    for (const root of [...machines.actors, ...this.#inner.serviceActors()]) {
      const { children = {} } = root.getSnapshot() as Partial<AnyMachineSnapshot>;
      for (const actor of [root, ...Object.values<AnyActorRef>(children)]) this.#begun.add(actor);
    }
    machines.taps.add(this.#tap);
    this.#removeBarrier = Fronts.of(this.#inner).add('breakpoints', (request) => this.#breaksCall(request));
  }

  /** Leaves the host once there is nothing left to break at. */
  #settle(): void {
    for (const actor of this.#steppedMachines) if (!isActive(actor)) this.#steppedMachines.delete(actor);
    for (const call of [...this.#steppedCalls].slice(0, -MOST_HELD)) this.#steppedCalls.delete(call);
    const steps = this.#steppedMachines.size + this.#steppedCalls.size;
    if (this.#breakpoints.all.length + this.#held.size + steps === 0) {
      this.#inner.machines.taps.delete(this.#tap);
      this.#removeBarrier?.();
      this.#removeBarrier = undefined;
    }
    this.changes$.next();
  }

  #overflow(): void {
    process.emitWarning('Too many events wait behind a breakpoint, so all were removed.', 'PillionWarning');
    this.reset();
  }
}

const holders = new WeakMap<object, number>();

const isActive = (actor: AnyActorRef) => (actor.getSnapshot() as AnyMachineSnapshot).status === 'active';

function readable(json: string | undefined): unknown {
  if (json === undefined) return null;
  return json.length > LONGEST_PAYLOAD ? `… ${json.length} characters, too many to show` : JSON.parse(json);
}
