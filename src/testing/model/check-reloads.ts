import { randomUUID } from 'node:crypto';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { writeTrace } from '../../../visualize/trace-file.js';
import type { HookPoints } from '../../contract/hook-point.js';
import type { StandardHooks } from '../../contract/standard-hooks.js';
import type { Host } from '../../host/api.js';
import { messageOf, PillionError } from '../../base/errors.js';
import { pillionCommand } from '../../base/pillion-command.js';
import { checkOptionNames } from '../../base/option-names.js';
import { invalidOptions } from '../../base/options.js';
import { suggest } from '../../base/suggest.js';
import type { AnyScript, FakeScript } from '../fake-script.js';
import { defaultCast } from './cast.js';
import { Run, type Outcome } from './run.js';
import type { SimulatedOptions } from './simulation.js';
import { phrasesFor, stepsFor, WATCH } from './steps.js';

export interface ModelContext<Hooks extends HookPoints = StandardHooks, State = undefined> {
  readonly host: Host<Hooks>;
  /** What `setup` made for this run. */
  readonly state: State;
}

export interface ReloadModel<Hooks extends HookPoints = StandardHooks, State = undefined> {
  /** Makes what one run's services, commands and invariants share. */
  readonly setup?: () => State;
  /** The options of the host under test. */
  readonly host?: SimulatedOptions<Hooks> | ((state: State) => SimulatedOptions<Hooks>);
  /**
   * The fakes to edit, break, crash and hang, and the folders of real extensions, which are only restarted and killed.
   * Without a fake there are four: `guard` (required), `model`, `addon` (needs `model`) and `store` (stop-first).
   */
  readonly extensions?: readonly (FakeScript<NoInfer<Hooks>> | string)[];
  /** More steps. Each runs on beside the steps that follow, and fails the check by throwing. */
  readonly commands?: Readonly<Record<string, (context: ModelContext<NoInfer<Hooks>, State>) => unknown>>;
  /** Checked after every step, beside P1 to P8. One is synchronous, and fails by returning `false` or throwing. */
  readonly invariants?: Readonly<Record<string, (context: ModelContext<NoInfer<Hooks>, State>) => unknown>>;
  /** How many sequences to try. Default: 50. `PILLION_MODEL_RUNS` overrides it. */
  readonly runs?: number;
  /** Chooses the sequences. `PILLION_MODEL_SEED` overrides it. Default: 1. */
  readonly seed?: number;
  /** Runs only this sequence, as a failure printed it. */
  readonly replay?: readonly string[];
  /** Where the trace of a failure is saved. Default: a new file in the system's temporary folder. */
  readonly traceFile?: string;
}

export interface ModelSummary {
  readonly runs: number;
  readonly steps: number;
  /** The calls and streams that ended well on a generation which a reload had replaced meanwhile. */
  readonly overlaps: number;
  /** How often a fake fell asleep. Absent unless one did, in a host with `activation: 'on-demand'`. */
  readonly sleeps?: number;
}

type Play = (sequence: readonly string[]) => Promise<Outcome>;
type Failure = NonNullable<Outcome['failure']>;

const MOST_PHRASES = 30;

/**
 * Plays random interleavings of calls, streams, pins, events, edits, reloads, crashes and hangs on a real
 * host, and checks P1 to P8 after every step. It needs the package `fast-check`, except to replay.
 * It rejects with `MODEL_FAILED`, whose `details.steps` is the shortest failing sequence it found.
 *
 * @example
 * await checkReloads({ host: { timeouts: { drainMs: 10_000 } } });
 */
export async function checkReloads<Hooks extends HookPoints = StandardHooks, State = undefined>(
  given: ReloadModel<Hooks, State> = {},
): Promise<ModelSummary> {
  const model = given as unknown as ReloadModel<HookPoints, unknown>;
  checkOptionNames('checkReloads', model, [
    'setup',
    'host',
    'extensions',
    'commands',
    'invariants',
    'runs',
    'seed',
    'replay',
    'traceFile',
  ]);
  if (model.extensions?.length === 0)
    throw invalidOptions('checkReloads: extensions: expected at least one fake or folder');
  const scripts = (model.extensions ?? []).filter((it) => typeof it !== 'string') as readonly AnyScript[];
  const cast = scripts.length > 0 ? scripts : defaultCast;
  const hasReal = scripts.length < (model.extensions?.length ?? 0);
  const names = cast.map(({ name }) => name);
  const steps = stepsFor(names);
  const commands = Object.keys(model.commands ?? {});
  checkNames([...steps.keys()], commands, model.replay ?? []);

  const summary: { -readonly [Name in keyof ModelSummary]: ModelSummary[Name] } = {
    runs: 0,
    steps: 0,
    overlaps: 0,
  };
  // Runs are recorded only once one has failed.
  let isRecorded = model.replay !== undefined;
  const play: Play = async (sequence) => {
    const outcome = await new Run(model, cast, steps, sequence).play(isRecorded);
    isRecorded ||= outcome.failure !== undefined;
    summary.runs++;
    summary.steps += sequence.length;
    summary.overlaps += outcome.overlaps;
    if (outcome.sleeps > 0) summary.sleeps = (summary.sleeps ?? 0) + outcome.sleeps;
    return outcome;
  };

  if (model.replay) {
    const { failure } = await play(model.replay);
    if (failure) throw await modelFailed(failure, model.traceFile);
    return summary;
  }

  const numRuns = wholeNumber('PILLION_MODEL_RUNS', 'runs', model.runs ?? 50, 1);
  const seed = wholeNumber('PILLION_MODEL_SEED', 'seed', model.seed ?? 1, 0);
  const fc = await loadFastCheck();
  // Options from a function are known only within a run. There the other waits let the fakes fall asleep.
  const { activation } = typeof model.host === 'function' ? {} : (model.host ?? {});
  const phrase = fc.oneof(
    ...phrasesFor(names, commands, hasReal, activation === 'on-demand').map(({ weight, choices }) => ({
      weight,
      arbitrary: fc.constantFrom(...choices),
    })),
  );
  const sequences = fc.array(phrase, { maxLength: MOST_PHRASES, size: 'max' });
  // The watcher needs real time, so only one sequence in four has it.
  const openings = fc.constantFrom<string[]>([], [], [], [WATCH]);
  let failure: Failure | undefined;
  const property = fc.asyncProperty(openings, sequences, async (opening, phrases) => {
    const outcome = await play([...opening, ...phrases.flat()]);
    failure = outcome.failure ?? failure;
    return !outcome.failure;
  });
  const { failed, errorInstance } = await fc.check(property, { numRuns, seed });
  if (failure) throw await modelFailed(await shorten(failure, play), model.traceFile, seed);
  if (failed) throw errorInstance;
  return summary;
}

/** fast-check shrinks by whole phrases. This takes out each single step that the failure can do without. */
async function shorten(found: Failure, play: Play): Promise<Failure> {
  let failure = found;
  for (let index = failure.taken.length - 1; index >= 0; index--)
    failure = (await play(failure.taken.toSpliced(index, 1))).failure ?? failure;
  return failure.recorder ? failure : ((await play(failure.taken)).failure ?? failure);
}

function checkNames(
  builtIn: readonly string[],
  commands: readonly string[],
  replay: readonly string[],
): void {
  const taken = commands.find((name) => builtIn.includes(name));
  if (taken !== undefined)
    throw invalidOptions(`checkReloads: commands: "${taken}" is one of the model's own steps.`);
  const known = [...builtIn, ...commands];
  const unknown = replay.find((name) => !known.includes(name));
  if (unknown !== undefined)
    throw invalidOptions(`checkReloads: replay: there is no step "${unknown}". ${suggest(unknown, known)}`);
}

function wholeNumber(variable: string, option: string, given: number, least: number): number {
  const text = process.env[variable];
  const value = text ? Number(text) : given;
  if (Number.isSafeInteger(value) && value >= least) return value;
  throw invalidOptions(
    `checkReloads: ${text ? variable : option}: expected a whole number, ${least} or more.`,
  );
}

async function loadFastCheck() {
  try {
    return await import('fast-check');
  } catch (cause) {
    throw new PillionError('FEATURE_UNAVAILABLE', {
      message: 'checkReloads needs the package fast-check, which could not be loaded.',
      hint: 'Run: npm install --save-dev fast-check',
      cause,
    });
  }
}

async function modelFailed(
  failure: Failure,
  traceFile: string | undefined,
  seed?: number,
): Promise<PillionError> {
  const { taken, problems, recorder } = failure;
  const replay = `replay: ${JSON.stringify(taken).replaceAll('","', '", "')}`;
  const path = resolve(traceFile ?? join(tmpdir(), `pillion-model-${randomUUID().slice(0, 8)}.ndjson`));
  const unsaved = recorder
    ? await writeTrace(path, recorder).then(() => undefined, messageOf)
    : 'There is no trace: the steps did not fail a second time.';
  const lines = [...problems, replay, unsaved ?? `To see that step: ${pillionCommand('trace', path)}`];
  return new PillionError('MODEL_FAILED', {
    message: `The reload model failed${seed === undefined ? '' : ` with seed ${seed}`}.\n${lines.join('\n')}`,
    hint: 'To run just these steps again, add that replay option to the same call.',
    details: { steps: taken, problems, seed, trace: unsaved === undefined ? path : undefined },
  });
}
