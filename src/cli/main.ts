import { statSync } from 'node:fs';
import { Command, CommanderError, Option } from 'commander';
import { APPLICATION_NAME } from '../base/home.js';
import { attempt, PillionError } from '../base/errors.js';
import { exitCodes, usageError, type ApplicationFlags, type Invocation } from './command.js';
import { checkTyped } from './inputs.js';
import { packageVersion } from './package-root.js';
import { printJson, tellError } from './terminal.js';
import { verbs, type Verb } from './verbs.js';

const HELP_HINT = 'Add --help to see how.';

/** Runs the `pillion` command, and resolves to its exit code. */
export async function main(argv: readonly string[]): Promise<number> {
  let exitCode: number = exitCodes.ok;
  const program = new Command('pillion')
    .description('Develop, check and install extensions for hosts that embed Pillion.')
    .version(packageVersion)
    .exitOverride()
    .showHelpAfterError(HELP_HINT)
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
      if (flags.endsWith('<path>') && flags.startsWith('--allow-'))
        option.argParser((path, earlier?: string[]) => [...(earlier ?? []), path]);
      command.addOption(choices ? option.choices(choices) : option);
    }
  }

  try {
    await program.parseAsync(argv, { from: 'user' });
    return exitCode;
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode === 0) return exitCodes.ok;
    if (argv.includes('--json'))
      printJson({ error: usageError(error.message.replace(/^error: /, ''), HELP_HINT) }, 0);
    return exitCodes.usage;
  }
}

async function runVerb(verb: Verb, args: readonly string[], flags: Invocation['flags']): Promise<number> {
  // The first signal asks the verb to clean up. A second ends the process, and the watchdog its sidecars.
  const controller = new AbortController();
  const interrupt = () =>
    controller.signal.aborted ? process.exit(exitCodes.interrupted) : controller.abort();
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);
  try {
    for (const given of [...args, ...Object.values(flags)]) checkTyped(String(given), 'An argument');
    checkApplication(flags as ApplicationFlags);
    const run = await verb.load();
    const exitCode = await run({ args, flags: flags as never, signal: controller.signal });
    return controller.signal.aborted ? exitCodes.interrupted : exitCode;
  } catch (error) {
    if (controller.signal.aborted) return exitCodes.interrupted;
    if (!(error instanceof PillionError)) throw error;
    // On one line, since it may follow the lines of a model's chunks.
    if (flags.json) printJson({ error }, 0);
    tellError(error);
    return error.code === 'INVALID_OPTIONS' ? exitCodes.usage : exitCodes.failed;
  } finally {
    process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
  }
}

function checkApplication({ app, workspace }: ApplicationFlags): void {
  if (app !== undefined && !APPLICATION_NAME.test(app))
    throw usageError(`--app: "${app}" is not the name of an application.`, 'To name its folder, use --home.');
  if (workspace !== undefined && !attempt(() => statSync(workspace).isDirectory()))
    throw usageError(`--workspace: "${workspace}" is not a folder.`, 'Check the path, or leave it out.');
}
