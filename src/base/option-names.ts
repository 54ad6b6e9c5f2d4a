// Without zod, which would be most of what the SDK adds to a sidecar's start.
import { PillionError } from './errors.js';
import { suggest } from './suggest.js';

/** The compiler refuses a list that leaves out an option, and says which. */
type Complete<Options, Names extends readonly unknown[]> = [keyof Options] extends [Names[number]]
  ? unknown
  : { readonly missing: Exclude<keyof Options, Names[number]> };

/** Throws `INVALID_OPTIONS` for an option that is not among `names`, and suggests the nearest. */
export function checkOptionNames<
  Options extends object,
  const Names extends readonly (keyof Options & string)[],
>(caller: string, given: Options | undefined, names: Names & Complete<Options, Names>): void {
  if (given === undefined) return;
  const known: readonly string[] = names;
  if (typeof given !== 'object' || given === null || Array.isArray(given))
    throw invalidOptions(`${caller}: expected an object of options, such as { ${known[0]} }`);
  const unknown = Object.keys(given).find((key) => !known.includes(key));
  if (unknown !== undefined) throw invalidOptions(`${caller}: ${noSuchOption(unknown, known)}`);
}

export function noSuchOption(name: string, known: readonly string[]): string {
  return `there is no option "${name}". ${suggest(name, known)}`;
}

export function invalidOptions(message: string): PillionError {
  return new PillionError('INVALID_OPTIONS', {
    message,
    hint: 'Correct the option. Its type says what it takes.',
  });
}
