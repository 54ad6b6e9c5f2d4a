import Module, { type LoadFnOutput, type ResolveFnOutput } from 'node:module';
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
 */
export function standInForNode(standIn: StandIn): () => void {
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
  // A namespace gives `undefined` for a name that it lacks, where the stand-in throws. So `import()` gets the stand-in
  // through `then`, which a module that re-exports this one inherits, and `import *` is made a default import.
  const sourceOf = (specifier: string) => `
    import Module from 'node:module';
    const sdk = Module._load(${JSON.stringify(specifier)});
    export default sdk;
    export const { ${names.join()} } = sdk;
    export function then(resolve) { resolve(this.default === sdk ? sdk : { ...this, then: undefined }); }
    //# sourceURL=pillion:stand-in`;
  const NAMESPACE = /(?<=\bimport)\s*\*\s*as\b(?=\s+[\w$]+\s+from\s*['"]openclaw['"/])/g;
  // In OpenClaw an ES module has these too.
  const USES_COMMONJS = /(?<![\w$.])(?:require[.(]|__dirname\b|__filename\b)/;
  const HAS_ITS_OWN = /createRequire|\b(?:const|let|var|function|as) (?:require|__dirname|__filename)\b/;
  const COMMONJS =
    'const { dirname: __dirname, filename: __filename } = import.meta, ' +
    "require = globalThis.process.getBuiltinModule('module').createRequire(__filename);";

  function adapt(url: string, loaded: LoadFnOutput): LoadFnOutput {
    if (loaded.format !== 'module' || !url.startsWith('file:')) return loaded;
    const { source } = loaded;
    const text = typeof source === 'string' ? source : new TextDecoder().decode(source);
    const lacksCommonJs =
      !url.includes('/node_modules/') && USES_COMMONJS.test(text) && !HAS_ITS_OWN.test(text);
    if (!lacksCommonJs && !text.includes('openclaw')) return loaded;
    const adapted = text.replace(NAMESPACE, (it) => it.replace(/\S/g, ' '));
    return { ...loaded, source: lacksCommonJs ? COMMONJS + adapted.replace(/^#!/, '//') : adapted };
  }

  return {
    resolve: (specifier: string, context: object, next: Next<ResolveFnOutput>) =>
      isStoodIn(specifier)
        ? { url: `data:text/javascript,${encodeURIComponent(sourceOf(specifier))}`, shortCircuit: true }
        : next(specifier, context),
    load(url: string, context: object, next: Next<LoadFnOutput>) {
      const loaded = next(url, context);
      return loaded instanceof Promise ? loaded.then((it) => adapt(url, it)) : adapt(url, loaded);
    },
  };
}
