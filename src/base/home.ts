import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

export const APPLICATION_NAME = /^[\p{L}\p{N}][\p{L}\p{N} ._-]*$/u;

export const DEFAULT_NAME = 'default';

interface HomeOptions {
  readonly name?: string;
  readonly home?: string;
  /** Its home serves where neither is given. */
  readonly catalog?: { readonly home: string };
}

/** Where an application keeps what it stores. A host and a catalog with the same options agree on it. */
export function homeOf({ name, home, catalog }: HomeOptions): string {
  const ofCatalog = name === undefined ? catalog?.home : undefined;
  return resolve(home ?? ofCatalog ?? namedHome(name ?? DEFAULT_NAME));
}

/** The home that applications without a name share. */
export const defaultHome = () => namedHome(DEFAULT_NAME);

const namedHome = (name: string) => resolve(process.env.PILLION_HOME || join(homedir(), '.pillion'), name);

/** Expands a leading `~`, where no shell has stood between a person and the path. */
export const expandTilde = (path: string, userHome = homedir()) =>
  path.replace(/^~(?=$|[\\/])/, () => userHome);
