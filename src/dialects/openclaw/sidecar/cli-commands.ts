import type { Command } from 'commander';
import { registerCliCommand, type CliContext } from '../../../sdk/kinds/cli-commands.js';
import type { Contributed, Fields, Deps } from './deps.js';
import { inTerminal } from './terminal.js';

type Registrar = (context: Fields) => unknown;

/** Stops a command's code where `process.exit` would have. */
class Exit extends Error {}

/** The registrar builds on a program of its own, in this process. The host hands each command its raw arguments. */
export async function cliCommandsOf(deps: Deps, registrar: Registrar): Promise<Contributed[]> {
  const { commands } = await programOf(deps, registrar);
  if (commands.length === 0) throw new Error('The registrar added no command.');
  return commands.map((command) => ({
    id: command.name(),
    registration: registerCliCommand({
      description: command.description(),
      aliases: command.aliases(),
      raw: true,
      run: ({ argv }, ctx) => run(deps, registrar, [command.name(), ...argv], ctx),
    }),
  }));
}

async function programOf({ config, workspaceDir, logger }: Deps, registrar: Registrar): Promise<Command> {
  const program = new (await import('commander')).Command('openclaw');
  await registrar({ program, config, workspaceDir, logger });
  return program;
}

/** On a new program, as a new process would have: one keeps the options that it has parsed. */
async function run(deps: Deps, registrar: Registrar, argv: string[], ctx: CliContext): Promise<number> {
  const program = await programOf(deps, registrar);
  return new Promise((resolve, reject) => {
    const exit = (code: number): never => {
      resolve(code);
      throw new Exit();
    };
    inTerminal({ stdout: ctx.stdout, stderr: ctx.stderr, exit }, () =>
      program.parseAsync(argv, { from: 'user' }),
    )
      .then(() => resolve(Number(process.exitCode ?? 0)), reject)
      .finally(() => (process.exitCode = undefined));
  });
}
