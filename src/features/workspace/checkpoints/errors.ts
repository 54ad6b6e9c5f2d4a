import { PillionError, toPillionError } from '../../../base/errors.js';
import { quoted } from '../../../contract/file-content.js';
import { CorruptFileError, isNewerFormat, NEWER_FORMAT_HINT } from '../../../storage/storage-error.js';
import type { Mark } from './format.js';

function hintFor(thrown: unknown): string {
  if (isNewerFormat(thrown)) return NEWER_FORMAT_HINT;
  return thrown instanceof CorruptFileError
    ? 'Changes go on unrecorded. The next checkpoint sets the file aside, and starts afresh.'
    : "Check the permissions and the free space of the host's home folder, and try again.";
}

export const unavailable = (thrown: unknown) =>
  toPillionError(thrown, 'CHECKPOINTS_UNAVAILABLE', {
    doing: 'The checkpoints are not available',
    hint: hintFor(thrown),
  });

export const setAside = (facts: { readonly problem: string; readonly keptAt: string }) =>
  new PillionError('CHECKPOINTS_UNAVAILABLE', {
    message: `The journal of checkpoints is corrupt: ${facts.problem}. It is kept as ${facts.keptAt}.`,
    hint: 'New checkpoints work. To have the earlier ones in their place, repair that file and cut its name after ".jsonl".',
    details: facts,
  });

export const torn = (path: string) =>
  new PillionError('CHECKPOINTS_UNAVAILABLE', {
    message: `${path} ended in half an entry, which was left out.`,
    hint: 'After a crash or a full disk, nothing is lost. If something else cut the file, a rewind misses the changes that were cut off.',
    details: { path },
  });

export const damaged = (path: string, problem: string) =>
  new PillionError('CHECKPOINTS_UNAVAILABLE', {
    message: `${path}, which this checkpoint needs, ${problem}.`,
    hint: 'Restore that file from a backup, or rewind to a later checkpoint.',
    details: { path },
  });

export const unknownCheckpoint = (id: string) =>
  new PillionError('UNKNOWN_CHECKPOINT', {
    message: `There is no checkpoint ${quoted(id)}.`,
    hint: 'checkpoints() lists those that are kept. They belong to one workspace, one home, and their scope.',
  });

export const evicted = ({ id, scope }: Mark) =>
  new PillionError('LIMIT_EXCEEDED', {
    message: `The checkpoint ${id}, the last${scope === undefined ? '' : ` of the scope ${quoted(scope)}`}, was dropped to keep the journal within its bounds.`,
    hint: 'Raise workspace.checkpoints.maxBytes, or drop the checkpoints of sessions that are over.',
    details: { id },
  });
