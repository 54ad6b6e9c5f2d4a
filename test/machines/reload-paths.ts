import { isDeepStrictEqual } from 'node:util';
import { expect } from 'vitest';
import {
  initialTransition,
  transition,
  type AnyEventObject,
  type AnyMachineSnapshot,
  type InspectionEvent,
} from 'xstate';
import { reloadMachine, type ReloadEvent, type StagingPlan, type Ward } from '../../src/entries/machines.js';
import type { AnyScript } from '../../src/testing/fake-script.js';
import { settle } from '../../src/testing/settle.js';
import { explore, shortType, stateOf, timersOf, type Path, type Surroundings } from './explore.js';
import { passTimeUntil, Witness, type CreateStage } from './stage.js';

interface Scene {
  readonly cast: AnyScript[];
  /** How many reloads are asked for, with the start. */
  readonly reloads: number;
  /** Every generation is pinned, so that draining can be explored. Crashes with changed files are too. */
  readonly pinned?: boolean;
}

const scenes: Scene[] = [
  { cast: [{ name: 'guard', required: true }], reloads: 3, pinned: true },
  {
    cast: [
      { name: 'guard', required: true },
      { name: 'store', runtime: { stopFirst: true } },
    ],
    reloads: 2,
  },
  { cast: [{ name: 'helper' }, { name: 'addon', needs: ['helper'] }], reloads: 2 },
];

interface World {
  readonly snapshot: ReturnType<typeof reloadMachine.getInitialSnapshot>;
  readonly scene: Scene;
  readonly reloads: number;
  /** How many sidecars have been planned: their keys count up. */
  readonly serial: number;
  readonly isStarted: boolean;
  /** A test has just asked for this reload, and so can act before the folders are read. */
  readonly canInterrupt: boolean;
}

const nameOf = (key: string) => key.split('@')[0]!;
const exitOf = (key: string) => ({ type: `xstate.done.actor.${key}`, actorId: key });
const keysOf = ({ snapshot }: World, test: (ward: Ward) => boolean) =>
  Object.entries(snapshot.context.wards).flatMap(([key, ward]) => (test(ward) ? [key] : []));

/** Every reload is forced, and a recovery has only one extension to replace, so every plan starts the whole cast. */
function planFor(world: World): StagingPlan {
  const { cast } = world.scene;
  const keyOf = (name: string) => `${name}@${world.serial + 1 + cast.findIndex((it) => it.name === name)}`;
  const serving = keysOf(world, ({ role }) => role === 'active').map(nameOf);
  const vital = cast.filter(({ name, required }) => required || serving.includes(name));
  const stopFirst = cast.filter(({ runtime }) => runtime?.stopFirst).map(({ name }) => name);
  const vacate = keysOf(world, () => true).filter((key) => stopFirst.includes(nameOf(key)));
  return {
    start: cast.map(({ name, needs = [] }) => ({
      sidecar: {
        key: keyOf(name),
        runnable: true,
        restartsOnFailure: true,
        maxRestarts: 5,
        recentRestarts: 0,
      },
      critical: vital.some((it) => it.name === name || it.needs?.includes(name)),
      needs: needs.map(keyOf),
      follows: needs.map(keyOf),
      heldBack: vacate.map(nameOf).includes(name),
    })),
    keep: {},
    vacate,
  };
}

function choices(world: World): AnyEventObject[] {
  const { scene, snapshot } = world;
  const state = stateOf(world);
  const { reloadQueued } = snapshot.context;
  const about = (type: string, test: (ward: Ward) => boolean) =>
    keysOf(world, test).map((key) => ({ type, key }));
  const isStarting = ({ progress }: Ward) => progress === 'starting' || progress === 'slow';
  const isReplaced = ({ role }: Ward) => role === 'replaced';
  const mayAsk = world.reloads < scene.reloads && (state === 'idle' || (world.isStarted && !reloadQueued));
  // Timers fire in their order, so a long one is a choice only while no shorter one runs.
  const withTimers = keysOf(
    world,
    (it) => isReplaced(it) || (isStarting(it) && !it.critical) || it.role === 'late',
  );
  const anywhere = [
    { type: 'stop' },
    ...(mayAsk ? [{ type: 'reload' }] : []),
    ...(withTimers.length === 0 ? timersOf(world) : []),
  ];

  if (state === 'planning') {
    const refusals = scene.pinned && !reloadQueued ? [{ type: 'plan.refused' }] : [];
    return [{ type: 'plan.made', plan: planFor(world) }, ...refusals, ...anywhere];
  }
  return [
    ...about('sidecar.up', isStarting),
    ...keysOf(world, (it) => isStarting(it) || (it.role === 'staged' && it.progress === 'up')).map(exitOf),
    ...about('grace.expired', (it) => it.progress === 'starting' && !it.critical).slice(0, 1),
    ...(state === 'staging.quiescing' ? [{ type: 'calls.ended' }] : []),
    ...about('sidecar.released', isReplaced),
    ...(state === 'idle' && scene.pinned
      ? [
          ...about('drain.overdue', isReplaced).slice(0, 1),
          ...about('drain.expired', isReplaced).slice(0, 1),
          ...(world.serial < 2 ? about('sidecar.outdated', ({ role }) => role === 'active') : []),
        ]
      : []),
    ...anywhere,
  ];
}

function inevitable(world: World): AnyEventObject | undefined {
  const state = stateOf(world);
  if (state === 'committing') return { type: 'cutover.done' };
  const isInUse = (key: string) => world.snapshot.context.wards[key]?.role === 'active';
  if (state === 'staging.quiescing' && !world.snapshot.context.plan?.vacate.some(isInUse))
    return { type: 'calls.ended' };
  const [leaving] = keysOf(
    world,
    ({ role, progress }) => progress === 'stopping' || (role === 'replaced' && progress === 'outdated'),
  );
  if (leaving) return exitOf(leaving);
  const [unheld] = keysOf(world, ({ role }) => role === 'replaced' && !world.scene.pinned);
  if (unheld) return { type: 'sidecar.released', key: unheld };
  return state === 'planning' && !world.canInterrupt
    ? { type: 'plan.made', plan: planFor(world) }
    : undefined;
}

function viewOf({ value, context }: AnyMachineSnapshot) {
  const wards = Object.entries<Ward>(context.wards).map(
    ([key, it]) => `${key} ${it.role} ${it.progress} ${it.critical}`,
  );
  return { value, wards, reloadQueued: context.reloadQueued, job: context.job?.kind };
}

function surroundings(scene: Scene): Surroundings<World> {
  const [snapshot] = initialTransition(reloadMachine, { parallelStarts: 4 });
  return {
    first: { snapshot, scene, reloads: 0, serial: 0, isStarted: false, canInterrupt: false },
    choices,
    inevitable,
    apply: (world, event) => ({
      scene,
      snapshot: transition(reloadMachine, world.snapshot, event as ReloadEvent)[0],
      reloads: world.reloads + Number(event.type === 'reload'),
      serial: world.serial + (event.plan?.start.length ?? 0),
      isStarted: world.isStarted || event.type === 'cutover.done',
      canInterrupt: event.type === 'reload',
    }),
    summary: (world) => [
      JSON.stringify(viewOf(world.snapshot)).replace(/@\d+/g, ''),
      world.reloads,
      world.isStarted,
    ],
    kind({ before, event, direct, after }) {
      const { wards, job, reloadQueued } = before.snapshot.context;
      const ward = wards[event.key ?? event.actorId];
      const concerned = [
        ward?.role,
        ward?.progress,
        ward?.critical,
        job?.kind,
        reloadQueued,
        before.isStarted,
      ];
      return [
        scene.cast[0]?.name,
        stateOf(before),
        shortType(event),
        concerned,
        stateOf(direct),
        stateOf(after),
      ];
    },
  };
}

export function reloadPaths(): Path<World>[] {
  return scenes.flatMap((scene) => explore(surroundings(scene)));
}

/** Brings each event of the path about in a real host, whose reload machine must then be where the path says. */
export async function playReloadPath(
  { steps }: Path<World>,
  createStage: CreateStage,
  inspect?: (event: InspectionEvent) => void,
) {
  const { cast, pinned } = steps[0]!.before.scene;
  const witness = new Witness(inspect);
  const stage = createStage(cast, {
    inspect: witness.inspect,
    health: { intervalMs: 0 },
    timeouts: { drainMs: 90_000 },
  });
  const { host, clock } = stage;

  const launched: string[] = [];
  const processOf = (key: string) =>
    stage.processes(nameOf(key))[launched.filter((it) => nameOf(it) === nameOf(key)).indexOf(key)];
  const pins = new Map<string, { release(): void }>();
  host.events$.subscribe((event) => {
    if (event.type === 'sidecar.state' && event.state === 'initializing') launched.push(event.key);
    if (event.type === 'sidecar.state' && event.state === 'draining')
      queueMicrotask(() => processOf(event.key)?.thaw());
    if (event.type === 'reload.finished' && event.report.status === 'committed' && pinned)
      pins.set(launched.at(-1)!, stage.pin());
  });

  let isBroken = false;
  const acts: Record<string, (event: AnyEventObject, hasHappened: () => boolean, index: number) => unknown> =
    {
      reload(_, __, index) {
        const shouldBreak = steps[index + 1]?.event.type === 'plan.refused';
        if (shouldBreak !== isBroken) stage.edit('guard', shouldBreak ? 'manifest' : undefined);
        isBroken = shouldBreak;
        // Work in flight, for a stop-first handover to wait for.
        if (host.snapshot().extensions.some(({ id, state }) => id === 'store' && state === 'ready'))
          stage.stream('store');
        stage.reload(true);
      },
      stop: () => stage.stop(),
      'plan.made': () => {},
      'plan.refused': () => {},
      'calls.ended': () => stage.finish(),
      'sidecar.up': ({ key }) => processOf(key)!.thaw(),
      'sidecar.released': ({ key }) => pins.get(key)!.release(),
      exit: ({ actorId }) => processOf(actorId)!.crash(),
      async 'sidecar.outdated'({ key }, hasHappened) {
        stage.edit(nameOf(key));
        processOf(key)!.crash();
        await witness.until(() => witness.snapshots.get(key)!.matches('degraded.restarting.backoff'));
        await passTimeUntil(clock, hasHappened);
      },
    };

  for (const [index, { event, after }] of steps.entries()) {
    const hasHappened = witness.awaits('reload', event.type);
    await (acts[shortType(event)] ?? (() => passTimeUntil(clock, hasHappened)))(event, hasHappened, index);
    const actual = () => ({ happened: hasHappened(), ...viewOf(witness.snapshots.get('reload')!) });
    const expected = { happened: true, ...viewOf(after.snapshot) };
    await witness.until(() => isDeepStrictEqual(actual(), expected));
    expect(actual(), `after ${shortType(event)}`).toEqual(expected);
    // Waiting for anything would let the planning end before the next step.
    if (stateOf(after) === 'planning') continue;
    await settle();
    await stage.check();
  }
  return stage.end();
}
