import * as z from 'zod/mini';
import { PillionError } from '../../protocol/errors.js';
import { plainText } from '../../protocol/plain-text.js';
import { optionalFlag, optionalNames } from '../../protocol/schemas/primitives.js';
import { suggest } from '../../protocol/suggest.js';
import { defineKind } from '../kind.js';
import { commandName } from './commands.js';
import { description, shownText } from './shown-text.js';

/** A person waits for a command, and can interrupt it. */
const TIMEOUT_MS = 600_000;

const ownName = commandName.check(z.refine((name) => name !== 'help', '"help" is reserved'));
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

const isConsistent = z.superRefine((syntax: CliSyntax, context) => {
  for (const [path, message] of contradictionsOf(syntax)) context.addIssue({ code: 'custom', path, message });
});
const subcommand: z.ZodMiniType<CliSyntax, WrittenCliSyntax> = z.strictObject(fields).check(isConsistent);

function* contradictionsOf(syntax: CliSyntax): Generator<[path: (string | number)[], message: string]> {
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
    if (isRequired(it) && !earlier.every(isRequired))
      yield [['arguments', index], 'cannot follow an optional one'];
  }

  const shorts = new Set<string>();
  for (const [name, it] of options) {
    yield* badName('options', name);
    if (it.short && shorts.has(it.short)) yield [['options', name, 'short'], 'is repeated'];
    if (it.short) shorts.add(it.short);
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

/** Not left to the record's key schema, whose message does not say what is wrong. */
function badName(field: string, name: string): [string[], string][] {
  return (ownName.safeParse(name).error?.issues ?? []).map(({ message }) => [[field, name], message]);
}

export const isRequired = (it: CliArgument) => !it.optional && it.default === undefined;

const texts = z.array(z.string());
const input = z.strictObject({
  /** The way to a subcommand, by names. */
  command: z._default(texts, () => []),
  args: z._default(z.record(z.string(), z.union([z.string(), texts])), () => ({})),
  options: z._default(z.record(z.string(), z.union([z.string(), z.boolean(), texts])), () => ({})),
  /** For a raw command: all that follows its name. */
  argv: z._default(texts, () => []),
});
export type CliInput = z.output<typeof input>;

const exitCode = z.int().check(z.minimum(0), z.maximum(255));
const result = z.strictObject({ stdout: shownText, stderr: shownText, exitCode });
export type CliResult = z.output<typeof result>;

export const cliCommands = defineKind({
  noun: 'CLI command',
  descriptor: z.strictObject({ name: commandName, ...fields }).check(isConsistent),
  idField: 'name',
  operations: {
    run: { input: z.prefault(input, {}), output: result, timeoutMs: TIMEOUT_MS },
    /** The same, with the output as it is written. */
    stream: { input: z.prefault(input, {}), output: z.partial(result), timeoutMs: TIMEOUT_MS, streams: true },
  },
  defaultOperation: 'run',
  options: z.strictObject({ reserved: optionalNames }),
  conflicts: { aliases: ({ aliases }) => aliases, reserved: ({ reserved = [] }) => ['help', ...reserved] },
  authorize({ contribution, input: given }) {
    const problem = misuseOf(contribution, given as CliInput);
    if (problem === undefined) return;
    throw new PillionError('INVALID_PAYLOAD', {
      message: plainText(`The input for the CLI command "${contribution.id}" is not valid: input.${problem}`),
      hint: "Pass what its entry in list('cliCommands') describes. The extension was not called.",
    });
  },
});

/** A parser has seen to all this, but `invoke` can be called without one. */
function misuseOf(root: CliSyntax, { command, args, options, argv }: CliInput): string | undefined {
  let syntax = root;
  const known: Record<string, CliOption> = { ...root.options };
  for (const name of command) {
    const next = Object.hasOwn(syntax.commands, name) ? syntax.commands[name] : undefined;
    if (!next) return `command: there is no "${name}". ${suggest(name, Object.keys(syntax.commands))}`;
    Object.assign(known, (syntax = next).options);
  }
  if (syntax.group) return `command: needs one of ${Object.keys(syntax.commands).join(', ')}`;
  if (!syntax.raw && argv.length > 0) return 'argv: is only for a raw command. Pass args and options.';

  const positional = syntax.arguments.map((it): [string, CliOption] => [
    it.name,
    { ...it, type: 'string', required: isRequired(it), multiple: it.variadic },
  ]);
  return (
    misfitOf('args', new Map(positional), args) ??
    misfitOf('options', new Map(Object.entries(known)), options)
  );
}

function misfitOf(field: string, known: ReadonlyMap<string, CliOption>, given: CliInput['options']) {
  for (const [name, value] of Object.entries(given)) {
    const it = known.get(name);
    if (!it) return `${field}.${name}: there is none. ${suggest(name, known.keys())}`;
    const expected = it.multiple ? 'array' : it.type;
    if (expected !== (Array.isArray(value) ? 'array' : typeof value))
      return `${field}.${name}: expected ${expected}`;
    if (it.choices && ![value].flat().every((each) => it.choices?.includes(String(each))))
      return `${field}.${name}: expected one of ${it.choices.join(', ')}`;
  }
  const missing = [...known].find(
    ([name, it]) => it.required && it.default === undefined && !Object.hasOwn(given, name),
  );
  return missing && `${field}.${missing[0]}: is required`;
}
