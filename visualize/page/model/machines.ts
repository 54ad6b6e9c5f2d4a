import type { ChartDefinition, ChartTransition } from '../../charts/definition.js';
import type { ActorState, LifecycleState } from '../../records.js';
import type { Frame } from './recording.js';

/** A host's own actors may share a name, so theirs comes with the session's id. */
export interface Choice {
  readonly name: string;
  readonly id?: string;
}

export type Machine = ActorState & { readonly id: string };

export const machinesOf = ({ actors }: LifecycleState): Machine[] =>
  Object.entries(actors).map(([id, actor]) => ({ ...actor, id }));

/** When the chosen sidecar does not exist at this moment, its extension's newest stands in, or else the first machine. */
export function chosenMachine(machines: readonly Machine[], { name, id }: Choice): Machine | undefined {
  const extensionOf = (key: string) => key.replace(/@\d+$/, '');
  return (
    machines.find((machine) => machine.name === name && (id === undefined || machine.id === id)) ??
    machines.findLast((machine) => extensionOf(machine.name) === extensionOf(name)) ??
    machines[0]
  );
}

export interface Move {
  readonly at: number;
  readonly transitions: readonly ChartTransition[];
}

/** The transitions that led to the machine's present state. Later ones that only ran actions do not hide them. */
export function lastMove(
  frames: readonly Frame[],
  machine: Machine,
  chart: ChartDefinition,
): Move | undefined {
  const leading = new Map(chart.transitions.filter((it) => it.targets.length > 0).map((it) => [it.id, it]));
  const lastIn = ({ state }: Frame) => state.actors[machine.id]?.last;
  const frame = frames.findLast((it) => lastIn(it)?.transitions.some((id) => leading.has(id)));
  const last = frame && lastIn(frame);
  return last && { at: last.at, transitions: last.transitions.flatMap((id) => leading.get(id) ?? []) };
}
