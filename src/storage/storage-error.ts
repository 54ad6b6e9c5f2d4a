export type StorageFailure =
  /** Another holder kept the lock for the whole wait. */
  | 'locked'
  /** This holder stalled, and its lock was taken. What it had staged was not written. */
  | 'lock-lost'
  /** A later release wrote the file. */
  | 'newer-format';

/** A failure of storage's own. Errors of the file system pass through as they are. */
export class StorageError extends Error {
  override readonly name = 'StorageError';
  readonly failure: StorageFailure;

  constructor(failure: StorageFailure, message: string) {
    super(message);
    this.failure = failure;
  }
}

export const isNewerFormat = (thrown: unknown) =>
  thrown instanceof StorageError && thrown.failure === 'newer-format';

export const NEWER_FORMAT_HINT =
  'A newer release of the application wrote it. Update this one, or give it its own home.';

/** For a file that is not to be set aside. */
export class CorruptFileError extends Error {
  override readonly name = 'CorruptFileError';
}

export function hasCode(thrown: unknown, ...codes: string[]): boolean {
  return codes.includes((thrown as NodeJS.ErrnoException | undefined)?.code ?? '');
}

/** For a `catch`: what is missing counts as `undefined`. */
export function unlessMissing(thrown: unknown): undefined {
  if (!hasCode(thrown, 'ENOENT')) throw thrown;
}
