import type { Scanner } from './scanner.js';
import { lazy, retryTransient } from '../base/transient.js';

export type LazyScanner = Pick<Scanner, keyof Scanner>;

/** A host with no extension needs no code that reads one. */
export function lazyScanner(...args: ConstructorParameters<typeof Scanner>): LazyScanner {
  let scanner: Scanner | undefined;
  const load = lazy(async () => (scanner = new (await import('./scanner.js')).Scanner(...args)));
  return {
    async read(...given) {
      const loaded = await load();
      return retryTransient(
        () => loaded.read(...given),
        (units) => units.map(({ error }) => error),
      );
    },
    isCurrent: async (entry, revision) => (await load()).isCurrent(entry, revision),
    retain: (units) => scanner?.retain(units),
  };
}
