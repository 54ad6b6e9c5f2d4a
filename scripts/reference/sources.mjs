// Loads the source's schemas together with the comments on their fields. A comment can so describe a field in the
// reference and in an editor, and cost a sidecar's bundle nothing.
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';

export const repository = resolve(import.meta.dirname, '../..');

const COMMENTED_KEY = /^ +\/\*\*((?:(?!\*\/)[^])*)\*\/\n +(?:(\w+)|'([^']+)')[:,]/gm;

/** The doc comment above `key` in the literal that `object` was made from. */
export function commentOn(object, key) {
  return object[Symbol.for(`comment:${key}`)];
}

/** Turns each comment into a symbol's value beside its key, and exports the module's own constants as `unexported`. */
function opened(source) {
  if (!source.includes("from 'zod/mini'")) return source;
  const constants = source.match(/(?<=^const )\w+/gm) ?? [];
  const commented = source.replace(COMMENTED_KEY, (member, comment, bare, quoted) => {
    const text = comment.replace(/\s*\n\s*\*?\s*/g, ' ').trim();
    return `[Symbol.for('comment:${bare ?? quoted}')]: ${JSON.stringify(text)},\n${member}`;
  });
  return `${commented}export const unexported = { ${constants.join(', ')} };\n`;
}

/** The exports of these files of src/, by their paths. */
export async function loadSources(paths) {
  const cache = join(repository, 'node_modules/.cache');
  mkdirSync(cache, { recursive: true });
  const folder = mkdtempSync(join(cache, 'reference-'));
  const outfile = join(folder, 'sources.cjs');
  const load = ({ path }) => ({ contents: opened(readFileSync(path, 'utf8')), loader: 'ts' });
  try {
    await build({
      stdin: {
        contents: paths.map((path) => `export * as '${path}' from './${path}';`).join('\n'),
        resolveDir: join(repository, 'src'),
      },
      outfile,
      bundle: true,
      platform: 'node',
      target: 'node20.19',
      packages: 'external',
      conditions: [],
      logLevel: 'error',
      plugins: [{ name: 'comments', setup: (bundler) => bundler.onLoad({ filter: /\.ts$/ }, load) }],
    });
    return createRequire(import.meta.url)(outfile);
  } finally {
    rmSync(folder, { recursive: true });
  }
}
