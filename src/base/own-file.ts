import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';

/** An export of this package, in its own copy or, from a bundle, an installed one. A CommonJS bundle has no `import.meta.url`. */
export function ownFile(specifier: string): string | undefined {
  try {
    // Outside a `try`, esbuild warns of that.
    const here: string | undefined = import.meta.url;
    const from = here?.startsWith('file:') ? fileURLToPath(here) : process.argv[1];
    return from && createRequire(from).resolve(specifier);
  } catch {
    return undefined;
  }
}
