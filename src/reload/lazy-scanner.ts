import type { Scanner } from './scanner.js';

export type LazyScanner = Pick<Scanner, keyof Scanner>;

/** A host with no extension needs no code that reads one. */
export function lazyScanner(...args: ConstructorParameters<typeof Scanner>): LazyScanner {
  let scanner: Scanner | undefined;
  let loading: Promise<Scanner> | undefined;
  const load = () => (loading ??= import('./scanner.js').then((it) => (scanner = new it.Scanner(...args))));
  return {
    read: async (entry, knownIds) => (await load()).read(entry, knownIds),
    isCurrent: async (entry, revision) => (await load()).isCurrent(entry, revision),
    retain: (units) => scanner?.retain(units),
  };
}
