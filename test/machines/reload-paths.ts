import { initialTransition, transition, type AnyEventObject, type AnyMachineSnapshot } from 'xstate';
import { reloadMachine, type ReloadEvent, type StagingPlan, type Ward } from '../../src/entries/machines.js';
import {
  after as expectAfter,
  endedBetween,
  expectationOf,
  isRunning,
  isStale,
  processesOf,
  type Expectation,
  type Extension,
  type Request,
} from './expectation.js';
import { explore, shortType, stateOf, timersOf, type Path, type Surroundings } from './explore.js';
import { nameOf } from './outcome.js';

interface Scene {
  readonly cast: Extension[];
  /** How many reloads are asked for, with the start. */
  readonly reloads: number;
  /** What a reload after the start may be asked for. */
  readonly requests: Request[];
  /** Every generation is pinned, so that draining can be explored. Crashes with changed files are too. */
  readonly pinned?: boolean;
  /** No start fails or is slow, and no time passes, which leaves room for more extensions and requests. */
  readonly calm?: boolean;
}

const guard = { name: 'guard', required: true };
const store = { name: 'store', runtime: { stopFirst: true } };
const helper = { name: 'helper' };
const addon = { name: 'addon', needs: ['helper'] };

const scenes: Scene[] = [
  { cast: [guard], reloads: 3, requests: [{ force: true }, { edit: 'guard', breaks: true }], pinned: true },
  { cast: [guard, store], reloads: 2, requests: [{ force: true }] },
  { cast: [helper, addon], reloads: 2, requests: [{ force: true }, {}] },
  {
    cast: [helper, addon, guard],
    reloads: 3,
    requests: [{ edit: 'helper' }, { edit: 'guard' }, { force: ['helper', 'guard'] }, {}],
    pinned: true,
    calm: true,
  },
  {
    cast: [store, { name: 'index', needs: ['store'] }, guard],
    reloads: 2,
    requests: [{ edit: 'store' }, { edit: 'index' }],
    pinned: true,
    calm: true,
  },
];

export interface World {
  readonly snapshot: ReturnType<typeof reloadMachine.getInitialSnapshot>;
  readonly scene: Scene;
  readonly reloads: number;
  readonly expected: Expectation;
  readonly isStarted: boolean;
  /** A test has just asked for this reload, and so can act before the folders are read. */
  readonly canInterrupt: boolean;
}

const exitOf = (key: string) => ({ type: `xstate.done.actor.${key}`, actorId: key });
const keysOf = ({ snapshot }: World, test: (ward: Ward) => boolean) =>
  Object.entries(snapshot.context.wards).flatMap(([key, ward]) => (test(ward) ? [key] : []));

const actOf = (event: AnyEventObject) => ({
  ...event,
  type: shortType(event),
  key: event.key ?? event.actorId,
});

/** The expectation's latest plan, as orders for the machine. */
function ordersOf(expected: Expectation): StagingPlan {
  const { members, start, vacate } = expected.plan;
  const needsOf = (key: string) =>
    members.filter((other) => expected.processes[key]!.needs.map(nameOf).includes(nameOf(other)));
  return {
    start: processesOf(expected, start).map(({ key, needs, critical }) => ({
      sidecar: { key, runnable: true, restartsOnFailure: true, maxRestarts: 5, recentRestarts: 0 },
      critical,
      needs,
      follows: needs,
      heldBack: [key, ...needs].some((it) => vacate.map(nameOf).includes(nameOf(it))),
    })),
    keep: Object.fromEntries(members.filter((key) => !start.includes(key)).map((key) => [key, needsOf(key)])),
    vacate,
  };
}

function requestsOf({ scene, expected, isStarted }: World): Request[] {
  const { phase, isBroken } = expected;
  // Files that change while they may be read leave it open which revision runs.
  const isUnread = processesOf(expected).some(({ state }) => state === 'waiting');
  return scene.requests
    .filter(({ edit, breaks, force }) => {
      if (!isStarted) return force === true || breaks;
      return phase === 'idle' || !edit || (!breaks && phase !== 'planning' && !isUnread);
    })
    .concat(!isStarted && scene.calm ? [{}] : [])
    .map((request) => (isBroken ? { edit: 'guard', ...request } : request));
}

function choices(world: World): AnyEventObject[] {
  const { scene, snapshot, expected } = world;
  const state = stateOf(world);
  const { reloadQueued } = snapshot.context;
  const about = (type: string, test: (ward: Ward) => boolean) =>
    keysOf(world, test).map((key) => ({ type, key }));
  const isStarting = ({ progress }: Ward) => progress === 'starting' || progress === 'slow';
  const isReplaced = ({ role }: Ward) => role === 'replaced';
  const isAtRest = state === 'idle' && scene.pinned;
  const mayAsk = world.reloads < scene.reloads && (state === 'idle' || (world.isStarted && !reloadQueued));
  // Timers fire in their order, so a long one is a choice only while no shorter one runs.
  const withTimers = keysOf(
    world,
    (it) => isReplaced(it) || (isStarting(it) && !it.critical) || it.role === 'late',
  );
  const anywhere = [
    { type: 'stop' },
    ...(mayAsk ? requestsOf(world).map((request) => ({ type: 'reload', ...request })) : []),
    ...(withTimers.length === 0 && !scene.calm ? timersOf(world) : []),
  ];

  if (state === 'planning' && expected.isBroken) return [{ type: 'plan.refused' }];
  if (state === 'planning') return [{ type: 'plan.made' }, ...anywhere];

  const faults = [
    ...keysOf(world, (it) => isStarting(it) || (it.role === 'staged' && it.progress === 'up')).map(exitOf),
    ...about('grace.expired', (it) => it.progress === 'starting' && !it.critical).slice(0, 1),
    ...(isAtRest ? about('drain.overdue', isReplaced).slice(0, 1) : []),
    ...(isAtRest ? about('drain.expired', isReplaced).slice(0, 1) : []),
  ];
  const isUntouched = Object.keys(expected.processes).length === scene.cast.length;
  const holdsReplaced = (keys: string[] | null) =>
    keysOf(world, isReplaced).some((key) => keys?.includes(key));
  return [
    ...about('sidecar.up', isStarting).slice(0, scene.calm ? 1 : undefined),
    ...(scene.calm ? [] : faults),
    ...(state === 'staging.quiescing' ? [{ type: 'calls.ended' }] : []),
    // Not an event of the chart: a sidecar is released with the last pin that holds it.
    ...expected.pins.flatMap((keys, pin) => (holdsReplaced(keys) ? [{ type: 'pin.released', pin }] : [])),
    ...(isAtRest && isUntouched
      ? about('sidecar.outdated', ({ role }) => role === 'active')
          .slice(0, 1)
          .filter(({ key }) => nameOf(key) !== 'store')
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
  const unheld = keysOf(world, ({ role }) => role === 'replaced').findLast(
    (key) => !world.expected.pins.flat().includes(key),
  );
  if (unheld) return { type: 'sidecar.released', key: unheld };
  return state === 'planning' && !world.canInterrupt ? { type: 'plan.made' } : undefined;
}

export function viewOf({ value, context }: AnyMachineSnapshot) {
  const wards = Object.entries<Ward>(context.wards).map(
    ([key, it]) => `${key} ${it.role} ${it.progress} ${it.critical}`,
  );
  return { value, wards, reloadQueued: context.reloadQueued, job: context.job?.kind };
}

/** What of the expectation has a bearing on the rest of a path. */
function bearingOf(expected: Expectation) {
  const running = processesOf(expected).filter(isRunning);
  return [
    running.map((it) => [
      it.name,
      isStale(expected, it),
      expected.pins.map((keys) => keys?.includes(it.key)).filter((holds) => holds !== undefined),
    ]),
    expected.phase === 'idle' || expected.request,
    expected.queued,
    expected.isBroken,
  ];
}

function surroundings(scene: Scene): Surroundings<World> {
  const [snapshot] = initialTransition(reloadMachine, { parallelStarts: 4 });
  const first = expectationOf(scene.cast, scene.pinned ?? false);
  return {
    first: { snapshot, scene, reloads: 0, expected: first, isStarted: false, canInterrupt: false },
    choices,
    inevitable,
    apply(world, event, isChosen) {
      // It works out for itself what follows, so it is told nothing that only the machine found inevitable.
      const expected = isChosen ? expectAfter(world.expected, actOf(event)) : world.expected;
      const sent = event.type === 'plan.made' ? { ...event, plan: ordersOf(expected) } : event;
      return {
        scene,
        snapshot: transition(reloadMachine, world.snapshot, sent as ReloadEvent)[0],
        expected,
        reloads: world.reloads + Number(event.type === 'reload'),
        isStarted: world.isStarted || event.type === 'cutover.done',
        canInterrupt: event.type === 'reload',
      };
    },
    summary: (world) => [
      JSON.stringify(viewOf(world.snapshot)).replace(/@\d+/g, ''),
      bearingOf(world.expected),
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
      const reports = after.expected.reports.slice(before.expected.reports.length);
      const ended = endedBetween(before.expected, after.expected).map(({ name }) => name);
      const cause = reports.length > 0 && before.expected.request;
      if (scene.calm)
        return [
          scenes.indexOf(scene),
          shortType(event),
          event.type === 'stop' || cause,
          reports,
          ended.sort(),
        ];
      return [
        scene.cast[0]?.name,
        stateOf(before),
        shortType(event),
        concerned,
        stateOf(direct),
        stateOf(after),
        reports,
      ];
    },
  };
}

export function reloadPaths(): Path<World>[] {
  return scenes.flatMap((scene) => explore(surroundings(scene)));
}
