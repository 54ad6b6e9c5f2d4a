import { PillionError } from '../../../protocol/errors.js';
import type { OperationContext } from './operations.js';

/** From the workspace's root. */
export const workflowFolder = (workflow: string, { folder }: OperationContext) =>
  `${folder}/tasks/${workflow}`;

export function unlessMissing(thrown: unknown): undefined {
  if (!(thrown instanceof PillionError && thrown.code === 'FILE_NOT_FOUND')) throw thrown;
}

export const folderOf = ({ dialect }: { dialect: string }) =>
  dialect === 'compozy' ? '.compozy' : '.productize';
