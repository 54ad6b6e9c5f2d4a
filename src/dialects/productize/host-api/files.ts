import { posix } from 'node:path';
import { PillionError } from '../../../base/errors.js';
import type { WorkspaceFiles } from '../../../contract/workspace.js';
import type { OperationContext } from './operations.js';

/** From the workspace's root. */
export const workflowFolder = (workflow: string, { folder }: OperationContext) =>
  `${folder}/tasks/${workflow}`;

export function unlessMissing(thrown: unknown): undefined {
  if (!(thrown instanceof PillionError && thrown.code === 'FILE_NOT_FOUND')) throw thrown;
}

/** The file at `path`, or else the one that is there in another letter case, as it would be on macOS and Windows. */
export async function inAnyCase(path: string, files: WorkspaceFiles): Promise<string> {
  const { dir, base } = posix.parse(path);
  const names = ((await files.list(dir).catch(unlessMissing)) ?? []).map(({ name }) => name);
  const alike = names.includes(base) ? [] : names.filter((name) => name.toLowerCase() === base.toLowerCase());
  return `${dir}/${onlyOne(alike, `${dir}: ${base}`) ?? base}`;
}

export function onlyOne(files: readonly string[], what: string): string | undefined {
  if (files.length > 1) throw new Error(`${what} could be ${files.join(' or ')}. Rename or remove one`);
  return files[0];
}

export const folderOf = ({ dialect }: { dialect: string }) =>
  dialect === 'compozy' ? '.compozy' : '.productize';
