import {
  createActor,
  fromTransition,
  type AnyActorRef,
  type AnyActorScope,
  type AnyEventObject,
  type AnyMachineSnapshot,
  type AnyStateNode,
  type InspectionEvent,
  type StateValue,
} from 'xstate';
import { transitionId } from '../charts/definition.js';
import type { MachineBreak } from './types.js';

export type Forecast = Pick<MachineBreak, 'transitions' | 'enters' | 'nextContext'>;

const inert = fromTransition((state: null) => state, null);
const nothing = () => {};

/**
 * What an event would do to a machine, with the eventless transitions that follow it. A machine's `transition` is pure
 * but for what it hands to its scope, so it is run in one that carries nothing out. XState's own `getMicrosteps` does
 * the same, and does not say which transitions were taken.
 */
export function forecast(actor: AnyActorRef, event: AnyEventObject): Forecast {
  const before = actor.getSnapshot() as AnyMachineSnapshot;
  const transitions: string[] = [];
  const enters: string[] = [];
  let active = statesOf(before);

  const inspect = (step: InspectionEvent) => {
    if (step.type !== '@xstate.microstep') return;
    const reentered = step._transitions.flatMap(({ target = [], reenter }) => (reenter ? target : []));
    const now = statesOf(step.snapshot as AnyMachineSnapshot);
    transitions.push(...step._transitions.map(transitionId));
    enters.push(...now.filter((id) => !active.includes(id) || reentered.some((it) => isWithin(id, it.id))));
    active = now;
  };
  const self = createActor(inert, { parent: createActor(inert, { inspect }) });
  const scope: AnyActorScope = {
    self,
    id: actor.id,
    sessionId: self.sessionId,
    system: self.system,
    logger: nothing,
    defer: nothing,
    emit: nothing,
    stopChild: nothing,
    actionExecutor: nothing,
  };
  const after = before.machine.transition(before, event, scope) as AnyMachineSnapshot;
  return { transitions, enters, nextContext: after.context };
}

/** The ids of the active states, parents first, without the root. */
export function statesOf({ machine, value }: AnyMachineSnapshot): string[] {
  const within = (node: AnyStateNode, its: StateValue | undefined): string[] =>
    Object.entries(typeof its === 'string' ? { [its]: undefined } : (its ?? {})).flatMap(([key, inner]) => {
      const child = node.states[key]!;
      return [child.id, ...within(child, inner)];
    });
  return within(machine.root, value as StateValue);
}

const isWithin = (id: string, ancestor: string) => id === ancestor || id.startsWith(`${ancestor}.`);
