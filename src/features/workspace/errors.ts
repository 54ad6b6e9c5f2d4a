import { PillionError, toPillionError } from '../../base/errors.js';
import { quoted, wrongKind } from '../../contract/file-content.js';
import { formatBytes } from '../../base/limits.js';
import { hasCode } from '../../storage/storage-error.js';
import { workspaceLimits } from './limits.js';

export const outside = (path: string, root: string) =>
  new PillionError('OUTSIDE_WORKSPACE', {
    message: `The path ${quoted(path)} leads out of the workspace ${root}.`,
    hint: 'Give a path within the workspace. A link counts as the place that it leads to.',
    details: { path },
  });

export const diverted = (path: string) =>
  new PillionError('OUTSIDE_WORKSPACE', {
    message: `A folder above ${quoted(path)} was replaced by a link while the path was in use.`,
    hint: 'Nothing was read or changed. Try again: the path then counts as the place that it leads to.',
    details: { path },
  });

export const protectedPath = (path: string, owner: string) =>
  new PillionError('PROTECTED_PATH', {
    message: `The path ${quoted(path)} is protected: it is part of ${owner}.`,
    hint: 'Nothing was read or changed. A host that means to reach it names it in the option workspace.allowProtected.',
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

export const tooLargeToKeep = (path: string, bytes: number) =>
  new PillionError('LIMIT_EXCEEDED', {
    message: `${quoted(path)} has ${bytes} bytes, and a checkpoint keeps files of up to ${formatBytes(workspaceLimits.keptFileBytes)}.`,
    hint: 'Nothing was changed, since it could not be rewound. Change this file by other means.',
    details: { path, bytes, limit: workspaceLimits.keptFileBytes },
  });

export const queueFull = () =>
  new PillionError('LIMIT_EXCEEDED', {
    message: `This caller already has ${workspaceLimits.queuedChanges} changes, or ${formatBytes(workspaceLimits.queuedBytes)} of them, waiting for the workspace.`,
    hint: 'Wait for earlier changes before making more.',
  });

export const busy = (root: string, holderPid: number | undefined, waitMs: number) =>
  new PillionError('WORKSPACE_BUSY', {
    message: `After ${waitMs} ms, ${holderPid === undefined ? 'an earlier writer' : `process ${holderPid}`} still had the workspace ${root}.`,
    hint: 'Nothing was changed. Try again when its run has ended. Within exclusive(), write through the files that it hands you.',
    ...(holderPid !== undefined && { details: { holderPid } }),
  });

export const leaseLost = (root: string) =>
  new PillionError('LEASE_LOST', {
    message: `The write lease of ${root} was taken from this host, so another may have written there.`,
    hint: 'The host stalled, or its lock was removed. End the run, and read the files again in a new one.',
  });

export const leaseRefused = (root: string, thrown: unknown) =>
  toPillionError(thrown, 'WORKSPACE_FAILED', {
    doing: `The write lease of ${root} could not be taken`,
    hint: 'Make that folder writable for this user alone, or name another in the option workspace.leaseFolder.',
  });

export const stopped = () =>
  new PillionError('HOST_STOPPED', {
    message: 'The workspace was to be changed while or after the host stopped.',
    hint: 'Nothing was changed. Await every change before host.stop().',
  });

export const sectionOver = () =>
  invalid(
    'The files of exclusive() were used after its work had ended.',
    'Await every change within the work.',
  );
