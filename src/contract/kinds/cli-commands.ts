import * as z from 'zod/mini';
import { PillionError } from '../../base/errors.js';
import { plainText } from '../../base/plain-text.js';
import { optionalNames } from '../schemas/primitives.js';
import { suggest } from '../../base/suggest.js';
import { defineKind } from '../kind.js';
import { cliDescriptor, isRequired, type CliOption, type CliSyntax } from './cli-syntax.js';
import { shownText } from './shown-text.js';

/** A person waits for a command, and can interrupt it. */
const TIMEOUT_MS = 600_000;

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
  descriptor: cliDescriptor,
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
    mismatchOf('args', new Map(positional), args) ??
    mismatchOf('options', new Map(Object.entries(known)), options)
  );
}

function mismatchOf(field: string, known: ReadonlyMap<string, CliOption>, given: CliInput['options']) {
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
