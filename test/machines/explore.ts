import { fromTransition, type AnyEventObject, type AnyMachineSnapshot } from 'xstate';
import { getShortestPaths } from 'xstate/graph';

/** A production machine's snapshot, with what its surroundings must remember. */
export interface World {
  readonly snapshot: AnyMachineSnapshot;
}

/** What the surroundings of a machine can do to it. What the machine does then is never written down here. */
export interface Surroundings<W extends World> {
  readonly first: W;
  /** What a test can bring about. */
  choices(world: W): AnyEventObject[];
  /** What a host brings about by itself, before a test can do anything. */
  inevitable(world: W): AnyEventObject | undefined;
  /** Takes the production machine through one event, which is chosen or inevitable. */
  apply(world: W, event: AnyEventObject, isChosen: boolean): W;
  /** Worlds with the same summary are explored once. */
  summary(world: W): unknown;
  /** Steps of the same kind need only one path. */
  kind(step: Step<W>): unknown;
}

export interface Step<W> {
  readonly before: W;
  readonly event: AnyEventObject;
  /** Right after the event. */
  readonly direct: W;
  /** After all that inevitably follows. */
  readonly after: W;
}

export interface Path<W> {
  readonly steps: readonly Step<W>[];
  readonly kind: string;
}

export const stateOf = ({ snapshot }: World) =>
  JSON.stringify(snapshot.value).replace(/[{}"]/g, '').replaceAll(':', '.');
export const shortType = ({ type }: AnyEventObject) =>
  type.replace(/^xstate\.after\.(\w+).*/, 'after $1').replace(/^xstate\.done\.actor\..*/, 'exit');

/** For `test.each`: each path after its name. */
export function titled<P extends Path<World>>(paths: readonly P[]) {
  const nameOf = ({ event }: Step<World>) => {
    const { type: _, ...details } = event;
    const words = Object.entries(details).map(([name, value]) =>
      name === 'key' || name === 'actorId' ? value : `${name}=${String(value)}`,
    );
    return [shortType(event), ...words].join(' ');
  };
  return paths.map(
    (path) => [`${path.steps.map(nameOf).join(', ')} -> ${stateOf(path.steps.at(-1)!.after)}`, path] as const,
  );
}

/** The events for which the machine's active states have a timer running. */
export function timersOf({ snapshot }: World): AnyEventObject[] {
  const types = snapshot._nodes.flatMap((state) => state.after.map(({ eventType }) => eventType));
  return [...new Set(types)].map((type) => ({ type }));
}

/** For each edge of the graph, the shortest path that ends with it. */
export function explore<W extends World>(surroundings: Surroundings<W>): Path<W>[] {
  const taken = new Map<W, Map<string, Step<W>>>();
  const take = (before: W, event: AnyEventObject): Step<W> => {
    const known = taken.get(before) ?? new Map<string, Step<W>>();
    const step = known.get(JSON.stringify(event)) ?? compute(before, event);
    taken.set(before, known.set(JSON.stringify(event), step));
    return step;
  };
  const compute = (before: W, event: AnyEventObject): Step<W> => {
    const direct = surroundings.apply(before, event, true);
    let after = direct;
    for (let next = surroundings.inevitable(after); next; next = surroundings.inevitable(after))
      after = surroundings.apply(after, next, false);
    return { before, event, direct, after };
  };
  const choices = (world: W) => (world.snapshot.status === 'active' ? surroundings.choices(world) : []);
  const logic = fromTransition(
    (world: W, event: AnyEventObject) => take(world, event).after,
    surroundings.first,
  );
  const paths = getShortestPaths(logic, {
    events: ({ context }) => choices(context),
    serializeState: ({ context }) => JSON.stringify(surroundings.summary(context)),
    limit: 20_000,
  });
  return paths.flatMap(({ steps }) => {
    const trail: Step<W>[] = [];
    for (const { event } of steps.slice(1))
      trail.push(take(trail.at(-1)?.after ?? surroundings.first, event));
    const end = trail.at(-1)?.after ?? surroundings.first;
    return choices(end).map((event) => {
      const last = take(end, event);
      return { steps: [...trail, last], kind: JSON.stringify(surroundings.kind(last)) };
    });
  });
}

/** The shortest path of each kind. */
export function shortestOfEach<P extends Path<World>>(
  paths: readonly P[],
  kindOf = (path: P) => path.kind,
): P[] {
  const shortest = new Map<string, P>();
  for (const path of paths.toSorted((a, b) => a.steps.length - b.steps.length))
    if (!shortest.has(kindOf(path))) shortest.set(kindOf(path), path);
  return [...shortest.values()];
}
