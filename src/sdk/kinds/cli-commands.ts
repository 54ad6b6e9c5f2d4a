import type { CliInput, CliResult } from '../../contract/kinds/cli-commands.js';
import type { WrittenCliSyntax } from '../../contract/kinds/cli-syntax.js';
import { isRecord } from '../../base/json.js';
import type { Registration } from '../contributions.js';
import { preview } from '../failures.js';
import type { Awaitable, Context } from '../types.js';
import { CliOutput } from './cli-output.js';
import { checkWholeAnswer } from './whole-answer.js';

export interface CliContext extends Context {
  /** Writes the text as it is, with no line ending. Await it to keep to the reader's pace. */
  stdout(this: void, text: string): Promise<void>;
  stderr(this: void, text: string): Promise<void>;
}

export interface CliCommand extends Omit<WrittenCliSyntax, 'commands' | 'group'> {
  readonly commands?: Readonly<Record<string, CliCommand>>;
  /** A string is printed as a line, and a number is the exit code. Without `run` it only holds subcommands. */
  run?(this: void, input: CliInput, ctx: CliContext): Awaitable<string | number | Part | void>;
}

type Part = Partial<CliResult>;

export function registerCliCommand(command: CliCommand): Registration {
  const stream = (input: CliInput, ctx: Context) => partsOf(command, input, ctx);
  const run = async (input: CliInput, ctx: Context) => {
    const result = { stdout: '', stderr: '', exitCode: 0 };
    for await (const { stdout = '', stderr = '', exitCode = 0 } of stream(input, ctx)) {
      result.stdout += stdout;
      result.stderr += stderr;
      result.exitCode = exitCode;
      checkWholeAnswer(result.stdout.length + result.stderr.length);
    }
    return result;
  };
  return { ...syntaxOf(command), run, stream };
}

/** What is malformed stays as it is, for the host to name. */
function syntaxOf(command: CliCommand): object {
  if (!isRecord(command as unknown)) return command;
  const { run, commands, ...fields } = command;
  return {
    ...fields,
    ...(typeof run !== 'function' && { group: true }),
    commands: isRecord(commands)
      ? Object.fromEntries(Object.entries(commands).map(([name, it]) => [name, syntaxOf(it)]))
      : commands,
  };
}

async function* partsOf(root: CliCommand, input: CliInput, ctx: Context): AsyncGenerator<Part> {
  const output = new CliOutput();
  const writers: Pick<CliContext, 'stdout' | 'stderr'> = {
    stdout: (text) => output.write('stdout', text),
    stderr: (text) => output.write('stderr', text),
  };
  const run = async () => {
    const [command, filled] = resolve(root, input);
    const returned = await command.run?.(filled, Object.assign(ctx, writers));
    const { stdout = '', stderr = '', exitCode = 0 } = toPart(returned);
    if (stdout) await writers.stdout(stdout);
    if (stderr) await writers.stderr(stderr);
    return exitCode;
  };
  ctx.signal.addEventListener('abort', () => output.close());
  const finished = run();
  // What was written before a failure is delivered first.
  finished.finally(() => output.close()).catch(() => {});
  yield* output;
  yield { exitCode: await finished };
}

/** The subcommand that is meant, and its input with the defaults. The host has checked that it exists. */
function resolve(root: CliCommand, input: CliInput): [CliCommand, CliInput] {
  let command = root;
  const known = { ...root.options };
  for (const name of input.command) Object.assign(known, (command = command.commands![name]!).options);

  const args = defaultsOf((command.arguments ?? []).map((it) => [it.name, { ...it, multiple: it.variadic }]));
  const options = defaultsOf(Object.entries(known));
  return [command, { ...input, args: { ...args, ...input.args }, options: { ...options, ...input.options } }];
}

function defaultsOf(declared: [name: string, { multiple?: boolean; default?: string }][]): CliInput['args'] {
  const defaults: CliInput['args'] = {};
  for (const [name, { multiple, default: value }] of declared) {
    if (multiple) defaults[name] = value === undefined ? [] : [value];
    else if (value !== undefined) defaults[name] = value;
  }
  return defaults;
}

function toPart(returned: unknown): Part {
  if (returned === undefined) return {};
  if (typeof returned === 'string') return { stdout: returned.endsWith('\n') ? returned : `${returned}\n` };
  if (typeof returned === 'number') return { exitCode: returned };
  if (isRecord(returned) && Object.keys(returned).every((key) => /^(?:stdout|stderr|exitCode)$/.test(key)))
    return returned;
  throw new TypeError(
    `run returned ${preview(returned)}. Return a line, an exit code or { stdout, stderr, exitCode }.`,
  );
}
