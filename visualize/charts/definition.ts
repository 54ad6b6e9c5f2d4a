import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition, StateValue } from 'xstate';

/** A machine's shape as plain JSON: all that is needed to draw it, and none of its code. */
export interface ChartDefinition {
  readonly id: string;
  readonly root: ChartState;
  /** In the order of the definition, which is the order in which guards are tried. */
  readonly transitions: readonly ChartTransition[];
}

export interface ChartState {
  readonly id: string;
  readonly key: string;
  readonly type: 'atomic' | 'compound' | 'parallel' | 'final' | 'history';
  /** The id of the child in which a compound state begins. */
  readonly initial?: string;
  readonly invokes: readonly string[];
  readonly states: readonly ChartState[];
}

export interface ChartTransition {
  /** The same in every copy of the machine. See {@link transitionId}. */
  readonly id: string;
  readonly source: string;
  /** Empty when the transition only runs actions. */
  readonly targets: readonly string[];
  readonly kind: 'event' | 'after' | 'always' | 'done' | 'error';
  /** The event's type; for `after` the delay, for `done` and `error` the invoked actor, if any. */
  readonly trigger: string;
  readonly guard?: string;
  readonly actions: readonly string[];
}

export function describeMachine(machine: AnyStateMachine): ChartDefinition {
  return { id: machine.id, root: describeState(machine.root), transitions: transitionsFrom(machine.root) };
}

/** Names a transition that was taken: one of the `_transitions` of an `@xstate.microstep` inspection event. */
export function transitionId(transition: AnyTransitionDefinition): string {
  const { source, eventType } = transition;
  const candidates = eventType === '' ? source.always : source.transitions.get(eventType);
  return `${source.id}:${eventType}:${candidates?.indexOf(transition) ?? -1}`;
}

/** The ids of the states that a snapshot's `value` stands for, parents before their children. */
export function activeStateIds(state: ChartState, value: StateValue | undefined): string[] {
  const parts = typeof value === 'string' ? { [value]: undefined } : (value ?? {});
  const children = state.states.filter(({ key }) => Object.hasOwn(parts, key));
  return [state.id, ...children.flatMap((child) => activeStateIds(child, parts[child.key]))];
}

/** A state and all within it, parents first. */
export function flattenStates(state: ChartState): ChartState[] {
  return [state, ...state.states.flatMap(flattenStates)];
}

function describeState(node: AnyStateNode): ChartState {
  const initial = node.type === 'compound' ? node.initial.target[0]?.id : undefined;
  return {
    id: node.id,
    key: node.key,
    type: node.type,
    ...(initial !== undefined && { initial }),
    invokes: node.invoke.map(({ id }) => actorName(node, id)),
    states: Object.values(node.states).map(describeState),
  };
}

function transitionsFrom(node: AnyStateNode): ChartTransition[] {
  const own = [...(node.always ?? []), ...[...node.transitions.values()].flat()];
  return [...own.map(describeTransition), ...Object.values(node.states).flatMap(transitionsFrom)];
}

function describeTransition(transition: AnyTransitionDefinition): ChartTransition {
  return {
    id: transitionId(transition),
    source: transition.source.id,
    targets: transition.target?.map(({ id }) => id) ?? [],
    ...triggerOf(transition),
    ...(transition.guard !== undefined && { guard: guardName(transition.guard) }),
    actions: transition.actions.map((action) => nameOf(action, 'action')),
  };
}

function triggerOf(transition: AnyTransitionDefinition): Pick<ChartTransition, 'kind' | 'trigger'> {
  const { eventType, source } = transition;
  if (eventType === '') return { kind: 'always', trigger: '' };
  const delayed = source.after.find((candidate) => candidate === transition);
  if (delayed) {
    const { delay } = delayed;
    return { kind: 'after', trigger: typeof delay === 'number' ? `${delay} ms` : nameOf(delay, 'delay') };
  }
  if (eventType === `xstate.done.state.${source.id}`) return { kind: 'done', trigger: '' };
  const [, kind, actor] = /^xstate\.(done|error)\.actor\.(.+)$/s.exec(eventType) ?? [];
  if (actor === undefined) return { kind: 'event', trigger: eventType };
  return { kind: kind === 'done' ? 'done' : 'error', trigger: actorName(source, actor) };
}

/** XState makes up an id, and a source's name, for an invocation that has none. Neither tells a reader anything. */
function actorName(node: AnyStateNode, id: string): string {
  const invocation = node.invoke.find((candidate) => candidate.id === id);
  if (!invocation) return id === '*' ? 'any child' : id;
  if (typeof invocation.src === 'string' && !invocation.src.startsWith('xstate.')) return invocation.src;
  return id.endsWith(`.${node.id}`) ? 'actor' : id;
}

function guardName(guard: unknown): string {
  // `and`, `or`, `not` and `stateIn` return functions that carry their operands.
  if (typeof guard === 'function' && 'stateValue' in guard) {
    const { stateValue } = guard;
    return `in ${typeof stateValue === 'string' ? stateValue : JSON.stringify(stateValue)}`;
  }
  if (typeof guard === 'function' && 'guards' in guard && Array.isArray(guard.guards)) {
    return `${guard.name}(${guard.guards.map(guardName).join(', ')})`;
  }
  return nameOf(guard, 'guard');
}

function nameOf(implementation: unknown, fallback: string): string {
  if (typeof implementation === 'string') return implementation;
  // An inline function is named after the property that holds it.
  if (typeof implementation === 'function') return implementation.name.replace(/^actions$/, '') || fallback;
  const { type } = (implementation ?? {}) as { type?: unknown };
  return typeof type === 'string' ? type : fallback;
}
