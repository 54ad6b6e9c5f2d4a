import { resolve, sep } from 'node:path';

const folder = resolve('src/entries') + sep;

/** The entries that are also imported without a host, and then must not load one. */
const standalone = ['catalog', 'contract', 'machines', 'ui'];

/**
 * Rolldown's `codeSplitting`. Left alone, it spreads what every host loads over some fifty files, one for each set of
 * lazy parts that share a module. This gathers it, and divides it only by the standalone entries that need it too.
 */
export function hostChunks() {
  const imports = new Map();
  function name(id, graph) {
    const isLoadedBy = (entry) => {
      if (!imports.has(entry)) imports.set(entry, staticImportsOf(`${folder}${entry}.ts`, graph));
      return imports.get(entry).has(id);
    };
    if (id.startsWith(folder) || !isLoadedBy('index')) return undefined;
    return ['host', ...standalone.filter(isLoadedBy)].join('-');
  }
  return { groups: [{ name, debugName: 'host' }], includeDependenciesRecursively: false };
}

function staticImportsOf(entry, graph) {
  const found = new Set([entry]);
  for (const id of found)
    for (const imported of graph.getModuleInfo(id)?.importedIds ?? []) found.add(imported);
  return found;
}
