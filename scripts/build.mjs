// Compiles the package into dist/, then replaces the SDK's entry with a bundle: a sidecar
// that loads one small file starts in half the time of one that resolves a module graph.
import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { build } from 'esbuild';

const typescript = dirname(createRequire(import.meta.url).resolve('typescript/package.json'));

rmSync('dist', { recursive: true, force: true });
execFileSync(process.execPath, [join(typescript, 'bin', 'tsc')], { stdio: 'inherit' });
await build({
  entryPoints: ['src/entries/sdk.ts'],
  outfile: 'dist/entries/sdk.js',
  allowOverwrite: true,
  bundle: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
});
