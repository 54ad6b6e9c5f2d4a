import { readFileSync, writeFileSync } from 'node:fs';
import { builtinModules } from 'node:module';
import { resolve } from 'node:path';
import { build } from 'rolldown';
import { esmExternalRequirePlugin } from 'rolldown/plugins';
import { noticesFor } from './licences.mjs';

const { dependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));

/** Dependencies only for the sake of their types. Loading their hundreds of files would take longer than all else. */
const bundledDependencies = ['immer', 'rxjs', 'vscode-jsonrpc', 'zod'];

/** What is loaded from the installation. So a library among `devDependencies` is bundled. */
const installed = [
  ...Object.keys({ ...dependencies, ...peerDependencies }).filter(
    (name) => !bundledDependencies.includes(name),
  ),
  // The way to the installed zod, from any folder of dist/.
  '../sdk/zod-json-schema.js',
];

/** Bundles for Node, and writes the licences of what is inside to the file `notices`. */
export async function bundle(input, { notices, ...options }) {
  const { output } = await build({
    input,
    // For 'node', every chunk would import node:module, and `pillion/ui` runs in browsers too.
    platform: 'neutral',
    transform: { target: 'node20.19' },
    external: (id) => installed.some((name) => id === name || id.startsWith(`${name}/`)),
    makeAbsoluteExternalsRelative: false,
    // A library's ES modules, where it has them: only those can be cut down to what is used.
    resolve: {
      conditionNames: ['module', 'node', 'default'],
      mainFields: ['module', 'main'],
      alias: { rxjs: resolve('node_modules/rxjs/dist/esm/index.js') },
    },
    // CommonJS libraries get Node's modules by `import`, so a host's own bundle needs no `require`.
    plugins: [esmExternalRequirePlugin({ external: [/^node:/, ...builtinModules] })],
    // An import of which nothing is used would stay behind, and a host's bundler warns of those.
    treeshake: { moduleSideEffects: [{ external: true, test: /^(?!jiti\/register)/, sideEffects: false }] },
    preserveEntrySignatures: 'allow-extension',
    output: { charset: 'ascii', minifyInternalExports: false, comments: { jsdoc: false }, ...options },
  });
  const inside = output.flatMap(({ modules = {} }) =>
    Object.keys(modules).filter((id) => modules[id].renderedLength > 0),
  );
  writeFileSync(notices, noticesFor(inside));
}
