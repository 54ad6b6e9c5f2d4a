// Compiles the package into dist/, then replaces the SDK's entry with a bundle: a sidecar
// that loads one small file starts in half the time of one that resolves a module graph.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { bundle } from './bundle.mjs';

const typescript = dirname(createRequire(import.meta.url).resolve('typescript/package.json'));
const loadedOnDemand = '../sdk/zod-json-schema.js';

rmSync('dist', { recursive: true, force: true });
execFileSync(process.execPath, [join(typescript, 'bin', 'tsc')], { stdio: 'inherit' });
liftSourceFolder();
await bundle({
  entryPoints: ['src/entries/sdk.ts'],
  outfile: 'dist/entries/sdk.js',
  allowOverwrite: true,
  external: [loadedOnDemand],
});
await bundle({
  entryPoints: ['src/dialects/openclaw/sidecar/main.ts'],
  outfile: 'dist/adapters/openclaw.mjs',
  external: ['jiti', 'commander', loadedOnDemand],
});
renameSync('dist/dialects/openclaw/sidecar/main.d.ts', 'dist/adapters/openclaw.d.mts');
rmSync('dist/dialects/openclaw/sidecar', { recursive: true });
await import('./build-page.mjs');

/** Moves dist/src/* up beside dist/visualize, and mends the imports between the two. */
function liftSourceFolder() {
  for (const name of readdirSync('dist/src')) renameSync(join('dist/src', name), join('dist', name));
  rmSync('dist/src', { recursive: true });
  for (const name of readdirSync('dist', { recursive: true, encoding: 'utf8' })) {
    if (!/\.[jt]s$/.test(name)) continue;
    const file = join('dist', name);
    const compiled = readFileSync(file, 'utf8');
    const mended = compiled
      .replace(/((?:from |import\()['"](?:\.\.\/)+)src\//g, '$1')
      .replace(/((?:from |import\()['"](?:\.\.\/)+)\.\.\/visualize\//g, '$1visualize/');
    if (mended !== compiled) writeFileSync(file, mended);
  }
}
