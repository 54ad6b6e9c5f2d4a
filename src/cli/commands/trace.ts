import { inspectTrace } from '../../../visualize/inspect.js';
import { replayTrace } from '../../testing/replay.js';
import { exitCodes, interruption, type Invocation } from '../command.js';
import { parsePort } from '../inputs.js';
import { print, printJson, tell } from '../terminal.js';

export async function run({
  args: [file = ''],
  flags,
  signal,
}: Invocation<{ replay?: boolean; port?: string }>): Promise<number> {
  if (flags.replay) return replay(file, !!flags.json);

  const inspector = await inspectTrace(file, { port: parsePort(flags.port) });
  const { url, problems } = inspector;
  tellProblems(problems);
  if (flags.json) printJson({ url, problems });
  else print(url);
  tell(['dim', 'Ctrl-C stops.']);
  await interruption(signal);
  await inspector.close();
  return exitCodes.ok;
}

async function replay(file: string, json: boolean): Promise<number> {
  const result = await replayTrace(file);
  tellProblems(result.problems);
  if (json) printJson(result);
  else if (result.divergence)
    print(['red', 'diverged'], ` after ${result.steps} steps: ${result.divergence.message}`);
  else
    print(
      result.ok ? `The machines agree with all ${result.steps} steps.` : 'The trace has no step to replay.',
    );
  return result.ok ? exitCodes.ok : exitCodes.failed;
}

function tellProblems(problems: readonly string[]): void {
  for (const problem of problems) tell(['yellow', 'warning'], ` ${problem}`);
}
