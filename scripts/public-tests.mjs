import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { build } from 'esbuild';

const repository = resolve(import.meta.dirname, '..');
const isInternal = ({ path }) => /^(\.\.\/)+(src\/(?!entries\/)|visualize\/)/.test(path);
/** Vitest can replace a module only in code that it has loaded itself. */
const mocksModules = (file) => /\bvi\.(mock|doMock)\(/.test(readFileSync(resolve(repository, file), 'utf8'));

/** The test files that reach the source only through its entries, their helpers' imports included. */
export async function findPublicTests() {
  const { metafile } = await build({
    entryPoints: ['test/**/*.test.ts'],
    absWorkingDir: repository,
    bundle: true,
    packages: 'external',
    external: ['./src/*', './visualize/*'],
    platform: 'node',
    format: 'esm',
    outdir: 'unwritten',
    write: false,
    metafile: true,
    logLevel: 'silent',
  });
  return Object.values(metafile.outputs)
    .filter(({ imports }) => !imports.some(isInternal))
    .map(({ entryPoint }) => entryPoint)
    .filter((file) => !mocksModules(file));
}
