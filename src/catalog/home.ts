import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

export const APPLICATION_NAME = /^[\p{L}\p{N}][\p{L}\p{N} ._-]*$/u;

/** Where an application keeps what it stores. A host and a catalog with the same options agree on it. */
export function homeOf({ name, home }: { readonly name?: string; readonly home?: string }): string {
  const base = process.env.PILLION_HOME || join(homedir(), '.pillion');
  return resolve(home ?? join(base, name ?? 'default'));
}
