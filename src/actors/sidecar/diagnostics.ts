import { PillionError } from '../../base/errors.js';

const MOST_FOR_AN_EXTENSION = 100;

/** Why contributions were left out. Every report and snapshot repeats them, so one extension gets only so many. */
export class Diagnostics {
  readonly list: PillionError[] = [];
  readonly #counts = new Map<string | undefined, number>();

  add(extension: string | undefined, describe: () => PillionError): void {
    const count = this.#counts.get(extension) ?? 0;
    this.#counts.set(extension, count + 1);
    if (count < MOST_FOR_AN_EXTENSION) this.list.push(describe());
    if (count !== MOST_FOR_AN_EXTENSION) return;
    this.list.push(
      new PillionError('LIMIT_EXCEEDED', {
        extension,
        message: `"${extension}" has more than ${MOST_FOR_AN_EXTENSION} contributions that are left out, and the rest are not listed.`,
        hint: 'Mend those that are listed, and reload.',
      }),
    );
  }
}
