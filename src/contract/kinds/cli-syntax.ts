import * as z from 'zod/mini';
import { optionalFlag } from '../schemas/primitives.js';
import { commandName } from './commands.js';
import { description, shownText } from './shown-text.js';

/** Parsers keep values in plain objects, where `constructor` and its like are always present. */
const ownName = commandName.check(z.refine((name) => name !== 'help' && !(name in {}), 'is a reserved name'));
const choices = z.optional(z.array(shownText).check(z.minLength(1)));

const argument = z.strictObject({
  name: commandName,
  description,
  optional: optionalFlag,
  /** It takes all that are left, as an array. */
  variadic: optionalFlag,
  choices,
  default: z.optional(shownText),
});
export type CliArgument = z.output<typeof argument>;

const option = z.strictObject({
  type: z._default(z.enum(['boolean', 'string']), 'boolean'),
  description,
  short: z.optional(z.string().check(z.regex(/^(?!h)[a-zA-Z]$/, 'must be one letter, and not h'))),
  required: optionalFlag,
  /** It may be repeated, and gives an array. */
  multiple: optionalFlag,
  choices,
  default: z.optional(shownText),
});
export type CliOption = z.output<typeof option>;

/** The grammar of a command or a subcommand. */
export interface CliSyntax {
  readonly description: string;
  readonly aliases: readonly string[];
  readonly arguments: readonly CliArgument[];
  /** By long name: `dry-run` is `--dry-run`. */
  readonly options: Readonly<Record<string, CliOption>>;
  readonly commands: Readonly<Record<string, CliSyntax>>;
  /** It parses its own `argv`, and answers `--help` itself. */
  readonly raw?: boolean;
  /** It only holds subcommands. */
  readonly group?: boolean;
}

export interface WrittenCliSyntax extends Partial<
  Pick<CliSyntax, 'description' | 'aliases' | 'raw' | 'group'>
> {
  readonly arguments?: readonly z.input<typeof argument>[];
  readonly options?: Readonly<Record<string, z.input<typeof option>>>;
  readonly commands?: Readonly<Record<string, WrittenCliSyntax>>;
}

const fields = {
  description,
  aliases: z._default(z.array(ownName), () => []),
  arguments: z._default(z.array(argument), () => []),
  options: z._default(z.record(z.string(), option), () => ({})),
  commands: z._default(
    z.record(
      z.string(),
      z.lazy(() => subcommand),
    ),
    () => ({}),
  ),
  raw: optionalFlag,
  group: optionalFlag,
};

type Path = (string | number)[];
type Problem = [path: Path, message: string];

const without = (problemsOf: (syntax: CliSyntax) => Iterable<Problem>) =>
  z.superRefine((syntax: CliSyntax, context) => {
    for (const [path, message] of problemsOf(syntax)) context.addIssue({ code: 'custom', path, message });
  });
const subcommand: z.ZodMiniType<CliSyntax, WrittenCliSyntax> = z
  .strictObject(fields)
  .check(without(contradictionsOf));

export const cliDescriptor = z
  .strictObject({ name: commandName, ...fields })
  .check(without(contradictionsOf), without(repeatedFlagsOf));

function* contradictionsOf(syntax: CliSyntax): Generator<Problem> {
  const options = Object.entries(syntax.options);
  const commands = Object.entries(syntax.commands);
  if (syntax.raw && syntax.arguments.length + options.length + commands.length > 0)
    yield [['raw'], 'a raw command declares no arguments, options or commands'];
  if (syntax.group && commands.length === 0) yield [['run'], 'must be a function, unless there are commands'];

  for (const [index, it] of syntax.arguments.entries()) {
    const earlier = syntax.arguments.slice(0, index);
    if (earlier.some(({ name }) => name === it.name)) yield [['arguments', index, 'name'], 'is repeated'];
    if (earlier.some(({ variadic }) => variadic))
      yield [['arguments', index], 'cannot follow a variadic one'];
    yield* badDefault(['arguments', index], it);
    if (isRequired(it) && !earlier.every(isRequired))
      yield [['arguments', index], 'cannot follow an optional one'];
  }

  for (const [name, it] of options) {
    yield* badName('options', name);
    yield* badDefault(['options', name], it);
    if (it.type === 'boolean' && (it.multiple || it.choices || it.default !== undefined))
      yield [['options', name, 'type'], 'must be "string" with multiple, choices or a default'];
  }

  const names = new Set(Object.keys(syntax.commands));
  for (const [name, { aliases }] of commands) {
    yield* badName('commands', name);
    for (const [index, alias] of aliases.entries()) {
      if (names.has(alias)) yield [['commands', name, 'aliases', index], 'is taken'];
      names.add(alias);
    }
  }
}

/** A command's options hold in its subcommands too. To a parser, `dry-run` and `dryRun` are one. */
function* repeatedFlagsOf(
  syntax: CliSyntax,
  path: Path = [],
  above: readonly string[] = [],
): Generator<Problem> {
  const flags = [...above];
  for (const [name, { short }] of Object.entries(syntax.options)) {
    const long = `--${name.replace(/-+(.?)/g, (_, first: string) => first.toUpperCase())}`;
    if (flags.includes(long)) yield [[...path, 'options', name], 'is repeated'];
    if (short && flags.includes(short)) yield [[...path, 'options', name, 'short'], 'is repeated'];
    flags.push(long, ...(short ? [short] : []));
  }
  for (const [name, it] of Object.entries(syntax.commands))
    yield* repeatedFlagsOf(it, [...path, 'commands', name], flags);
}

function badDefault(path: Path, it: CliArgument | CliOption): Problem[] {
  const fits = it.default === undefined || !it.choices || it.choices.includes(it.default);
  return fits ? [] : [[[...path, 'default'], 'is not among its choices']];
}

/** Not left to the record's key schema, whose message does not say what is wrong. */
function badName(field: string, name: string): Problem[] {
  return (ownName.safeParse(name).error?.issues ?? []).map(({ message }) => [[field, name], message]);
}

export const isRequired = (it: CliArgument) => !it.optional && it.default === undefined;
