import { readFileSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { build } from 'esbuild';
import { bannerFor, noticesFor } from './licences.mjs';

const forNode = { bundle: true, format: 'esm', platform: 'node', target: 'node20', metafile: true };

/** Bundles for Node, and puts the licences of what is inside beside the bundle. */
export async function bundle({ plugins = [], ...options }) {
  const notices = options.outfile.replace(/\.m?js$/, '.LICENSES.txt');
  const inputs = {};
  const { metafile } = await build({
    ...forNode,
    ...options,
    banner: bannerFor(basename(notices)),
    plugins: [...plugins, withoutDocComments, schemasAsText(inputs)],
  });
  writeFileSync(notices, noticesFor({ inputs: { ...inputs, ...metafile.inputs } }));
}

/** esbuild keeps the comments on an object's fields, which are there for the reference. */
const withoutDocComments = {
  name: 'without-doc-comments',
  setup: (bundler) =>
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => ({
      contents: readFileSync(path, 'utf8').replace(/^ +\/\*\*[^]*?\*\//gm, ''),
      loader: 'ts',
    })),
};

/**
 * The SDK's schemas are half of its code, and Node parses all of a file at every start, but skips over a string. So
 * they become a `data:` URL. A file of their own could be gone by the time that a draining sidecar first needs it.
 */
function schemasAsText(inputs) {
  async function embed({ importer }) {
    if (basename(importer) !== 'load-schemas.ts') return undefined;
    const entryPoints = ['src/sdk/schemas.ts'];
    const { outputFiles, metafile } = await build({ ...forNode, entryPoints, minify: true, write: false });
    Object.assign(inputs, metafile.inputs);
    const code = Buffer.from(outputFiles[0].contents).toString('base64');
    return { path: `data:text/javascript;base64,${code}`, external: true };
  }
  return {
    name: 'schemas-as-text',
    setup: (bundler) => bundler.onResolve({ filter: /^\.\/schemas\.js$/ }, embed),
  };
}
