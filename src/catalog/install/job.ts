import { PillionError } from '../../base/errors.js';
import { MiB } from '../../base/limits.js';
import { plainText } from '../../base/plain-text.js';
import { createRedactor } from '../../base/redact.js';
import type { Progress } from '../api.js';

export const installLimits = {
  downloadBytes: 256 * MiB,
  unpackedBytes: 1024 * MiB,
  entries: 100_000,
  depth: 64,
  submodules: 100,
  /** From a subfolder of a repository, by links, to the rest of it. */
  linkSteps: 8,
  marketplaceBytes: 16 * MiB,
  /** What a program may print, such as git its list of folders. */
  outputBytes: 64 * MiB,
  /** For one download, or one run of git, npm or pip. */
  stepMs: 600_000,
};

/** One install's place of work, and its line to the caller. */
export interface InstallJob {
  readonly staging: string;
  readonly signal?: AbortSignal;
  /** Begins a step. Throws if the install was aborted. */
  report(step: Progress['step'], message: string): void;
}

/** Fit to print: sources and the output of programs can hold secrets and escape sequences. */
export const printable = (text: string) => plainText(createRedactor(process.env)(text));

/** The source is not acceptable. */
export function refused(message: string, hint: string): PillionError {
  return new PillionError('INSTALL_REFUSED', { message: printable(message), hint });
}

/** The source could not be had. */
export function fetchFailed(message: string, hint: string): PillionError {
  return new PillionError('INSTALL_FAILED', { message: printable(message), hint });
}

export function isFailure(thrown: unknown): thrown is PillionError {
  return thrown instanceof PillionError && thrown.code === 'INSTALL_FAILED';
}

/** Counts what a source holds, and throws when it is too much. */
export class Budget {
  #entries = 0;
  #bytes = 0;

  spend(path: string, bytes: number): void {
    const { entries, unpackedBytes, depth } = installLimits;
    const excess =
      (++this.#entries > entries && `more than ${entries} files and folders`) ||
      ((this.#bytes += bytes) > unpackedBytes && `more than ${unpackedBytes / MiB} MiB`) ||
      (path.split(/[\\/]/).length > depth && `folders more than ${depth} deep`);
    if (excess)
      throw refused(`The source holds ${excess}.`, 'Install only the extension, or link its folder.');
  }
}
