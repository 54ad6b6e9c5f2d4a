// Fails when a file imports from a layer below its own. Types count, and there are no exceptions.
import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';

const layers = [
  'src/base',
  'src/storage',
  'src/machines',
  'src/contract',
  'src/ports',
  'src/protocol',
  'src/manifest',
  'src/actors',
  'src/generations',
  'src/reload',
  'src/calls',
  'src/features',
  'src/catalog',
  'src/sdk',
  'src/dialects',
  'src/host',
  'src/integrations',
  'visualize',
  'src/testing',
  'src/cli',
  'src/entries',
];

/** These run in a browser or in a sidecar too, and may import no other packages. */
const packages = {
  'src/machines': /^(xstate|immer)$/,
  'src/contract': /^(zod\/|@standard-schema\/)/,
  'src/features/ui/store': /^(immer|rxjs)$/,
  'src/sdk': /^(node:|zod\/|@standard-schema\/)/,
};

const SPECIFIER = /(?:^(?:import|export|\})\s(?:[^;']*?\sfrom\s|from\s)?|\bimport\()'([^']+)'/gm;

const isIn = (file, folder) => file.startsWith(`${folder}/`);
const rankOf = (file) => layers.findIndex((layer) => isIn(file, layer));

function problemOf(file, specifier) {
  const rank = rankOf(file);
  if (rank < 0) return 'its folder is not among the layers';
  if (!specifier.startsWith('.')) {
    const [folder] =
      Object.entries(packages).find(([its, allowed]) => isIn(file, its) && !allowed.test(specifier)) ?? [];
    return folder && `${folder} may not import that package`;
  }
  const target = posix.join(posix.dirname(file), specifier);
  return rankOf(target) > rank ? `${layers[rankOf(target)]} is below ${layers[rank]}` : undefined;
}

const sources = ['src', 'visualize']
  .flatMap((root) => readdirSync(root, { recursive: true }).map((file) => `${root}/${String(file)}`))
  .map((file) => file.replaceAll('\\', '/'))
  .filter((file) => /\.tsx?$/.test(file));

const problems = sources.flatMap((file) =>
  [...readFileSync(file, 'utf8').matchAll(SPECIFIER)].flatMap(([, specifier]) => {
    const problem = problemOf(file, specifier);
    return problem ? [`${file} imports ${specifier}: ${problem}`] : [];
  }),
);

for (const problem of problems) console.error(problem);
console.log(`Import direction: ${sources.length} files, ${problems.length} problems`);
process.exitCode = problems.length > 0 ? 1 : 0;
