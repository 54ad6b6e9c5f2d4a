// From a stretch of a trace to the text of a vitest file. A browser may import it.
import { PillionError } from '../../src/base/errors.js';
import type { TraceRecord } from '../records.js';
import { bodyOf } from './body.js';
import { answerOf, callSteps, hasInput, hostCallsOf, isAnswered } from './calls.js';
import { crashSteps } from './crashes.js';
import { Disturbances } from './disturbances.js';
import { entriesOf, guessSetup, startOf } from './host.js';
import { isAltered } from './left-out.js';
import { reloadSteps } from './reloads.js';
import { comment, indent, literal } from './source.js';
import type { Step } from './step.js';
import { eventsOf, recordsOf, stretchOf, type Stretch } from './stretch.js';

export interface TestFileOptions {
  /** The `seq` of the first record to repeat. Default: the trace's first. */
  readonly from?: number;
  /** The `seq` of the last. Default: `wrong`, or else the trace's last. */
  readonly to?: number;
  /** The `seq` of a call that ended without an error, and whose answer is the bug. */
  readonly wrong?: number;
}

export interface TestFile {
  readonly text: string;
  /** What went wrong in the stretch. The test fails for as long as any of it does. */
  readonly bugs: readonly string[];
  /** What a person has to supply, or should know. The file says so too. */
  readonly gaps: readonly string[];
}

/** More than anyone reads. */
const MOST_CALLS = 1_000;
const TIMEOUT_MS = 120_000;

/** Throws `TRACE_UNAVAILABLE` if there is nothing to repeat. */
export function toTestFile(records: readonly TraceRecord[], options: TestFileOptions = {}): TestFile {
  const { wrong, to = wrong ?? Infinity } = options;
  const asked = stretchOf(records, options.from ?? 0, to);
  const tooOld = hostCallsOf(asked).at(-MOST_CALLS - 1);
  const stretch = tooOld ? stretchOf(records, tooOld.seq + 1, to) : asked;
  if (wrong !== undefined) checkWrong(stretch, wrong);

  const recorded = stretch.before.setup ?? recordsOf(stretch, 'setup')[0]?.setup;
  const sidecars = [...Object.values(stretch.before.sidecars), ...eventsOf(stretch, 'sidecar.state')];
  const setup = recorded ?? guessSetup(sidecars.map(({ extension }) => extension));
  const disturbances = new Disturbances(stretch);
  const steps = [
    ...callSteps(stretch, disturbances, wrong),
    ...reloadSteps(stretch, disturbances, recorded),
    ...crashSteps(stretch, disturbances),
  ].sort((a, b) => a.began - b.began);
  const unrecorded = hostCallsOf(stretch).filter(({ call }) => !hasInput(call)).length;
  if (!steps.some(({ code }) => code)) throw nothingToRepeat(unrecorded > 0);

  const uncounted = recordsOf(stretch, 'tally').some(({ tallies }) =>
    tallies.some(({ type }) => type === 'call'),
  );
  const gaps = [
    !recorded && 'The trace does not say where its extensions are. Correct their paths.',
    setup.code.length > 0 &&
      `A trace holds no code of the host's. Add what the test needs of: ${setup.code.join(', ')}.`,
    isAltered([entriesOf(setup), setup.options]) && 'A part of the options was redacted or cut. Supply it.',
    ...new Set(steps.map(({ gap }) => gap)),
    unrecorded > 0 &&
      `The input of ${unrecorded} calls was not recorded, so they are left out. Record with payloads: true.`,
    uncounted && 'Calls over the recorded rate are left out. Record with a higher callsPerSecond.',
    tooOld && `Only the last ${MOST_CALLS} calls are repeated.`,
    stretch.before.generations.length > 0 &&
      'The test begins after the host had started, and lacks any state that was stored before then.',
  ].filter((gap) => typeof gap === 'string');
  const bugs = [...new Set(steps.flatMap(({ bug }) => bug ?? []))];
  return { text: textOf(startOf(setup), steps, bugs.length > 0, gaps), bugs, gaps };
}

function textOf(start: string, steps: readonly Step[], hasBug: boolean, gaps: readonly string[]): string {
  const uses = (name: string) =>
    steps.some(({ code = '' }) => new RegExp(`^(const \\w+ = )?${name}\\(`).test(code));
  const title = hasBug ? 'the bug in the trace is gone' : 'all goes as it did in the trace';
  const opening = [`const host = await ${start};`, 'onTestFinished(() => host.stop());'].join('\n');
  return [
    [
      'Repeats a trace against the real extensions, whose tools act again.',
      'Run it from the folder in which the host ran.',
      ...gaps,
    ]
      .map(comment)
      .join('\n'),
    [
      ...(uses('setTimeout') ? ["import { setTimeout } from 'node:timers/promises';"] : []),
      `import { ${uses('injectFault') ? 'injectFault, ' : ''}startTestHost } from 'pillion/testing';`,
      `import { ${steps.some(({ check }) => check) ? 'expect, ' : ''}onTestFinished, test } from 'vitest';`,
    ].join('\n'),
    ...(uses('read') ? ['async function read(stream) {\n  for await (const _chunk of stream);\n}'] : []),
    `test(${literal(title)}, { timeout: ${TIMEOUT_MS} }, async () => {\n${indent(`${opening}\n\n${bodyOf(steps)}`)}\n});\n`,
  ].join('\n\n');
}

function checkWrong(stretch: Stretch, seq: number): void {
  const { call } = hostCallsOf(stretch).find((it) => it.seq === seq) ?? {};
  const problem = !call
    ? `Record ${seq} is not a call of the host's within the stretch.`
    : !isAnswered(call)
      ? `The call in record ${seq} has failed, or has no answer.`
      : !hasInput(call) || answerOf(call) === undefined
        ? `The trace does not hold the whole of the call in record ${seq}.`
        : undefined;
  if (problem === undefined) return;
  throw new PillionError('TRACE_UNAVAILABLE', {
    message: problem,
    hint: 'Name an intercept or an invoke that was recorded with its payloads. A call that failed needs no naming.',
  });
}

function nothingToRepeat(lacksInputs: boolean): PillionError {
  return new PillionError('TRACE_UNAVAILABLE', {
    message: lacksInputs
      ? 'The trace holds no input of its calls, so a test cannot repeat them.'
      : 'The stretch has no call, reload or crash to repeat.',
    hint: lacksInputs
      ? 'Record with payloads: true, as `pillion dev --inspect` does.'
      : 'Choose a longer stretch.',
  });
}
