import { PillionError } from '../../../base/errors.js';
import { formatPath } from '../../../base/field-path.js';
import { formatPlace, manifestError } from '../../../manifest/manifest-error.js';
import type { Place } from './entry.js';

/** `MANIFEST_INVALID` with file, line and field or, for an inline entry, `INVALID_OPTIONS`. */
export function entryError(extension: string, place: Place, problem: string, hint?: string): PillionError {
  if (!place.at) {
    const message = `${describePlace(place)}: ${problem}`;
    hint ??= `Correct the entry of "${extension}" in the host's extensions.`;
    return new PillionError('INVALID_OPTIONS', { message, hint, extension });
  }
  const { file, line, column } = place.at;
  hint ??= `Correct line ${line} of ${file}, and save it.`;
  return manifestError(file, [{ line, column, path: place.path, problem }], { hint, extension });
}

export function describePlace({ at, path }: Place): string {
  return at ? formatPlace(at.file, { ...at, path }) : formatPath(path);
}

/** Thrown where the place of a field is not known yet. */
export class FieldError extends Error {
  constructor(
    problem: string,
    readonly hint?: string,
  ) {
    super(problem);
  }
}
