import { copyFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build } from 'esbuild';
import { bannerFor, noticesFor } from './licences.mjs';

const outdir = 'dist/inspector-page';

/** Bundles the inspector's page, with the licences of all that it contains. */
export async function buildPage() {
  const { metafile } = await build({
    entryPoints: [
      { in: 'visualize/page/main.tsx', out: 'page' },
      { in: 'visualize/page/styles/page.css', out: 'page' },
    ],
    outdir,
    bundle: true,
    minify: true,
    format: 'esm',
    target: 'es2023',
    banner: { js: bannerFor('LICENSES.txt') },
    metafile: true,
  });

  // ELK is under the Eclipse Public License, so its engine stays a file of its own, unchanged.
  for (const file of [
    'visualize/page/index.html',
    'visualize/page/icon.svg',
    'node_modules/elkjs/lib/elk-worker.min.js',
  ]) {
    copyFileSync(file, join(outdir, basename(file)));
  }

  writeFileSync(join(outdir, 'LICENSES.txt'), noticesFor(Object.keys(metafile.inputs)));
}
