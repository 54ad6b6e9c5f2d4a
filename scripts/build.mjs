// Builds dist/. Node spends more on finding and opening a module than on running it, so the code is bundled.
// Nothing is minified, which keeps a stack trace readable.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { build } from 'rolldown';
import { buildPage } from './build-page.mjs';
import { bundle } from './bundle.mjs';
import { hostChunks } from './chunks.mjs';
import { bannerFor } from './licences.mjs';

rmSync('dist', { recursive: true, force: true });
await Promise.all([
  buildTypes(),
  buildEntries(),
  buildSidecarFile('src/entries/sdk.ts', 'dist/entries', 'sdk.js'),
  buildSidecarFile('src/entries/ai-sdk-provider.ts', 'dist/entries', 'ai-sdk-provider.js'),
  buildSidecarFile('src/dialects/openclaw/sidecar/main.ts', 'dist/adapters', 'openclaw.mjs'),
  buildSidecarFile('src/dialects/mcp/sidecar/main.ts', 'dist/adapters', 'mcp-relay.mjs'),
  build({ input: 'src/sdk/zod-json-schema.ts', external: ['zod/mini'], output: { dir: 'dist/sdk' } }),
  buildPage(),
]);

async function buildTypes() {
  const typescript = dirname(createRequire(import.meta.url).resolve('typescript/package.json'));
  const tsc = spawn(process.execPath, [join(typescript, 'bin/tsc'), '--emitDeclarationOnly'], {
    stdio: 'inherit',
  });
  const [code] = await once(tsc, 'exit');
  if (code !== 0) throw new Error('The source does not compile.');
}

/** The entries share one copy of each module, and what the source loads by `import()` stays a chunk of its own. */
function buildEntries() {
  const entries = readdirSync('src/entries').filter(
    (name) => !['sdk.ts', 'ai-sdk-provider.ts'].includes(name),
  );
  return bundle(
    entries.map((name) => `src/entries/${name}`),
    {
      dir: 'dist',
      // Both lie two folders below the package's root, as code that finds a file by its own URL expects.
      entryFileNames: 'entries/[name].js',
      chunkFileNames: 'chunks/[name].js',
      codeSplitting: hostChunks(),
      sourcemap: true,
      sourcemapExcludeSources: true,
      postBanner: bannerFor('../LICENSES.txt'),
      notices: 'dist/LICENSES.txt',
    },
  );
}

/** One file: a sidecar starts at every reload, and may still be draining when its `node_modules` is replaced. */
function buildSidecarFile(source, folder, name) {
  const notices = name.replace(/\.m?js$/, '.LICENSES.txt');
  return bundle(source, {
    file: join(folder, name),
    codeSplitting: false,
    postBanner: bannerFor(notices),
    notices: join(folder, notices),
  });
}
