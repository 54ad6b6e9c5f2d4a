import { mkdir, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { inspectTrace } from '../../../visualize/inspect.js';
import { toTestFile } from '../../../visualize/repro/test-file.js';
import { readTrace } from '../../../visualize/trace-file.js';
import { upgraded } from '../../../visualize/upgrade.js';
import { messageOf } from '../../base/errors.js';
import { terminalQuote } from '../../base/shell-word.js';
import { replayTrace } from '../../testing/replay.js';
import { exitCodes, interruption, usageError, type Invocation } from '../command.js';
import { parsePort } from '../inputs.js';
import { print, printJson, tell } from '../terminal.js';

interface TraceFlags extends Partial<Record<'test' | 'port' | (typeof STRETCH_FLAGS)[number], string>> {
  readonly replay?: boolean;
}

const STRETCH_FLAGS = ['from', 'to', 'wrong'] as const;

export async function run({ args: [file = ''], flags, signal }: Invocation<TraceFlags>): Promise<number> {
  const stray = (flags.test === undefined ? STRETCH_FLAGS : (['replay', 'port'] as const)).find(
    (it) => flags[it],
  );
  if (stray) {
    const problem = flags.test === undefined ? 'needs' : 'cannot stand beside';
    throw usageError(`--${stray} ${problem} --test.`, 'Add --help to see how.');
  }
  if (flags.test !== undefined) return writeTest(file, flags.test, flags);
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

async function writeTest(
  file: string,
  path: string,
  flags: Invocation<TraceFlags>['flags'],
): Promise<number> {
  const [from, to, wrong] = STRETCH_FLAGS.map((name) => {
    const given = flags[name];
    if (given === undefined || /^\d+$/.test(given)) return given === undefined ? undefined : Number(given);
    throw usageError(
      `--${name}: "${given}" is not a record's number.`,
      'The inspector shows it with each call.',
    );
  });
  const { header, records, problems } = await readTrace(file);
  tellProblems(problems);
  const { text, bugs, gaps } = toTestFile(upgraded(header, records), { from, to, wrong });
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, text, { flag: 'wx' });
  } catch (thrown) {
    const exists = (thrown as NodeJS.ErrnoException).code === 'EEXIST';
    const problem = exists ? 'exists already.' : `cannot be written: ${messageOf(thrown)}`;
    throw usageError(`${path} ${problem}`, 'Name a new file, such as bug.test.ts.');
  }
  if (flags.json) {
    printJson({ path, bugs, gaps, problems });
    return exitCodes.ok;
  }
  tellProblems(gaps);
  if (bugs.length === 0)
    print(`Wrote ${path}. Nothing went wrong in the trace; name a wrong answer with --wrong.`);
  else print(`Wrote ${path}, which fails for as long as this happens:`);
  for (const bug of bugs) print(`  ${bug}`);
  tell(['dim', `Run it: npx vitest run ${terminalQuote(path)}`]);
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
