import { assign, enqueueActions, raise, setup } from 'xstate';
import { slot } from './building-blocks.js';

export type SidecarState = 'loaded' | 'initializing' | 'ready' | 'degraded' | 'draining' | 'stopped';

/** A state as calls see it: the ways to be degraded differ, and so do sleep and waiting for a successor. */
export type SidecarPhase =
  | Exclude<SidecarState, 'degraded'>
  | 'unhealthy'
  | 'stalled'
  | 'restarting'
  | 'outdated'
  | 'fallingAsleep'
  | 'asleep'
  | 'waking'
  | 'resting';

export type StopReason =
  // The sidecar's own.
  | 'nothing-to-run'
  | 'start-failed'
  | 'start-timeout'
  | 'not-restartable'
  | 'budget-spent'
  | 'changed-in-sleep'
  // The reload machine's.
  | 'released'
  | 'drain-expired'
  | 'stop-first'
  | 'stop-first-busy'
  | 'rolled-back'
  | 'dependency-failed'
  | 'recovery-failed'
  | 'host-stopped';

export interface SidecarInput {
  /** The extension's id and a number that is never used again, as in `guard@3`. */
  readonly key: string;
  readonly runnable: boolean;
  readonly restartsOnFailure: boolean;
  readonly maxRestarts: number;
  /** Restarts within the window. One that takes over after a crash inherits them. */
  readonly recentRestarts: number;
  /** What it offers is known from an earlier run, so it needs no process until it is called. */
  readonly startsAsleep?: true;
}

export interface SidecarContext extends SidecarInput {
  /** It is restarted from its cutover until it is retired: while it is active, and then while it is held. */
  readonly active: boolean;
  readonly failedProbes: number;
  /** Launches in a row that the machine had no resources for. Absent while there are none. */
  readonly postponements?: number;
  readonly stopReason: StopReason | null;
}

export type SidecarEvent =
  | { readonly type: 'start' }
  | { readonly type: 'activate' }
  | { readonly type: 'retire' }
  | { readonly type: 'stop'; readonly reason: StopReason }
  | { readonly type: 'launch.succeeded' }
  | { readonly type: 'launch.failed' }
  | { readonly type: 'launch.outdated' }
  | { readonly type: 'launch.postponed' }
  | { readonly type: 'launch.due' }
  | { readonly type: 'probe.passed' }
  // `isBusy`: calls are in flight, within their deadlines.
  | { readonly type: 'probe.failed'; readonly isBusy?: boolean }
  | { readonly type: 'calls.stalled'; readonly isBusy?: boolean }
  | { readonly type: 'calls.progressed' }
  | { readonly type: 'calls.ended' }
  | { readonly type: 'process.lost' }
  | { readonly type: 'process.gone' }
  | { readonly type: 'backlog.advanced' }
  | { readonly type: 'shutdown.answered' }
  | { readonly type: 'idle' }
  | { readonly type: 'wake' }
  | { readonly type: 'restart.forgotten' };

/** What a sidecar tells the reload machine. */
export interface SidecarNews {
  readonly type: 'sidecar.up' | 'sidecar.outdated' | 'sidecar.leaving';
  readonly key: string;
}

const PROBES_UNTIL_UNHEALTHY = 2;
const PROBES_UNTIL_RESTART = 4;
/** For a first start, whose caller waits. A restart is postponed for as long as it takes. */
const MOST_POSTPONEMENTS = 5;
const POSTPONEMENT_MS = { base: 50, longest: 5_000 };

const keyOnly = ({ context }: { context: SidecarContext }) => ({ key: context.key });

const announce = (phase: SidecarPhase) => ({ type: 'announce', params: { phase } }) as const;
const tell = (type: SidecarNews['type']) => ({ type: 'tellParent', params: { type } }) as const;
const because = (reason: StopReason) => ({ type: 'noteReason', params: { reason } }) as const;
const signal = (name: 'SIGTERM' | 'SIGKILL') => ({ type: 'signalGroup', params: { name } }) as const;

const restart = { target: '#sidecar.degraded.restarting', reenter: true } as const;

/** No second process is started beside one that has outlived SIGKILL. */
const unkillable = { target: '#sidecar.stopped', actions: because('not-restartable') } as const;

/** The steps between asking and killing, for a stop and for sleep alike. */
const closeThenTerminate = {
  closingStdin: { entry: 'closeStdin', after: { stdinWait: 'terminating' } },
  terminating: { entry: signal('SIGTERM'), after: { sigtermWait: 'killing' } },
} as const;

const killThenBackOff = {
  entry: signal('SIGKILL'),
  invoke: { id: 'reap', src: 'reap', input: keyOnly },
  after: { sigkillWait: unkillable },
  on: { 'process.gone': 'backoff' },
} as const;

/** Where a failure leads: to a restart while policy and budget allow one. */
const restartOrKill = [
  { guard: 'mayRestart', ...restart },
  { guard: 'isRestartable', target: '#sidecar.draining.killing', actions: because('budget-spent') },
  { target: '#sidecar.draining.killing', actions: because('not-restartable') },
] as const;

/** Where a hang leads. No process is killed under a call that still has time. */
const giveUp = [{ guard: 'isBusy', target: '#sidecar.degraded.stalled' }, ...restartOrKill] as const;

/** Where a failed restart leads. The policy has allowed one, so only the budget can end them. */
const restartAgainOr = (end: '#sidecar.stopped' | '#sidecar.draining.killing') =>
  [
    { guard: 'mayRestart', ...restart },
    { target: end, actions: because('budget-spent') },
  ] as const;

/** Where a failed wake leads. It costs a restart, so that calls do not start a broken extension without end. */
const sleepOnOr = (reason: StopReason) =>
  [
    { guard: 'mayWakeAgain', target: '#sidecar.sleeping.failed' },
    { target: '#sidecar.draining.killing', actions: because(reason) },
  ] as const;

/** The life of one version of one extension, through any number of processes. */
export const sidecarMachine = setup({
  types: { input: {} as SidecarInput, context: {} as SidecarContext, events: {} as SidecarEvent },
  actors: {
    /** Spawns and shakes hands. It reports a failure only when the process is gone. */
    launch: slot<{ key: string; restart: boolean }>(),
    /** Reports probes, stalled calls and the loss of the process. */
    monitor: slot<{ key: string }>(),
    /** Reports progress on any call in flight, and the end of the last. */
    awaitCalls: slot<{ key: string }>(),
    /** Reports when one that runs on demand has had nothing under way for its `idleMs`. */
    awaitIdle: slot<{ key: string }>(),
    /** Reports when a call, an event or a dependent wants it, and it has its turn to start. */
    awaitDemand: slot<{ key: string }>(),
    /** Delivers queued observations, then asks the process to shut down. */
    askToStop: slot<{ key: string }>(),
    /** Reports when no process of the group is left. */
    reap: slot<{ key: string }>(),
  },
  guards: {
    hasNothingToRun: ({ context }) => !context.runnable,
    startsAsleep: ({ context }) => !!context.startsAsleep,
    isRestartable: ({ context }) => context.active && context.restartsOnFailure,
    mayRestart: ({ context }) =>
      context.active && context.restartsOnFailure && context.recentRestarts < context.maxRestarts,
    mayWakeAgain: ({ context }) => context.active && context.restartsOnFailure && context.maxRestarts > 0,
    isOverBudget: ({ context }) => context.recentRestarts > context.maxRestarts,
    isBusy: ({ event }) => 'isBusy' in event && !!event.isBusy,
    mayPostpone: ({ context }) => (context.postponements ?? 0) < MOST_POSTPONEMENTS,
    probesKeepFailing: ({ context }) => context.failedProbes + 1 >= PROBES_UNTIL_UNHEALTHY,
    mayStillRecover: ({ context }) => context.failedProbes + 1 < PROBES_UNTIL_RESTART,
  },
  actions: {
    announce: (_, _params: { phase: SidecarPhase }) => {},
    tellParent: (_, _params: { type: SidecarNews['type'] }) => {},
    closeStdin: () => {},
    signalGroup: (_, _params: { name: 'SIGTERM' | 'SIGKILL' }) => {},

    setActive: assign({ active: ({ event }) => event.type === 'activate' }),
    noteReason: assign((_, { reason }: { reason: StopReason }) => ({ stopReason: reason })),
    noteGivenReason: assign({ stopReason: ({ event }) => (event.type === 'stop' ? event.reason : null) }),
    countProbe: assign({ failedProbes: ({ context }) => context.failedProbes + 1 }),
    resetProbes: assign({ failedProbes: 0 }),
    countPostponement: assign({ postponements: ({ context }) => (context.postponements ?? 0) + 1 }),
    resetPostponements: assign({ postponements: undefined }),
    launchLater: raise({ type: 'launch.due' }, { delay: 'postponement' }),
    spendRestart: assign({ recentRestarts: ({ context }) => context.recentRestarts + 1 }),
    refundRestart: assign({ recentRestarts: ({ context }) => Math.max(0, context.recentRestarts - 1) }),
    forgetRestartLater: raise({ type: 'restart.forgotten' }, { delay: 'restartWindow' }),
    forgetInheritedRestartsLater: enqueueActions<
      SidecarContext,
      SidecarEvent,
      undefined,
      SidecarEvent,
      never,
      never,
      never,
      'restartWindow'
    >(({ context, enqueue }) => {
      for (let left = context.recentRestarts; left > 0; left--) {
        enqueue.raise({ type: 'restart.forgotten' }, { delay: 'restartWindow' });
      }
    }),
  },
  // A host provides its own, from its options.
  delays: {
    startBudget: 30_000,
    backoff: 0,
    postponement: ({ context }) =>
      Math.min(POSTPONEMENT_MS.base * 2 ** (context.postponements ?? 0), POSTPONEMENT_MS.longest),
    restartWindow: 300_000,
    shutdownWait: 5_000,
    stdinWait: 750,
    sigtermWait: 1_000,
    sigkillWait: 5_000,
  },
}).createMachine({
  id: 'sidecar',
  context: ({ input }) => ({ ...input, active: false, failedProbes: 0, stopReason: null }),
  initial: 'loaded',
  entry: 'forgetInheritedRestartsLater',
  on: {
    activate: { actions: 'setActive' },
    retire: { actions: 'setActive' },
    'restart.forgotten': { actions: 'refundRestart' },
  },
  states: {
    loaded: {
      entry: announce('loaded'),
      always: { guard: 'startsAsleep', target: 'sleeping.asleep' },
      on: {
        start: [
          { guard: 'hasNothingToRun', target: 'stopped', actions: because('nothing-to-run') },
          { target: 'initializing' },
        ],
        stop: { target: 'stopped', actions: 'noteGivenReason' },
      },
    },

    initializing: {
      entry: announce('initializing'),
      invoke: { id: 'launch', src: 'launch', input: ({ context }) => ({ key: context.key, restart: false }) },
      after: { startBudget: { target: 'draining.killing', actions: because('start-timeout') } },
      on: {
        'launch.succeeded': 'ready',
        'launch.failed': { target: 'stopped', actions: because('start-failed') },
        'launch.postponed': [
          { guard: 'mayPostpone', actions: ['countPostponement', 'launchLater'] },
          { target: 'stopped', actions: because('start-failed') },
        ],
        'launch.due': { target: 'initializing', reenter: true },
        // Before the handshake there is nobody to ask.
        stop: { target: 'draining.terminating', actions: 'noteGivenReason' },
      },
    },

    ready: {
      entry: ['resetProbes', 'resetPostponements', announce('ready'), tell('sidecar.up')],
      invoke: [
        { id: 'monitor', src: 'monitor', input: keyOnly },
        { id: 'awaitIdle', src: 'awaitIdle', input: keyOnly },
      ],
      on: {
        idle: 'sleeping',
        'probe.passed': { actions: 'resetProbes' },
        'probe.failed': [
          { guard: 'probesKeepFailing', target: 'degraded.unhealthy', actions: 'countProbe' },
          { actions: 'countProbe' },
        ],
        'process.lost': restartOrKill,
        'calls.stalled': giveUp,
        stop: { target: 'draining', actions: 'noteGivenReason' },
      },
    },

    degraded: {
      initial: 'unhealthy',
      states: {
        unhealthy: {
          entry: announce('unhealthy'),
          invoke: { id: 'monitor', src: 'monitor', input: keyOnly },
          on: {
            'probe.passed': '#sidecar.ready',
            'probe.failed': [{ guard: 'mayStillRecover', actions: 'countProbe' }, ...giveUp],
            'process.lost': restartOrKill,
            'calls.stalled': giveUp,
            stop: { target: '#sidecar.draining', actions: 'noteGivenReason' },
          },
        },

        // It takes no new call, so that those in flight come to an end.
        stalled: {
          entry: announce('stalled'),
          invoke: [
            { id: 'monitor', src: 'monitor', input: keyOnly },
            { id: 'awaitCalls', src: 'awaitCalls', input: keyOnly },
          ],
          on: {
            'probe.passed': '#sidecar.ready',
            'calls.progressed': '#sidecar.ready',
            'calls.ended': restartOrKill,
            'process.lost': restartOrKill,
            stop: { target: '#sidecar.draining', actions: 'noteGivenReason' },
          },
        },

        restarting: {
          entry: ['spendRestart', 'forgetRestartLater', announce('restarting')],
          initial: 'killing',
          on: {
            retire: { target: '#sidecar.draining.killing', actions: because('not-restartable') },
            stop: { target: '#sidecar.draining.killing', actions: 'noteGivenReason' },
          },
          states: {
            killing: killThenBackOff,
            backoff: { after: { backoff: 'launching' } },
            // The fault is the machine's, so this costs no restart.
            postponed: { entry: 'countPostponement', after: { postponement: 'launching' } },
            launching: {
              invoke: {
                id: 'launch',
                src: 'launch',
                input: ({ context }) => ({ key: context.key, restart: true }),
              },
              after: { startBudget: restartAgainOr('#sidecar.draining.killing') },
              on: {
                'launch.succeeded': '#sidecar.ready',
                'launch.failed': restartAgainOr('#sidecar.stopped'),
                'launch.postponed': 'postponed',
                'launch.outdated': 'outdated',
              },
            },
            // New code must not run under the old generation's number, so the parent stages a successor.
            outdated: { entry: [announce('outdated'), tell('sidecar.outdated')] },
          },
        },
      },
    },

    // It keeps its place in its generations, and whoever wants it waits.
    sleeping: {
      initial: 'fallingAsleep',
      states: {
        fallingAsleep: {
          entry: announce('fallingAsleep'),
          invoke: { id: 'reap', src: 'reap', input: keyOnly },
          on: { 'process.gone': 'asleep', stop: { target: '#sidecar.draining', actions: 'noteGivenReason' } },
          initial: 'asking',
          states: {
            asking: {
              invoke: { id: 'askToStop', src: 'askToStop', input: keyOnly },
              after: { shutdownWait: 'closingStdin' },
              on: { 'shutdown.answered': 'closingStdin' },
            },
            ...closeThenTerminate,
            killing: { entry: signal('SIGKILL'), after: { sigkillWait: unkillable } },
          },
        },

        asleep: {
          entry: announce('asleep'),
          invoke: { id: 'awaitDemand', src: 'awaitDemand', input: keyOnly },
          on: {
            // It had to wait for what it follows, though it starts nothing.
            start: { actions: tell('sidecar.up') },
            wake: 'waking',
            stop: { target: '#sidecar.stopped', actions: 'noteGivenReason' },
          },
        },

        waking: {
          entry: announce('waking'),
          invoke: {
            id: 'launch',
            src: 'launch',
            input: ({ context }) => ({ key: context.key, restart: true }),
          },
          after: { startBudget: sleepOnOr('start-timeout') },
          on: {
            'launch.succeeded': '#sidecar.ready',
            'launch.failed': sleepOnOr('start-failed'),
            'launch.postponed': [
              { guard: 'mayPostpone', actions: ['countPostponement', 'launchLater'] },
              { target: 'failed' },
            ],
            'launch.due': { target: 'waking', reenter: true },
            'launch.outdated': 'outdated',
            stop: { target: '#sidecar.draining.terminating', actions: 'noteGivenReason' },
          },
        },

        // Those who waited get the error. Whoever wants it next wakes it again.
        failed: {
          entry: ['spendRestart', 'forgetRestartLater', 'resetPostponements'],
          initial: 'killing',
          on: { stop: { target: '#sidecar.draining.killing', actions: 'noteGivenReason' } },
          states: {
            killing: {
              ...killThenBackOff,
              on: { 'process.gone': [{ guard: 'isOverBudget', target: 'resting' }, { target: 'backoff' }] },
            },
            backoff: { entry: announce('asleep'), after: { backoff: '#sidecar.sleeping.asleep' } },
            // The cause may pass, as an outage does, so it is not given up. Nobody waits for it meanwhile.
            resting: {
              entry: announce('resting'),
              on: { 'restart.forgotten': { target: '#sidecar.sleeping.asleep', actions: 'refundRestart' } },
            },
          },
        },

        // Its files or its hooks have changed, so it comes in as a successor.
        outdated: {
          entry: [announce('outdated'), tell('sidecar.outdated')],
          on: {
            retire: { target: '#sidecar.stopped', actions: because('changed-in-sleep') },
            stop: { target: '#sidecar.stopped', actions: 'noteGivenReason' },
          },
        },
      },
    },

    draining: {
      entry: [announce('draining'), tell('sidecar.leaving')],
      invoke: { id: 'reap', src: 'reap', input: keyOnly },
      on: { 'process.gone': 'stopped' },
      initial: 'asking',
      states: {
        asking: {
          invoke: { id: 'askToStop', src: 'askToStop', input: keyOnly },
          after: { shutdownWait: 'closingStdin' },
          on: {
            'backlog.advanced': { target: 'asking', reenter: true },
            'shutdown.answered': 'closingStdin',
          },
        },
        ...closeThenTerminate,
        killing: { entry: signal('SIGKILL'), after: { sigkillWait: '#sidecar.stopped' } },
      },
    },

    stopped: { type: 'final', entry: announce('stopped') },
  },
});
