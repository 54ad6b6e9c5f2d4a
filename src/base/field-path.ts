import { shorten } from './shorten.js';

const SHOWN_LENGTH = 200;

/** `['runtime', 'args', 0]` reads `runtime.args[0]`. */
export function formatPath(path: readonly PropertyKey[]): string {
  return path
    .map((key, index) =>
      typeof key === 'number' ? `[${key}]` : index === 0 ? String(key) : `.${String(key)}`,
    )
    .join('');
}

/** The start of a message about the field at `path`. */
export function fieldOf(path: readonly PropertyKey[]): string {
  return path.length === 0 ? '' : `${shorten(formatPath(path), SHOWN_LENGTH)}: `;
}
