import type { Draft } from 'immer';
import { assign, enqueueActions, sendParent, setup } from 'xstate';
import { change, slot } from './building-blocks.js';
import {
  adoptPlan,
  commit,
  dismiss,
  dismissWhere,
  rollBack,
  setProgress,
  type Commit,
  type Job,
  type ReloadContext,
  type ReloadEvent,
  type ReloadInput,
} from './reload-context.js';
import { sidecarMachine } from './sidecar.js';
import {
  dueToStop,
  findKey,
  isAwaited,
  isCriticalPending,
  isStaged,
  keysThatBecame,
  keysWhere,
  nextToDiscard,
  nextToStart,
  type Role,
  type Ward,
} from './wards.js';

export type ReloadState =
  | 'idle'
  | 'planning'
  | 'staging'
  | 'committing'
  | 'rollingBack'
  | 'stopping'
  | 'stopped';

/** The sidecar machine as a child: its news goes to the reload machine. */
export const childSidecarMachine = sidecarMachine.provide({
  actions: { tellParent: sendParent(({ context }, { type }) => ({ type, key: context.key })) },
});

const announce = (state: ReloadState) => ({ type: 'announce', params: { state } }) as const;
const begin = (kind: Job['kind']) => ({ type: 'beginJob', params: { kind } }) as const;
const keyOf = (event: ReloadEvent) => ('key' in event ? event.key : 'actorId' in event ? event.actorId : '');
const noteOutdated = { type: 'noteProgress', params: { progress: 'outdated' } } as const;
const withKey = ({ event }: { event: ReloadEvent }) => ({ key: keyOf(event) });
const needsRecovery = (ward: Ward) => ward.role === 'active' && ward.progress === 'outdated';
const isHeldBack = (ward: Ward) => ward.role === 'staged' && ward.heldBack;
const wardTimers = ['grace.spent', 'grace.expired', 'drain.overdue', 'drain.expired'] as const;

type SidecarChild = { src: 'sidecar'; logic: typeof childSidecarMachine; id: string | undefined };
// Left to inference inside `setup`, these types would erase those of every action's params.
const inSteps = enqueueActions<
  ReloadContext,
  ReloadEvent,
  undefined,
  ReloadEvent,
  SidecarChild,
  { type: 'announceRole'; params: { key: string; role: Role } },
  never,
  'grace' | 'turn' | 'drainWarning' | 'drain'
>;

/** An action that changes roles, and announces each change. No role changes in any other way. */
const changeRoles = (recipe: (context: Draft<ReloadContext>, event: ReloadEvent) => unknown) =>
  inSteps(({ context, event, enqueue }) => {
    const next = change(context, (it) => recipe(it, event));
    enqueue.assign(next);
    for (const role of ['discarded', 'replaced', 'active'] as const)
      for (const key of keysThatBecame(role, context.wards, next.wards))
        enqueue({ type: 'announceRole', params: { key, role } });
  });

/** The parent of all sidecars: it decides who starts when, whether a generation commits, and who stops. */
export const reloadMachine = setup({
  types: { input: {} as ReloadInput, context: {} as ReloadContext, events: {} as ReloadEvent },
  actors: {
    sidecar: childSidecarMachine,
    /** Reads manifests and files, and compares them with what runs. */
    plan: slot<{ job: Job | null }>(),
    /** Makes new calls wait for these sidecars' successors, and reports when their own have ended. */
    quiesce: slot<{ keys: readonly string[]; staged: readonly string[] }>(),
    /** Is sent the commit, and swaps in its generation within the tick. */
    cutover: slot<unknown, Commit>(),
  },
  guards: {
    someLostADependency: ({ context }) => nextToDiscard(context.wards) !== undefined,
    someMayStop: ({ context }) => dueToStop(context.wards).length > 0,
    someMayStart: ({ context }) => nextToStart(context.wards, context.parallelStarts) !== undefined,
    someNeedsRecovery: ({ context }) => Object.values(context.wards).some(needsRecovery),
    someMayJoin: ({ context }) =>
      (!!context.offerChanged ||
        Object.values(context.wards).some((ward) => ward.role === 'late' && ward.progress === 'up')) &&
      nextToDiscard(context.wards) === undefined,
    reloadIsQueued: ({ context }) => context.reloadQueued,
    criticalFailed: ({ context }) => context.criticalFailed,
    allAreStaged: ({ context }) => isStaged(context.wards, context.parallelStarts, context.graceSpent),
    mustMakeRoom: ({ context }) => Object.values(context.wards).some(isHeldBack),
    roomIsMade: ({ context }) => !context.plan?.vacate.some((key) => key in context.wards),
    // After a failed recovery the crashed one goes too, and the report must be able to say so.
    discardedAreGone: ({ context: { wards, job } }) =>
      !Object.values(wards).some((ward) => ward.role === 'discarded') &&
      !(job?.kind === 'recovery' && job.key in wards),
    allAreGone: ({ context }) => Object.keys(context.wards).length === 0,
    isReplaced: ({ context, event }) => context.wards[keyOf(event)]?.role === 'replaced',
    isAwaited: ({ context, event }) => isAwaited(context.wards[keyOf(event)]),
    isStarting: ({ context, event }) => context.wards[keyOf(event)]?.progress === 'starting',
  },
  actions: {
    announce: (_, _params: { state: ReloadState }) => {},
    announceRole: (_, _params: { key: string; role: Role }) => {},
    reportRollback: () => {},
    forgetSidecarHandle: (_, _params: { key: string }) => {},
    warnOfSlowDrain: (_, _params: { key: string }) => {},

    queueReload: assign({ reloadQueued: true }),
    queueCutover: assign({ offerChanged: true }),
    spendGrace: assign({ graceSpent: true }),
    beginJob: assign(({ context }, { kind }: { kind: Job['kind'] }) =>
      change(context, (it) => {
        it.job = kind === 'recovery' ? { kind, key: findKey(it.wards, needsRecovery) ?? '' } : { kind };
        if (kind === 'reload') it.reloadQueued = false;
      }),
    ),
    endJob: assign({ job: null, plan: null, criticalFailed: false, graceSpent: undefined }),
    loadPlan: inSteps(({ context, event, enqueue }) => {
      if (event.type !== 'plan.made') return;
      enqueue.assign(change(context, (it) => adoptPlan(it, event.plan)));
      for (const { sidecar } of event.plan.start)
        enqueue.spawnChild('sidecar', { id: sidecar.key, input: sidecar });
    }),

    startNext: inSteps(({ context, enqueue }) => {
      const key = nextToStart(context.wards, context.parallelStarts) ?? '';
      enqueue.assign(change(context, (it) => setProgress(it, key, 'starting')));
      enqueue.sendTo(key, { type: 'start' });
      if (context.wards[key]?.critical) return;
      // The first to use up its grace has spent it for all. Those after it hold their places only for a short turn.
      const hasGrace = context.wards[key]?.role === 'staged' && !context.graceSpent;
      const delay = hasGrace ? 'grace' : 'turn';
      if (hasGrace) enqueue.raise({ type: 'grace.spent', key }, { delay, id: `grace.spent ${key}` });
      enqueue.raise({ type: 'grace.expired', key }, { delay, id: `grace.expired ${key}` });
    }),
    discardNext: changeRoles((it) => dismiss(it, nextToDiscard(it.wards) ?? '', 'dependency-failed')),
    stopNext: inSteps(({ context, enqueue }) => {
      const keys = dueToStop(context.wards);
      enqueue.assign(change(context, (it) => keys.forEach((key) => setProgress(it, key, 'stopping'))));
      for (const key of keys) enqueue.sendTo(key, { type: 'stop', reason: context.wards[key]?.stopReason });
    }),

    noteProgress: assign(({ context, event }, { progress }: { progress: Ward['progress'] }) =>
      change(context, (it) => setProgress(it, keyOf(event), progress)),
    ),
    noteLeaving: changeRoles((it, event) => {
      dismiss(it, keyOf(event), null);
      setProgress(it, keyOf(event), 'stopping');
    }),
    // XState keeps a finished child, and its timers, until told otherwise.
    forgetSidecar: inSteps(({ context, event, enqueue }) => {
      const key = keyOf(event);
      enqueue.assign(change(context, (it) => delete it.wards[key]));
      enqueue.stopChild(key);
      for (const type of wardTimers) enqueue.cancel(`${type} ${key}`);
    }),
    release: changeRoles((it, event) =>
      dismiss(it, keyOf(event), event.type === 'drain.expired' ? 'drain-expired' : 'released'),
    ),

    dismissOverdue: changeRoles((it) => dismissWhere(it, 'start-timeout', isCriticalPending)),
    dismissHeldBack: changeRoles((it) => dismissWhere(it, 'stop-first-busy', isHeldBack)),
    dismissPredecessors: changeRoles((it) =>
      it.plan?.vacate.forEach((key) => dismiss(it, key, 'stop-first')),
    ),
    admitHeldBack: assign(({ context }) =>
      change(context, (it) => Object.values(it.wards).forEach((ward) => (ward.heldBack = false))),
    ),
    dismissStaged: changeRoles(rollBack),
    dismissAll: changeRoles((it) => dismissWhere(it, 'host-stopped', () => true)),
    retire: inSteps(({ event, enqueue }) => enqueue.sendTo(keyOf(event), { type: 'retire' })),
    // One that has to wait for its dependents to go must not be restarted meanwhile.
    retireDependencies: inSteps(({ context, enqueue }) => {
      const followed = new Set(Object.values(context.wards).flatMap(({ follows }) => follows));
      for (const key of followed) if (key in context.wards) enqueue.sendTo(key, { type: 'retire' });
    }),

    swapRoles: inSteps(({ context, enqueue }) => {
      const next = change(context, commit);
      const joined = keysThatBecame('active', context.wards, next.wards);
      const replaced = keysThatBecame('replaced', context.wards, next.wards);
      enqueue(changeRoles((it) => Object.assign(it, next)));
      for (const key of joined) enqueue.sendTo(key, { type: 'activate' });
      // Dependents first, so that their drain limits also run out first.
      for (const key of replaced.toReversed()) {
        if (context.wards[key]?.progress === 'outdated') enqueue.sendTo(key, { type: 'retire' });
        enqueue.raise({ type: 'drain.overdue', key }, { delay: 'drainWarning', id: `drain.overdue ${key}` });
        enqueue.raise({ type: 'drain.expired', key }, { delay: 'drain', id: `drain.expired ${key}` });
      }
      enqueue.sendTo('cutover', { type: 'commit', joined, replaced } satisfies Commit);
    }),
  },
  // A host provides its own, from its options.
  delays: { startBudget: 30_000, grace: 2_000, turn: 250, drainWarning: 60_000, drain: 3_600_000 },
}).createMachine({
  id: 'reload',
  context: ({ input }) => ({
    ...input,
    reloadQueued: false,
    job: null,
    plan: null,
    criticalFailed: false,
    wards: {},
  }),
  initial: 'idle',

  // Sidecars start and drain beside whatever job runs, so a slow one never holds up the next reload.
  always: [
    { guard: 'someLostADependency', actions: 'discardNext' },
    { guard: 'someMayStop', actions: 'stopNext' },
    { guard: 'someMayStart', actions: 'startNext' },
  ],
  on: {
    reload: { actions: 'queueReload' },
    'offer.changed': { actions: 'queueCutover' },
    stop: '.stopping',
    'sidecar.up': { actions: { type: 'noteProgress', params: { progress: 'up' } } },
    // A replaced one is restarted for those who hold it, but its old code cannot be had once its files have changed.
    'sidecar.outdated': [
      { guard: 'isReplaced', actions: [noteOutdated, 'retire'] },
      { actions: noteOutdated },
    ],
    'sidecar.leaving': { actions: 'noteLeaving' },
    'xstate.done.actor.*': {
      actions: ['noteLeaving', 'forgetSidecar', { type: 'forgetSidecarHandle', params: withKey }],
    },
    'sidecar.released': { guard: 'isReplaced', actions: 'release' },
    'grace.spent': { guard: 'isAwaited', actions: 'spendGrace' },
    'grace.expired': { guard: 'isStarting', actions: { type: 'noteProgress', params: { progress: 'slow' } } },
    'drain.overdue': { guard: 'isReplaced', actions: { type: 'warnOfSlowDrain', params: withKey } },
    'drain.expired': { guard: 'isReplaced', actions: 'release' },
  },

  states: {
    idle: {
      entry: ['endJob', announce('idle')],
      always: [
        { guard: 'someNeedsRecovery', target: 'planning', actions: begin('recovery') },
        { guard: 'someMayJoin', target: 'committing', actions: begin('join') },
        { guard: 'reloadIsQueued', target: 'planning', actions: begin('reload') },
      ],
    },

    planning: {
      entry: announce('planning'),
      invoke: { id: 'plan', src: 'plan', input: ({ context }) => ({ job: context.job }) },
      after: { startBudget: 'rollingBack' },
      on: { 'plan.made': { target: 'staging', actions: 'loadPlan' }, 'plan.refused': 'rollingBack' },
    },

    staging: {
      entry: announce('staging'),
      initial: 'starting',
      states: {
        starting: {
          always: [
            { guard: 'criticalFailed', target: '#reload.rollingBack' },
            { guard: 'allAreStaged', target: 'started' },
          ],
          after: { startBudget: { target: 'started', actions: 'dismissOverdue' } },
        },
        started: {
          always: [
            { guard: 'criticalFailed', target: '#reload.rollingBack' },
            { guard: 'mustMakeRoom', target: 'quiescing' },
            { target: '#reload.committing' },
          ],
        },
        // Stop-first: the old process ends its calls and goes, and only then do the rest start.
        quiescing: {
          invoke: {
            id: 'quiesce',
            src: 'quiesce',
            input: ({ context }) => ({
              keys: context.plan?.vacate ?? [],
              staged: keysWhere(context.wards, (ward) => ward.role === 'staged' && ward.progress === 'up'),
            }),
          },
          always: { guard: 'criticalFailed', target: '#reload.rollingBack' },
          after: { startBudget: { target: '#reload.rollingBack', actions: 'dismissHeldBack' } },
          on: { 'calls.ended': 'vacating' },
        },
        vacating: {
          entry: 'dismissPredecessors',
          always: { guard: 'roomIsMade', target: 'starting', actions: 'admitHeldBack' },
        },
      },
    },

    committing: {
      entry: [announce('committing'), 'swapRoles'],
      invoke: { id: 'cutover', src: 'cutover' },
      on: { 'cutover.done': 'idle' },
    },

    rollingBack: {
      entry: [announce('rollingBack'), 'dismissStaged'],
      always: { guard: 'discardedAreGone', target: 'idle', actions: 'reportRollback' },
    },

    stopping: {
      entry: [announce('stopping'), 'dismissAll', 'retireDependencies'],
      on: { stop: {}, reload: {} },
      always: { guard: 'allAreGone', target: 'stopped' },
    },

    stopped: { type: 'final', entry: announce('stopped') },
  },
});
