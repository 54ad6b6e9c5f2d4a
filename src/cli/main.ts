import { Command, CommanderError, Option } from 'commander';
import { PillionError } from '../protocol/errors.js';
import { exitCodes, type Invocation } from './command.js';
import { packageVersion } from './package-root.js';
import { printJson, tellError } from './terminal.js';
import { verbs, type Verb } from './verbs.js';

/** Runs the `pillion` command, and resolves to its exit code. */
export async function main(argv: readonly string[]): Promise<number> {
  // A reader that has had enough, as in `pillion list | head -1`, is no failure.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });

  let exitCode: number = exitCodes.ok;
  const program = new Command('pillion')
    .description('Develop, check and install extensions for hosts that embed Pillion.')
    .version(packageVersion)
    .exitOverride()
    .showHelpAfterError('Add --help to see how.')
    .addHelpText('after', '\nExample:\n  pillion init my-guard && pillion dev my-guard');

  for (const verb of verbs) {
    const command = program
      .command(verb.usage)
      .description(verb.summary)
      .addHelpText(
        'after',
        `\nExample:\n${verb.examples.map((example) => `  pillion ${example}`).join('\n')}`,
      )
      .action(async () => {
        exitCode = await runVerb(verb, command.args, command.opts());
      });
    for (const [flags, description, choices] of verb.options) {
      const option = new Option(flags, description);
      command.addOption(choices ? option.choices(choices) : option);
    }
  }

  try {
    await program.parseAsync(argv, { from: 'user' });
    return exitCode;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? exitCodes.ok : exitCodes.usage;
    throw error;
  }
}

async function runVerb(verb: Verb, args: readonly string[], flags: Invocation['flags']): Promise<number> {
  // The first signal asks the verb to clean up. A second ends the process, and the watchdog its sidecars.
  const controller = new AbortController();
  const interrupt = () =>
    controller.signal.aborted ? process.exit(exitCodes.interrupted) : controller.abort();
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);
  try {
    const module = await verb.load();
    const exitCode = await module.run({ args, flags: flags as never, signal: controller.signal });
    return controller.signal.aborted ? exitCodes.interrupted : exitCode;
  } catch (error) {
    if (controller.signal.aborted) return exitCodes.interrupted;
    if (!(error instanceof PillionError)) throw error;
    if (flags.json) printJson({ error });
    tellError(error);
    return error.code === 'INVALID_OPTIONS' ? exitCodes.usage : exitCodes.failed;
  } finally {
    process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
  }
}
