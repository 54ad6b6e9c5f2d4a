// Bundles the inspector's page into dist/inspector-page, with the licences of all that it contains.
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build } from 'esbuild';

const outdir = 'dist/inspector-page';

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
  banner: { js: '/*! Contains the work of others: see LICENSES.txt beside this file. */' },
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

const folders = Object.keys(metafile.inputs).flatMap(
  (input) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input) ?? [],
);
const notices = [...new Set(folders)].sort((a, b) => a.localeCompare(b)).map(noticeOf);
writeFileSync(join(outdir, 'LICENSES.txt'), notices.join(`\n${'-'.repeat(80)}\n\n`));

function noticeOf(folder) {
  const { name, version, license, repository } = JSON.parse(
    readFileSync(join(folder, 'package.json'), 'utf8'),
  );
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
  if (!file) throw new Error(`The page bundles ${name}, which has no licence file to pass on.`);
  const sources = [repository.url ?? repository];
  // elkjs is compiled from ELK, whose licence asks for a pointer to the source.
  if (name === 'elkjs') sources.push('https://github.com/eclipse/elk');
  const text = readFileSync(join(folder, file), 'utf8');
  return `${name} ${version} (${license})\nSource code: ${sources.join(' and ')}\n\n${text}`;
}
