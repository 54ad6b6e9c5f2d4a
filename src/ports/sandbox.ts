import { resolve } from 'node:path';
import type { ResolvedPath } from '../contract/workspace.js';
import { isWithin } from '../storage/paths.js';
import type { SandboxRequest } from './descriptor.js';
import type { SandboxOptions } from './run-settings.js';
import { expandTilde } from '../base/home.js';

/** What a confined extension may reach besides its own, with absolute paths. */
export type Grants = Required<SandboxOptions>;

/** An extension's sandbox, for those who spawn in it or act on its behalf. */
export interface Confinement {
  readonly network: boolean;
  /** Rejects with `SANDBOX_UNAVAILABLE` if no process can be confined here. */
  check(): Promise<void>;
  /** Whether the host may read a file for it. */
  shows(path: string): boolean;
  /** Throws `SANDBOX_DENIED` unless the host may do that for it in the workspace. */
  assertMay(action: 'read' | 'write' | 'remove', place: ResolvedPath): void;
}

/**
 * The sandbox that an extension runs in, if any. A manifest that confines itself may widen that as it likes, but not
 * the sandbox that a host or a user has put it in.
 *
 * @param isAgreed A person has agreed to what the manifest asks for, or the application ships it.
 */
export function sandboxOf(
  given: Grants | false,
  asked: SandboxRequest | undefined,
  { isAgreed, workspaceRoot }: { readonly isAgreed: boolean; readonly workspaceRoot: string },
): Grants | false {
  if (!asked || (given ? !isAgreed : !asked.isEnabled)) return given;
  const own = grantsOf(asked, workspaceRoot);
  if (!given) return own;
  const both = (list: 'read' | 'write') => [...new Set([...given[list], ...own[list]])];
  return { read: both('read'), write: both('write'), network: given.network || own.network };
}

/** What a manifest asks for and does not have, if anything. */
export function lackingGrants(
  asked: SandboxRequest | undefined,
  has: Grants,
  workspaceRoot: string,
): SandboxOptions | undefined {
  if (!asked) return undefined;
  const wanted = grantsOf(asked, workspaceRoot);
  const beyond = (paths: readonly string[], folders: readonly string[]) =>
    paths.filter((path) => !folders.some((folder) => isWithin(path, folder)));
  const [read, write] = [beyond(wanted.read, [...has.read, ...has.write]), beyond(wanted.write, has.write)];
  const lacking = {
    ...(read.length > 0 && { read }),
    ...(write.length > 0 && { write }),
    ...(wanted.network && !has.network && { network: true }),
  };
  return Object.keys(lacking).length > 0 ? lacking : undefined;
}

/** For a fault of a confined extension: the kernel does not say that a sandbox was its cause. */
export const IN_A_SANDBOX =
  'It runs in a sandbox: if it lacks a file or the network, widen that with `read`, `write` or `network`.';

export const hintToGrant = (grants: SandboxOptions) =>
  `If it is to have that, add ${JSON.stringify(grants)} to its \`sandbox\` setting.`;

/** With absolute paths. One that is relative starts at `folder`, or with `~`. */
export function grantsOf({ read = [], write = [], network = false }: SandboxOptions, folder = '.'): Grants {
  const absolute = (path: string) => resolve(folder, expandTilde(path));
  return { read: read.map(absolute), write: write.map(absolute), network };
}
