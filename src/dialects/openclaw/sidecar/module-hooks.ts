import Module, { type LoadFnOutput, type ResolveFnOutput, type ResolveHookContext } from 'node:module';
import { isOpenClawModule, type StandIn } from './plugin-sdk.js';

type Next<Output> = (name: string, context: object) => Output | Promise<Output>;

interface Loader {
  _load(id: string, ...rest: unknown[]): unknown;
  readonly prototype: { _compile: (source: string, file: string, ...rest: unknown[]) => unknown };
  /** From Node 22.15 on. */
  registerHooks?(hooks: object): unknown;
}

/**
 * Makes Node's own `require` and `import` find the stand-in, even where a real `openclaw` is installed. Call the result
 * before an `import`: an older Node runs hooks in a thread, which slows every import, and so starts only on demand.
 *
 * @param importLate Takes over when a plugin's own code calls `import()` for another of its files.
 */
export function standInForNode(standIn: StandIn, importLate: (url: string) => Promise<unknown>): () => void {
  Reflect.set(globalThis, Symbol.for('pillion.openclaw.import'), importLate);
  const loader = Module as unknown as Loader;
  const load = loader._load.bind(loader);
  loader._load = (id, ...rest) => (isOpenClawModule(id) ? standIn.module(id) : load(id, ...rest));

  if (loader.registerHooks) {
    loader.registerHooks(hooksFor(standIn.names, isOpenClawModule));
    return () => {};
  }
  let hasThread = false;
  const startThread = () => {
    if (hasThread) return;
    hasThread = true;
    const call = `(${String(hooksFor)})(${JSON.stringify(standIn.names)}, ${String(isOpenClawModule)})`;
    Module.register(`data:text/javascript,${encodeURIComponent(`export const { resolve, load } = ${call}`)}`);
  };
  const compile = loader.prototype._compile;
  loader.prototype._compile = function (source, file, ...rest) {
    const isConcerned = !file.includes('node_modules') || source.includes('openclaw');
    if (isConcerned && /\bimport\s*\(/.test(source)) startThread();
    return compile.call(this, source, file, ...rest);
  };
  return startThread;
}

/** Its text is sent to that thread, so it uses nothing from outside itself. */
function hooksFor(names: readonly string[], isStoodIn: (specifier: string) => boolean) {
  const moduleOf = (source: string) => ({
    url: `data:text/javascript,${encodeURIComponent(`${source}\n//# sourceURL=pillion:stand-in`)}`,
    shortCircuit: true,
  });
  const standInFor = (specifier: string) => `
    import Module from 'node:module';
    const sdk = Module._load(${JSON.stringify(specifier)});
    export default sdk;
    export const { ${names.join()} } = sdk;`;
  // `import()` awaits a module that has a `then`, and so gives what the adapter's own importer makes of the file.
  const relayFor = (url: string) => `
    export function then(resolve, reject) {
      globalThis[Symbol.for('pillion.openclaw.import')](${JSON.stringify(url)}).then(resolve, reject);
    }`;
  const DECLARATION = /\b(?:from|import)\s*(?:\/\*[^]*?\*\/\s*)*['"](\.[^'"]*)/g;
  /** By each of the plugin's own ES modules, what it names in declarations. Node does not say which import is which. */
  const declared = new Map<string, Set<string | undefined>>();
  const isOwn = (url: string) => url.startsWith('file:') && !url.includes('/node_modules/');
  // In OpenClaw an ES module has these too.
  const USES_COMMONJS = /(?<![\w$.])(?:require[.(]|__dirname\b|__filename\b)/;
  const HAS_ITS_OWN = /createRequire|\b(?:const|let|var|function|as) (?:require|__dirname|__filename)\b/;
  const COMMONJS =
    'const { dirname: __dirname, filename: __filename } = import.meta, ' +
    "require = globalThis.process.getBuiltinModule('module').createRequire(__filename);";

  function adapt(url: string, loaded: LoadFnOutput): LoadFnOutput {
    if (loaded.format !== 'module' || !isOwn(url)) return loaded;
    const { source } = loaded;
    const text = typeof source === 'string' ? source : new TextDecoder().decode(source);
    declared.set(url, new Set([...text.matchAll(DECLARATION)].map(([, specifier]) => specifier)));
    const lacksCommonJs = USES_COMMONJS.test(text) && !HAS_ITS_OWN.test(text);
    return lacksCommonJs ? { ...loaded, source: COMMONJS + text.replace(/^#!/, '//') } : loaded;
  }

  return {
    resolve(specifier: string, context: ResolveHookContext, next: Next<ResolveFnOutput>) {
      if (isStoodIn(specifier)) return moduleOf(standInFor(specifier));
      const { parentURL = '', conditions, importAttributes } = context;
      const isLate =
        specifier.startsWith('.') &&
        isOwn(parentURL) &&
        [...conditions].includes('import') &&
        !importAttributes?.type &&
        !declared.get(parentURL)?.has(specifier);
      return isLate ? moduleOf(relayFor(new URL(specifier, parentURL).href)) : next(specifier, context);
    },
    load(url: string, context: object, next: Next<LoadFnOutput>) {
      const loaded = next(url, context);
      return loaded instanceof Promise ? loaded.then((it) => adapt(url, it)) : adapt(url, loaded);
    },
  };
}
