// Fails when a folder imports a value from one that is not below it. Type imports are free.
import { readdirSync } from 'node:fs';
import { posix } from 'node:path';
import { build } from 'esbuild';

const foundations = ['protocol', 'storage', 'contract', 'machines', 'actors', 'streams', 'catalog'];
const core = [...foundations, 'generations', 'ui', 'services'];

/** `folders` and `files` are what a layer may import from the tree; `packages`, where given, is all it may import besides. */
const layers = {
  protocol: { folders: [] },
  storage: { folders: [] },
  contract: { folders: ['protocol'], packages: /^zod\// },
  machines: { folders: [], packages: /^(xstate|immer)$/ },
  actors: { folders: ['protocol', 'machines'] },
  streams: { folders: ['protocol', 'contract'] },
  catalog: { folders: ['protocol', 'storage'] },
  generations: { folders: foundations },
  ui: { folders: [], packages: /^immer$/ },
  services: { folders: ['protocol', 'storage', 'contract', 'machines', 'ui'] },
  dialects: { folders: [...core, 'mounts'] },
  host: { folders: [...core, 'sdk'], files: ['src/dialects/dialects.js'] },
  mounts: { folders: ['protocol', 'contract'], packages: /^node:/ },
  sdk: { folders: ['protocol', 'contract'], packages: /^(node:|zod\/)/ },
  adapters: { folders: ['protocol', 'sdk'] },
};
/** The inspector sees the runtime as any user does, and shares only plumbing with it. */
const visualize = {
  folders: ['entries'],
  files: ['option-names', 'secret-names', 'shorten', 'utf8'].map((name) => `src/protocol/${name}.js`),
};
const unrestricted = new Set(['testing', 'cli', 'entries']);

const layerOf = (file) => (file.startsWith('src/') ? file.split('/')[1] : file.split('/')[0]);

function violation(file, specifier) {
  const layer = layerOf(file);
  if (unrestricted.has(layer)) return undefined;
  const rule = layer === 'visualize' ? visualize : layers[layer];
  if (!rule) return `${layer} has no place among the layers in scripts/check-imports.mjs`;
  if (!specifier.startsWith('.')) {
    return !rule.packages || rule.packages.test(specifier)
      ? undefined
      : `${layer} may not import ${specifier}`;
  }
  const path = posix.join(posix.dirname(file), specifier);
  if (rule.files?.includes(path)) return undefined;
  const target = layerOf(path);
  return target === layer || rule.folders.includes(target) ? undefined : `${layer} may not import ${target}`;
}

const sources = ['src', 'visualize']
  .filter((root) => readdirSync('.').includes(root))
  .flatMap((root) => readdirSync(root, { recursive: true }).map((file) => `${root}/${String(file)}`))
  .map((file) => file.replaceAll('\\', '/'))
  .filter((file) => /(?<!\.d)\.tsx?$/.test(file));

const { metafile } = await build({
  entryPoints: sources,
  bundle: true,
  external: ['*'],
  metafile: true,
  write: false,
  outdir: 'unused',
  format: 'esm',
  logLevel: 'error',
});

const problems = Object.entries(metafile.inputs).flatMap(([file, { imports }]) =>
  imports
    .filter(({ path }) => path !== '<runtime>')
    .flatMap(({ path }) => {
      const problem = violation(file, path);
      return problem ? [`${file} imports ${path}: ${problem}`] : [];
    }),
);

for (const problem of problems) console.error(problem);
console.log(`Import direction: ${sources.length} files, ${problems.length} problems`);
process.exitCode = problems.length > 0 ? 1 : 0;
