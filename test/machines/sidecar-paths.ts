import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { expect } from 'vitest';
import { initialTransition, transition, type AnyMachineSnapshot, type InspectionEvent } from 'xstate';
import { sidecarMachine, type SidecarEvent, type SidecarInput } from '../../src/entries/machines.js';
import { manifestOf } from '../../src/testing/fake-script.js';
import { settle } from '../../src/testing/settle.js';
import { explore, shortType, stateOf, timersOf, type Path, type Step, type Surroundings } from './explore.js';
import { passTimeUntil, Witness, type CreateStage } from './stage.js';

interface World {
  readonly snapshot: ReturnType<typeof sidecarMachine.getInitialSnapshot>;
  /** Its processes outlive even SIGKILL, which only a fake can. */
  readonly unkillable: boolean;
  readonly hasProcess: boolean;
  readonly isRetired: boolean;
}

/** Longer than three calls that time out in a row. */
const PROBE_INTERVAL_MS = 20_000;

const launches = (state: string) => state === 'initializing' || state.endsWith('launching');
const reaps = (state: string) => state.startsWith('draining') || state.endsWith('killing');

function surroundings(input: SidecarInput, unkillable: boolean): Surroundings<World> {
  const [snapshot] = initialTransition(sidecarMachine, input);
  return {
    first: { snapshot, unkillable, hasProcess: false, isRetired: false },
    choices(world) {
      if (world.isRetired) return [];
      const state = stateOf(world);
      const { recentRestarts } = world.snapshot.context;
      const isMonitored = state === 'ready' || state === 'degraded.unhealthy';
      const types = [
        state === 'loaded' && ['start'],
        launches(state) && ['launch.succeeded', 'launch.failed'],
        state.endsWith('launching') && !unkillable && ['launch.outdated'],
        isMonitored && ['probe.passed', 'probe.failed', 'process.lost', 'calls.stalled'],
        state === 'ready' && recentRestarts > 0 && ['restart.forgotten'],
        state === 'draining.asking' && ['shutdown.answered'],
        reaps(state) && ['process.gone'],
        state.endsWith('outdated') && ['retire'],
        !state.startsWith('draining') && ['stop'],
      ].flatMap((some) => some || []);
      const events = types.map((type) => (type === 'stop' ? { type, reason: 'host-stopped' } : { type }));
      return [...events, ...timersOf(world)];
    },
    inevitable(world) {
      const state = stateOf(world);
      if (state === 'ready' && !world.snapshot.context.active && !world.isRetired)
        return { type: 'activate' };
      const isGone = !world.hasProcess || (state.endsWith('killing') && !unkillable);
      return reaps(state) && isGone ? { type: 'process.gone' } : undefined;
    },
    apply(world, event) {
      const next = {
        ...world,
        snapshot: transition(sidecarMachine, world.snapshot, event as SidecarEvent)[0],
      };
      const ends =
        /^(?:process\.|launch\.(?:failed|outdated))/.test(event.type) ||
        (event.type === 'shutdown.answered' && !unkillable);
      const hasProcess = launches(stateOf(next)) || (world.hasProcess && !ends);
      return { ...next, hasProcess, isRetired: world.isRetired || event.type === 'retire' };
    },
    summary: (world) => [viewOf(world.snapshot), world.hasProcess, world.isRetired],
    kind: ({ before, event, direct }) => [
      stateOf(before),
      event.type,
      stateOf(direct),
      direct.snapshot.context.stopReason,
    ],
  };
}

function viewOf({ value, context: { key: _, ...context } }: AnyMachineSnapshot) {
  return { value, context };
}

/** The budgets are small, so that every counter in the machine's context is bounded. */
export function sidecarPaths(unkillable: boolean): Path<World>[] {
  const base = { key: 'subject', runnable: true, restartsOnFailure: true, maxRestarts: 0, recentRestarts: 0 };
  const inputs = [
    { maxRestarts: 2 },
    { maxRestarts: 1 },
    {},
    { restartsOnFailure: false },
    { runnable: false },
  ];
  return inputs.flatMap((input) => explore(surroundings({ ...base, ...input }, unkillable)));
}

/** Brings each event of the path about in a real host, whose sidecar must then be where the path says. */
export async function playSidecarPath(
  { steps }: Path<World>,
  createStage: CreateStage,
  inspect?: (event: InspectionEvent) => void,
) {
  const { unkillable, snapshot } = steps[0]!.before;
  const { runnable, restartsOnFailure, maxRestarts } = snapshot.context;
  const has = (test: (step: Step<World>) => boolean) => steps.some(test);
  // For a required one, the reload's own start budget would run out first.
  const isOptional = has(
    ({ before, event }) => stateOf(before) === 'initializing' && event.type.includes('after'),
  );
  // It stays `loaded` for as long as what it needs is starting.
  const subject = {
    name: 'subject',
    needs: ['base'],
    required: runnable && !isOptional,
    unkillable,
    runtime: { priority: -1 },
  };
  const witness = new Witness(inspect);
  const stage = createStage([{ name: 'base' }, subject], {
    inspect: witness.inspect,
    health: { intervalMs: has(({ event }) => event.type.startsWith('probe')) ? PROBE_INTERVAL_MS : 0 },
    restart: {
      policy: restartsOnFailure ? 'on-failure' : 'on-reload',
      maxRestarts,
      windowMs: has(({ event }) => event.type === 'restart.forgotten') ? 1 : 3_600_000,
    },
  });
  if (!runnable) {
    const manifest = JSON.stringify({ ...manifestOf(subject), runtime: undefined });
    writeFileSync(join(stage.folder('subject'), 'pillion.json'), manifest);
  }
  const { clock } = stage;
  const newest = (name = 'subject') => stage.processes(name).at(-1)!;

  stage.reload();
  await settle();
  const id = [...witness.snapshots.keys()].find((key) => key.startsWith('subject@'))!;

  const acts: Record<string, (hasHappened: () => boolean, before: World) => unknown> = {
    start: () => newest('base').thaw(),
    'launch.succeeded': () => newest().thaw(),
    'launch.failed': () => newest().crash(),
    'launch.outdated': () => (stage.edit('subject'), newest().thaw()),
    'probe.passed': () => (newest().thaw(), clock.advance(PROBE_INTERVAL_MS)),
    'probe.failed': (hasHappened) => (newest().freeze(), passTimeUntil(clock, hasHappened)),
    'process.lost': () => newest().crash(),
    'process.gone': () => newest().crash(),
    'shutdown.answered': () => newest().thaw(),
    async 'calls.stalled'(hasHappened) {
      newest().freeze();
      // One after the other: calls that time out together count once.
      for (let calls = 0; calls < 3 && !hasHappened(); calls++) {
        let hasEnded = false;
        const ends = stage.host.events$.subscribe(({ type }) => (hasEnded ||= type === 'intercept.finished'));
        stage.call();
        await settle();
        await passTimeUntil(clock, () => hasEnded);
        ends.unsubscribe();
      }
    },
    async retire() {
      stage.pin();
      await settle();
      newest().thaw();
    },
    stop: () => (newest()?.freeze(), stage.stop()),
  };

  for (const { before, event, after } of steps) {
    // With nothing to run, it does not wait for what it needs.
    const hasHappened = witness.awaits(id, event.type, runnable ? undefined : 0);
    await (acts[event.type] ?? (() => passTimeUntil(clock, hasHappened)))(hasHappened, before);
    const actual = () => ({ happened: hasHappened(), ...viewOf(witness.snapshots.get(id)!) });
    const expected = { happened: true, ...viewOf(after.snapshot) };
    await witness.until(() => isDeepStrictEqual(actual(), expected));
    expect(actual(), `after ${shortType(event)}`).toEqual(expected);
    await settle();
    await stage.check();
  }
  return stage.end();
}
