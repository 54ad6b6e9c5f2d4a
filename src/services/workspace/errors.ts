import { PillionError, toPillionError } from '../../protocol/errors.js';
import { formatBytes } from '../../protocol/limits.js';
import { hasCode } from '../../storage/storage-error.js';
import { workspaceLimits } from './limits.js';

export const quoted = (path: string) => JSON.stringify(path.length > 200 ? `${path.slice(0, 200)}…` : path);

export const outside = (path: string, root: string) =>
  new PillionError('OUTSIDE_WORKSPACE', {
    message: `The path ${quoted(path)} leads out of the workspace ${root}.`,
    hint: 'Give a path within the workspace. A link counts as the place that it leads to.',
    details: { path },
  });

export const invalid = (message: string, hint: string) =>
  new PillionError('INVALID_PARAMS', { message, hint });

export const notFound = (path: string) =>
  new PillionError('FILE_NOT_FOUND', {
    message: `The workspace has no ${quoted(path)}.`,
    hint: "Paths start at the workspace's root. stat() tells whether one exists.",
    details: { path },
  });

export const exists = (path: string) =>
  new PillionError('FILE_EXISTS', {
    message: `${quoted(path)} exists already.`,
    hint: 'Choose another name, or replace it with write().',
    details: { path },
  });

export const wrongKind = (path: string, problem: string) =>
  new PillionError('WRONG_FILE_KIND', {
    message: `${quoted(path)} ${problem}.`,
    hint: 'Nothing was changed. stat() and list() tell what is there.',
    details: { path },
  });

export const tooLarge = (path: string, bytes: number) =>
  new PillionError('LIMIT_EXCEEDED', {
    message: `${quoted(path)} has ${bytes} bytes, over the limit of ${formatBytes(workspaceLimits.fileBytes)}.`,
    hint: 'Nothing was changed. Split the content over several files.',
    details: { path, bytes, limit: workspaceLimits.fileBytes },
  });

export const tooManyEntries = (path: string) =>
  new PillionError('LIMIT_EXCEEDED', {
    message: `${quoted(path)} has more than ${workspaceLimits.folderEntries} entries.`,
    hint: 'Ask for the files that you need by name.',
    details: { path, limit: workspaceLimits.folderEntries },
  });

/** Says what an error of the file system means for this path. */
export function failed(doing: string, path: string, thrown: unknown): PillionError {
  if (thrown instanceof PillionError) return thrown;
  if (hasCode(thrown, 'ENOTDIR')) return wrongKind(path, 'needs a folder where there is a file');
  if (hasCode(thrown, 'ENOTEMPTY')) return wrongKind(path, 'is a folder that is not empty');
  return toPillionError(thrown, 'WORKSPACE_FAILED', {
    doing: `Could not ${doing} ${quoted(path)}`,
    hint: "Check the name, the permissions and the free space of the workspace and of the host's home.",
  });
}
