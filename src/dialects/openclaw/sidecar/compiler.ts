import { mkdirSync, readdirSync, rmSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import type { Jiti } from 'jiti';
import { attempt } from '../../../base/errors.js';
import { isOpenClawModule, type StandIn } from './plugin-sdk.js';

const CACHE_KEPT_MS = 30 * 24 * 3_600_000;

let jiti: Jiti | undefined;

/**
 * Compiles TypeScript, and any JavaScript that Node refuses. The rest, and so most of a plugin's dependencies, is left
 * to Node. A file in the cache is used only while the hash of its source matches.
 */
export function importCompiled(file: string, standIn: StandIn, cacheDir: string): Promise<unknown> {
  // An `import` would first scan all of jiti for its exports, which takes twice as long as to run it.
  const { createJiti } = createRequire(import.meta.url)('jiti') as typeof import('jiti');
  const visitor = { ImportDeclaration: (path: ImportPath) => checkDeclaration(standIn, path) };
  jiti ??= createJiti(import.meta.url, {
    fsCache: attempt(() => prepareCache(cacheDir)) ?? false,
    virtualModules: new Proxy<Record<string, unknown>>(
      {},
      { has: (_, id) => isOpenClawModule(String(id)), get: (_, id) => standIn.module(String(id)) },
    ),
    transformOptions: { babel: { plugins: [{ visitor }] } },
  });
  return jiti.import(file);
}

/** It holds code that will run, so it is the user's alone. A plugin can do without it. */
function prepareCache(folder: string): string {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  for (const file of readdirSync(folder).map((name) => join(folder, name)))
    if (Date.now() - statSync(file).mtimeMs > CACHE_KEPT_MS) rmSync(file, { force: true });
  return folder;
}

interface ImportPath {
  readonly node: {
    readonly loc?: { readonly start: object };
    readonly source: { readonly value: string };
    readonly specifiers: readonly {
      readonly imported?: { readonly name?: string; readonly value?: string };
    }[];
  };
}

/** Runs after imports of types are gone. So a missing export fails the start, and not some later call. */
function checkDeclaration(standIn: StandIn, { node: { source, specifiers, loc } }: ImportPath): void {
  if (!isOpenClawModule(source.value)) return;
  const names = specifiers.flatMap(({ imported }) => imported?.name ?? imported?.value ?? []);
  try {
    standIn.check(source.value, names);
  } catch (error) {
    // jiti words its own error from these.
    throw Object.assign(error as Error, { code: 'ImportError', loc: loc?.start });
  }
}
