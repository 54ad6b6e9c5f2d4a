import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { importCompiled } from './compiler.js';
import { standInForNode } from './module-hooks.js';
import { StandIn } from './plugin-sdk.js';
import type { Deps } from './deps.js';

/** What an entry file exports, in the one form. */
export interface Definition {
  readonly id?: unknown;
  readonly name?: string;
  readonly description?: string;
  readonly version?: string;
  readonly kind?: unknown;
  register(api: object): unknown;
}

const LOADER_CODE = /MODULE_NOT_FOUND|^ERR_(?:IMPORT|REQUIRE|UNKNOWN_FILE|UNSUPPORTED)_/;

/** Makes the function that imports an entry file: TypeScript or JavaScript, ES module or CommonJS. */
export function createImporter(deps: Deps): (file: string) => Promise<Definition> {
  const standIn = new StandIn(deps);
  const beforeImport = standInForNode(standIn, (url) =>
    import(url).catch((thrown: unknown) => {
      if (!mayCompile(thrown)) throw thrown;
      return importCompiled(fileURLToPath(url), standIn, deps.cacheDir);
    }),
  );

  async function load(file: string): Promise<unknown> {
    try {
      if (file.endsWith('.cjs')) return createRequire(file)(file) as unknown;
      if (/\.m?js$/.test(file)) {
        beforeImport();
        return await import(pathToFileURL(file).href);
      }
    } catch (thrown) {
      if (!mayCompile(thrown)) throw thrown;
    }
    // The compiler takes over each module that Node cannot link, so here hooks are needed only to hide the real package.
    if (hasRealOpenClaw(file)) beforeImport();
    return importCompiled(file, standIn, deps.cacheDir);
  }

  return async (file) => {
    if (!existsSync(file))
      throw new Error(
        `The entry ${file} does not exist. Build it, or name another in openclaw.extensions of package.json.`,
      );
    return definitionOf(await load(file), file);
  };
}

/** OpenClaw compiles every module, and so takes some that Node refuses: one that imports `./util`, for example. */
function mayCompile(thrown: unknown): boolean {
  return (
    thrown instanceof SyntaxError ||
    thrown instanceof ReferenceError ||
    LOADER_CODE.test(String((thrown as { code?: unknown } | null)?.code))
  );
}

function hasRealOpenClaw(file: string): boolean {
  const folders = createRequire(file).resolve.paths('openclaw') ?? [];
  return folders.some((folder) => existsSync(join(folder, 'openclaw')));
}

function definitionOf(module: unknown, file: string): Definition {
  const defaultOf = (it: unknown) => (it as { default?: unknown } | undefined)?.default ?? it;
  // Twice, since a CommonJS module's exports are its default, and may have one of their own.
  const exported = defaultOf(defaultOf(module));
  if (typeof exported === 'function') return { register: (api) => exported(api) as unknown };
  const { id, name, description, version, kind, register, activate } = (exported ?? {}) as Partial<
    Omit<Definition, 'register'> & Record<'register' | 'activate', unknown>
  >;
  const start = register ?? activate;
  if (typeof start !== 'function')
    throw new Error(`${file} must export a function, or an object with a register function.`);
  return { id, name, description, version, kind, register: (api) => start.call(exported, api) as unknown };
}
