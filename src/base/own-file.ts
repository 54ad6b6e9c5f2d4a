import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { isCompiled } from './executable.js';

/** A file of this package, by its path there: in its own copy or, from a bundle, in one that is installed near that. */
export function ownFile(path: string): string | undefined {
  try {
    // A CommonJS bundle has no `import.meta.url`. Outside a `try`, esbuild warns of that.
    const here: string | undefined = import.meta.url;
    const script = here?.startsWith('file:') ? fileURLToPath(here) : process.argv[1];
    // No other process can read an embedded file. From one, Bun would search the current folder, which may be anybody's.
    const from = isCompiled() ? process.execPath : script;
    // A compiled Bun reads no `exports`.
    return from && join(dirname(createRequire(from).resolve('pillion/package.json')), path);
  } catch {
    return undefined;
  }
}
