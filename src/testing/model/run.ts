import { Recorder } from '../../../visualize/recorder/recorder.js';
import type { HookPoints } from '../../contract/hook-point.js';
import { standardHooks } from '../../contract/standard-hooks.js';
import type { Kinds } from '../../contract/kind.js';
import { standardKinds, type StandardKinds } from '../../contract/standard-kinds.js';
import type { Host, ReloadOptions } from '../../host/api.js';
import { messageOf, PillionError } from '../../base/errors.js';
import type { AnyScript } from '../fake-script.js';
import { inLockstep } from '../settle.js';
import type { ModelContext, ReloadModel } from './check-reloads.js';
import { withListener } from './events.js';
import { untilSeen } from './folders.js';
import { serviceKind, withService } from './services.js';
import { Simulation, type SimulatedOptions } from './simulation.js';
import { stateOf, untilWritten } from './state.js';
import { WATCH, type Step } from './steps.js';
import { callTool, toolPoints, withTool, withToolKind } from './tools.js';

export interface Outcome {
  readonly overlaps: number;
  readonly sleeps: number;
  /** What went wrong, after the steps that had been taken by then. */
  readonly failure?: {
    readonly taken: readonly string[];
    readonly problems: readonly string[];
    readonly recorder: Recorder | undefined;
  };
}

type AnyModel = ReloadModel<HookPoints, unknown>;

/** Enough for every restart, probe and signal that can be outstanding. */
const TIMERS_TO_END = 1_000;
/** In real time. */
const LONGEST_START_MS = 60_000;
/** A whole run takes less than a second of real time. */
const RECORDING = { payloads: true, callsPerSecond: 100_000 };

/** One sequence of steps, on a fresh host. */
export class Run {
  readonly #simulation: Simulation;
  readonly #context: ModelContext<HookPoints, unknown>;
  readonly #problems: string[] = [];

  constructor(
    private readonly model: AnyModel,
    private readonly cast: readonly AnyScript[],
    private readonly steps: ReadonlyMap<string, Step>,
    private readonly sequence: readonly string[],
  ) {
    const state = model.setup?.();
    const options = (typeof model.host === 'function' ? model.host(state) : model.host) ?? {};
    const simulation = (this.#simulation = new Simulation(
      cast.map((script) => equip(script, () => this.#simulation, options)),
      withModelOptions(options, sequence.includes(WATCH)),
      { connect: inLockstep, folders: model.extensions?.filter((it) => typeof it === 'string') },
    ));
    const host: Host<HookPoints> = {
      ...simulation.host,
      reload: ((given) => this.#reload(given)) as Host['reload'],
      pin: (given) => simulation.pin(given).pin,
      stop: () => simulation.stop(),
    };
    this.#context = { host, state };
  }

  async play(isRecorded: boolean): Promise<Outcome> {
    const simulation = this.#simulation;
    const recorder = isRecorded ? new Recorder(simulation.host, RECORDING) : undefined;
    // The watcher is there from the start, wherever its step stands.
    const taken: string[] = this.sequence.includes(WATCH) ? [WATCH] : [];
    const holdsAfter = async (step: string) => {
      const holds = await this.#holds();
      recorder?.mark(step, holds ? undefined : [...new Set(this.#problems)]);
      return holds;
    };
    try {
      await this.#start();
      let holds = await holdsAfter('start');
      for (const name of this.sequence.filter((it) => it !== WATCH)) {
        if (!holds) break;
        taken.push(name);
        await (this.steps.get(name) ?? (() => this.#command(name)))(simulation);
        holds = await holdsAfter(name);
      }
      if (holds && !simulation.oracle.ledger.stopping) {
        await this.#heal();
        holds = await holdsAfter('repair and reload, at the end');
      }
      if (holds) {
        await this.#stop();
        await holdsAfter('stop, at the end');
      }
      const problems = [...new Set(this.#problems)];
      return {
        overlaps: simulation.oracle.work.overlaps,
        sleeps: simulation.oracle.sleep.count,
        ...(problems.length > 0 && { failure: { taken, problems, recorder } }),
      };
    } finally {
      recorder?.end('detached');
      await simulation.dispose();
    }
  }

  /** A host that cannot start is a mistake in the model's options, and is thrown as it is. */
  async #start(): Promise<void> {
    const { fakes, clock } = this.#simulation;
    let isOver = false;
    const started = this.#simulation.reload().finally(() => (isOver = true));
    started.catch(() => {});
    // The fakes hear the host only while this settles, and a module that loads can outlast one round of that.
    const isDue = () => !isOver || fakes.running.some(({ frozen }) => frozen);
    for (const limit = performance.now() + LONGEST_START_MS; isDue(); await clock.advance(0)) {
      if (performance.now() > limit) throw new Error(`The host did not start within ${LONGEST_START_MS} ms.`);
      for (const process of fakes.running) process.thaw();
    }
    await started;
  }

  async #holds(): Promise<boolean> {
    if (this.#problems.length > 0) return false;
    await this.#simulation.clock.advance(0);
    await untilWritten(this.#simulation);
    this.#simulation.oracle.services.check();
    this.#problems.push(...this.#simulation.oracle.verdict(true));
    for (const [name, invariant] of Object.entries(this.model.invariants ?? {})) {
      try {
        const result: unknown = invariant(this.#context);
        if (result instanceof Promise) {
          result.catch(() => {});
          throw new Error('it must not be asynchronous. Make calls in a command.');
        }
        if (result === false) this.#problems.push(`The invariant "${name}" does not hold.`);
      } catch (thrown) {
        this.#problems.push(`The invariant "${name}" does not hold: ${messageOf(thrown)}`);
      }
    }
    return this.#problems.length === 0;
  }

  /** It is not awaited: it may be waiting for a later step. */
  #command(name: string): void {
    const { work: rules } = this.#simulation.oracle;
    const work = rules.begin('command');
    void (async () => this.model.commands?.[name]?.(this.#context))()
      .catch((thrown: unknown) => {
        if (!isRefusal(thrown)) this.#problems.push(`The command "${name}" failed: ${messageOf(thrown)}`);
      })
      .finally(() => rules.open.delete(work));
  }

  #reload(options: (ReloadOptions & { readonly dryRun?: boolean }) | undefined): Promise<unknown> {
    const { dryRun, extensions, force } = options ?? {};
    if (dryRun) return this.#simulation.host.reload({ ...options, dryRun });
    if (extensions ?? Array.isArray(force))
      return Promise.reject(new Error('in the model, reload() takes neither extensions nor names to force.'));
    return this.#simulation.reload(force === true);
  }

  /** Whatever has happened, sound files and one reload must bring every extension back. */
  async #heal(): Promise<void> {
    const simulation = this.#simulation;
    const { host, clock, fakes, oracle, pins } = simulation;
    for (const { name } of this.cast) simulation.edit(name);
    await untilSeen(simulation);
    simulation.finish();
    for (const { pin } of pins.splice(0)) pin.release();
    for (const process of fakes.running) process.thaw();
    await clock.advance(0);
    simulation.reload().catch(() => {});
    await this.#until(() => !oracle.reloads.job && oracle.events.busy.length === 0);
    if (oracle.ledger.stopping) return;
    simulation.call();
    for (const name of oracle.state.notes.keys()) callTool(simulation, name, { writes: true });
    for (const { id, state, phase, error } of host.snapshot().extensions) {
      const problem = `"${id}" was repaired and reloaded at the end, but is ${state}. ${error?.message ?? ''}`;
      oracle.ledger.demand(state === 'ready' || (phase && !error), 'P5', problem);
    }
  }

  async #stop(): Promise<void> {
    const simulation = this.#simulation;
    const { clock, oracle } = simulation;
    void simulation.stop();
    await this.#until(() => simulation.hasStopped);
    oracle.ledger.demand(simulation.hasStopped, 'P7', 'stop() does not resolve.');
    oracle.ledger.demand(clock.pending === 0, 'P7', `${clock.pending} timers were left after stop().`);
    oracle.events.checkLosses();
  }

  async #until(isDone: () => boolean): Promise<void> {
    const { clock } = this.#simulation;
    await clock.advance(0);
    for (let fired = 0; fired < TIMERS_TO_END && !isDone(); fired++) if (!(await clock.next())) return;
  }
}

/** Gives a fake a state, a tool, a listener for events and, unless it is to sleep, a background service. */
function equip(script: AnyScript, simulation: () => Simulation, { activation }: SimulatedOptions): AnyScript {
  const stateful = { state: stateOf(0), ...script };
  const listening = withListener(withTool(stateful, simulation), simulation);
  return activation === 'on-demand' ? listening : withService(listening, simulation);
}

function withModelOptions(options: SimulatedOptions, watch: boolean): SimulatedOptions {
  const kinds: Kinds = { ...withToolKind(options.kinds ?? standardKinds), ...serviceKind };
  const hooks = { ...(options.hooks ?? standardHooks), ...toolPoints };
  return { watch, ...options, hooks, kinds: kinds as StandardKinds };
}

/** The model crashes and stops things, so a command's calls may be refused. A mistake in the command is no refusal. */
function isRefusal(thrown: unknown): boolean {
  return (
    thrown instanceof PillionError &&
    /^(?:EXTENSION_(?!ERROR)|HOST_STOPPED|CALL_TIMEOUT|DRAIN_EXPIRED|STREAM_IDLE|UNKNOWN_MODEL|ABORTED)/.test(
      thrown.code,
    )
  );
}
