/** For each node, those that it points to. */
export type Graph = ReadonlyMap<string, readonly string[]>;

/** Searching a larger group from each of its members would take quadratic time, for a path that nobody reads. */
const LARGEST_GROUP_SEARCHED = 64;
const STEPS_SHOWN = 8;

/**
 * Every node that lies on a cycle, with the shortest path from it back to itself. In a very large
 * tangle the path is only the first few steps.
 */
export function findCycles(graph: Graph): Map<string, readonly string[]> {
  const cycles = new Map<string, readonly string[]>();
  for (const group of stronglyConnected(graph)) {
    const inner = new Map(
      [...group].map((node) => [node, graph.get(node)?.filter((to) => group.has(to)) ?? []]),
    );
    for (const node of group) {
      const path = group.size > LARGEST_GROUP_SEARCHED ? firstSteps(inner, node) : shortestCycle(inner, node);
      if (path) cycles.set(node, path);
    }
  }
  return cycles;
}

/** Tarjan's algorithm, on a stack of its own so that a long chain cannot overflow the engine's. */
function* stronglyConnected(graph: Graph): Generator<ReadonlySet<string>> {
  const pending: string[] = [];
  /** A node's index in `pending`, or Infinity once its group is out. */
  const indexes = new Map<string, number>();
  const enter = (node: string) => {
    const index = pending.push(node) - 1;
    indexes.set(node, index);
    return { index, lowest: index, edges: (graph.get(node) ?? []).values() };
  };

  for (const start of graph.keys()) {
    if (indexes.has(start)) continue;
    const visits = [enter(start)];
    for (let visit = visits.at(-1); visit; visit = visits.at(-1)) {
      const { value: next } = visit.edges.next();
      if (next !== undefined) {
        const index = indexes.get(next);
        if (index === undefined) visits.push(enter(next));
        else visit.lowest = Math.min(visit.lowest, index);
        continue;
      }
      visits.pop();
      const parent = visits.at(-1);
      if (parent) parent.lowest = Math.min(parent.lowest, visit.lowest);
      if (visit.lowest < visit.index) continue;
      const group = new Set(pending.splice(visit.index));
      for (const member of group) indexes.set(member, Infinity);
      yield group;
    }
  }
}

function shortestCycle(graph: Graph, start: string): string[] | undefined {
  const paths = new Map([[start, [start]]]);
  for (const [node, path] of paths) {
    for (const next of graph.get(node) ?? []) {
      if (next === start) return [...path, start];
      if (!paths.has(next)) paths.set(next, [...path, next]);
    }
  }
  return undefined;
}

function firstSteps(graph: Graph, start: string): string[] {
  const path = [start];
  for (let next = graph.get(start)?.[0]; next !== undefined; next = graph.get(next)?.[0]) {
    if (path.push(next) > STEPS_SHOWN || next === start) break;
  }
  return path;
}
