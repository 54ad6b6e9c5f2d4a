import { existsSync } from 'node:fs';
import Module, { createRequire } from 'node:module';
import { isOpenClawModule, StandIn } from './plugin-sdk.js';
import type { Surroundings } from './surroundings.js';

// An `import` would first scan all of jiti for its exports, which takes twice as long as to run it.
const { createJiti } = createRequire(import.meta.url)('jiti') as typeof import('jiti');

/** What an entry file exports, in the one form. */
export interface Definition {
  readonly id?: unknown;
  readonly name?: string;
  readonly description?: string;
  readonly version?: string;
  readonly kind?: unknown;
  register(api: object): unknown;
}

/** Makes the function that imports an entry file: TypeScript or JavaScript, ES module or CommonJS. */
export function createImporter(surroundings: Surroundings): (file: string) => Promise<Definition> {
  const standIn = new StandIn(surroundings);
  standInForRequire(standIn);
  const visitor = { ImportDeclaration: (path: ImportPath) => checkDeclaration(standIn, path) };
  const jiti = createJiti(import.meta.url, {
    fsCache: surroundings.cacheDir,
    virtualModules: new Proxy<Record<string, unknown>>(
      {},
      { has: (_, id) => isOpenClawModule(String(id)), get: (_, id) => standIn.module(String(id)) },
    ),
    transformOptions: { babel: { plugins: [{ visitor }] } },
  });

  return async (file) => {
    if (!existsSync(file))
      throw new Error(
        `The entry ${file} does not exist. Build it, or name another in openclaw.extensions of package.json.`,
      );
    let exported: unknown;
    try {
      // Not `jiti.import`, which leaves ES modules to Node, where the stand-in is not.
      exported = jiti(file);
    } catch (thrown) {
      // What the compiler took and the engine then refuses has a top-level `await`.
      if (!(thrown instanceof SyntaxError && thrown.stack?.includes('new Script'))) throw thrown;
      exported = await jiti.import(file);
    }
    return definitionOf(exported, file);
  };
}

function definitionOf(module: unknown, file: string): Definition {
  const exported = (module as { default?: unknown } | undefined)?.default ?? module;
  if (typeof exported === 'function') return { register: (api) => exported(api) as unknown };
  const { id, name, description, version, kind, register, activate } = (exported ?? {}) as Partial<
    Omit<Definition, 'register'> & Record<'register' | 'activate', unknown>
  >;
  const start = register ?? activate;
  if (typeof start !== 'function')
    throw new Error(`${file} must export a function, or an object with a register function.`);
  return { id, name, description, version, kind, register: (api) => start.call(exported, api) as unknown };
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
  try {
    standIn.check(
      source.value,
      specifiers.flatMap(({ imported }) => imported?.name ?? imported?.value ?? []),
    );
  } catch (error) {
    // jiti words its own error from these.
    throw Object.assign(error as Error, { code: 'ImportError', loc: loc?.start });
  }
}

/** jiti leaves CommonJS to Node. */
function standInForRequire(standIn: StandIn): void {
  const loader = Module as unknown as { _load: (id: string, ...rest: unknown[]) => unknown };
  const load = loader._load.bind(loader);
  loader._load = (id, ...rest) => (isOpenClawModule(id) ? standIn.module(id) : load(id, ...rest));
}
