import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition, InspectionEvent } from 'xstate';
import { getStateNodes } from 'xstate/graph';

// `provide` makes new objects of both, so states and transitions go by name.
function nameOf(transition: AnyTransitionDefinition) {
  const { source, eventType, guard, target } = transition;
  const rivals = eventType === '' ? (source.always ?? []) : (source.transitions.get(eventType) ?? []);
  const event = eventType === '' ? 'always' : eventType.replace(/^xstate\.after\.(\w+).*/, 'after $1');
  const condition = typeof guard === 'string' ? ` [${guard}]` : '';
  const branch = rivals.length > 1 ? ` #${rivals.indexOf(transition) + 1}` : '';
  return `${source.id}: ${event}${branch}${condition}${target ? ` -> ${target.map(({ id }) => id).join()}` : ''}`;
}

function partsOf(machine: AnyStateMachine) {
  return [machine.root, ...getStateNodes(machine)].flatMap((state) => [
    `state ${state.id}`,
    ...[...[...state.transitions.values()].flat(), ...(state.always ?? [])].map(nameOf),
  ]);
}

/** The states that running machines have entered, and the transitions that they have taken. */
export class Coverage {
  readonly #seen = new Set<string>();

  readonly inspect = (event: InspectionEvent) => {
    if (event.type === '@xstate.microstep') for (const it of event._transitions) this.#seen.add(nameOf(it));
    if (event.type !== '@xstate.microstep' && event.type !== '@xstate.snapshot') return;
    const { _nodes: states = [] } = event.snapshot as { _nodes?: AnyStateNode[] };
    for (const { id } of states) this.#seen.add(`state ${id}`);
  };

  of(machine: AnyStateMachine) {
    const parts = partsOf(machine);
    return { parts, missing: parts.filter((part) => !this.#seen.has(part)) };
  }
}
