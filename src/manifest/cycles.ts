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

/** The groups whose members all reach each other. Against the edges, the node that a search finishes last reaches only its own. */
function stronglyConnected(graph: Graph): ReadonlySet<string>[] {
  const reversed = new Map([...graph.keys()].map((node) => [node, [] as string[]]));
  for (const [from, edges] of graph) for (const to of edges) reversed.get(to)?.push(from);
  const grouped = new Set<string>();
  return depthFirst(graph, [...graph.keys()], new Set())
    .reverse()
    .map((node) => new Set(depthFirst(reversed, [node], grouped)));
}

/** The unseen nodes that `starts` reach, each after those below it. A loop, since a long chain would overflow the stack. */
function depthFirst(graph: Graph, starts: readonly string[], seen: Set<string>): string[] {
  const finished: string[] = [];
  const stack = starts.map((node) => ({ node, isEntered: false }));
  for (let top = stack.pop(); top; top = stack.pop()) {
    const { node, isEntered } = top;
    if (isEntered) finished.push(node);
    if (seen.has(node)) continue;
    seen.add(node);
    stack.push({ node, isEntered: true });
    for (const next of graph.get(node) ?? []) stack.push({ node: next, isEntered: false });
  }
  return finished;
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
