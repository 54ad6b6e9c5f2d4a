import type { Command, Option } from 'commander';
import type { CliInput } from '../../contract/kinds/cli-commands.js';
import { isRequired, type CliOption, type CliSyntax } from '../../contract/kinds/cli-syntax.js';
import { PillionError, type ErrorJson } from '../../base/errors.js';
import { checkOptionNames } from '../../base/option-names.js';
import { plainText } from '../../base/plain-text.js';
import { mountCallOptions, type HostWith, type MountCallOptions } from '../kinds/host-with.js';

export interface CliMountOptions extends MountCallOptions {
  /** Told each command's exit code. Default: it becomes `process.exitCode`, unless it is 0. */
  onExit?(this: void, code: number): void;
}

export interface CliMount {
  /** The names of the commands that were added. */
  readonly mounted: string[];
  /** A conflict for each name or alias that the program has already. */
  readonly diagnostics: ErrorJson[];
}

/** Reads the options of a command, and of those above it, from a finished parse. */
type OptionReader = () => CliInput['options'];

const INTERRUPTED = 130;
const ours = new WeakSet<Command>();

/**
 * Adds the extensions' CLI commands to a commander program, after the host's own. Call it again after a reload, and
 * it replaces them. Output goes where the program's `configureOutput` says.
 */
export function mountCliCommands(
  host: HostWith<'cliCommands'>,
  program: Command,
  mountOptions: CliMountOptions = {},
): CliMount {
  checkOptionNames('mountCliCommands', mountOptions, ['onExit', ...mountCallOptions]);
  const { onExit = setExitCode, ...options } = mountOptions;
  const listed = host.list('cliCommands');
  const own = program.commands.filter((command) => !ours.has(command));
  // Commander has no way to remove a command.
  (program.commands as Command[]).splice(0, Infinity, ...own);
  const taken = new Set(own.flatMap((command) => [command.name(), ...command.aliases()]));
  const mount: CliMount = { mounted: [], diagnostics: [] };

  async function run(id: string, input: CliInput): Promise<void> {
    const output = program.configureOutput();
    let code = 0;
    try {
      for await (const part of host.invoke('cliCommands', id, input, { ...options, operation: 'stream' })) {
        if (part.stdout) output.writeOut?.(part.stdout);
        if (part.stderr) output.writeErr?.(part.stderr);
        code = part.exitCode ?? code;
      }
    } catch (error) {
      if (!(error instanceof PillionError)) throw error;
      code = error.code === 'ABORTED' ? INTERRUPTED : 1;
      if (code !== INTERRUPTED) output.writeErr?.(plainText(`error: ${error.message} (${error.code})\n`));
    }
    onExit(code);
  }

  for (const contribution of listed) {
    const { id, extension } = contribution;
    const isFree = (name: string) => {
      if (taken.has(name)) mount.diagnostics.push(clash(name, id, extension));
      return !taken.has(name);
    };
    if (!isFree(id)) continue;
    // The registry has settled which extension an alias belongs to.
    const isIts = (alias: string) => alias !== id && host.find('cliCommands', alias) === contribution;
    const aliases = [...new Set(contribution.aliases)].filter(isIts).filter(isFree);
    const command = program.command(id);
    describe(command, { ...contribution, aliases }, (input) => run(id, input));
    ours.add(command);
    mount.mounted.push(id);
  }
  return mount;
}

function describe(
  command: Command,
  syntax: CliSyntax,
  run: (input: CliInput) => Promise<void>,
  path: string[] = [],
  inherited: OptionReader = () => ({}),
): void {
  command.description(syntax.description).aliases([...syntax.aliases]);
  for (const it of syntax.arguments) {
    const name = it.variadic ? `${it.name}...` : it.name;
    const argument = command.createArgument(isRequired(it) ? `<${name}>` : `[${name}]`, it.description);
    if (it.choices) argument.choices(it.choices);
    if (it.default !== undefined) argument.default(it.variadic ? [it.default] : it.default);
    command.addArgument(argument);
  }
  const declared = Object.entries(syntax.options).map(
    ([name, it]) => [name, addOption(command, name, it)] as const,
  );
  const readOptions: OptionReader = () => ({
    ...given(declared.map(([name, option]) => [name, command.getOptionValue(option.attributeName())])),
    ...inherited(),
  });
  for (const [name, it] of Object.entries(syntax.commands))
    describe(command.command(name), it, run, [...path, name], readOptions);

  if (syntax.raw) command.helpOption(false).allowUnknownOption().allowExcessArguments();
  if (syntax.group) return;
  command.action(() =>
    run({
      command: path,
      args: given(syntax.arguments.map(({ name }, index) => [name, command.processedArgs[index]])),
      options: readOptions(),
      argv: syntax.raw ? argvOf(command) : [],
    }),
  );
}

function addOption(command: Command, name: string, it: CliOption): Option {
  const flags = `${it.short ? `-${it.short}, ` : ''}--${name}${it.type === 'string' ? ' <value>' : ''}`;
  const option = command.createOption(flags, it.description).makeOptionMandatory(!!it.required);
  // `no-color` is a flag like any other, and not the negation of a `color`.
  option.negate = false;
  if (it.choices) option.choices(it.choices);
  const fallback = it.multiple && it.default !== undefined ? [it.default] : it.default;
  if (fallback !== undefined) option.default(fallback);
  if (it.multiple) {
    const check = option.parseArg?.bind(option) ?? String;
    option.argParser((value, earlier: unknown) => [
      ...(earlier === fallback ? [] : (earlier as string[])),
      check(value, undefined),
    ]);
  }
  command.addOption(option);
  return option;
}

function given<Value>(values: [string, Value | undefined][]): Record<string, Value> {
  return Object.fromEntries(values.filter((entry): entry is [string, Value] => entry[1] !== undefined));
}

/** Commander drops a `--` that no unknown option precedes, and the command's own parser needs it. */
function argvOf(command: Command): string[] {
  let root = command;
  while (root.parent) root = root.parent;
  const typed = (root as { rawArgs?: string[] }).rawArgs ?? [];
  const { args } = command;
  const at = typed.includes('--') ? args.length - (typed.length - typed.indexOf('--') - 1) : -1;
  return at < 0 || args[at - 1] === '--' ? args : args.toSpliced(at, 0, '--');
}

function setExitCode(code: number): void {
  if (code !== 0) process.exitCode = code;
}

function clash(name: string, id: string, extension: string): ErrorJson {
  const loser = `${name === id ? 'The' : `The alias "${name}" of the`} CLI command "${id}" of "${extension}"`;
  return {
    code: 'CONTRIBUTION_CONFLICT',
    extension,
    message: `${loser} is left out in favour of the host: the program has that name.`,
    hint: 'Give it another name.',
    details: { kind: 'cliCommands', id, claimants: [extension] },
  };
}
