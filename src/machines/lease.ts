import { assign, sendTo, setup } from 'xstate';
import { slot } from './building-blocks.js';

export type LeaseState = 'free' | 'trying' | 'waiting' | 'held' | 'lost' | 'releasing' | 'refused';

export interface LeaseContext {
  /** Changes that wait for the lease, or are being made under it. */
  readonly writes: number;
  /** Runs that have written, and keep the lease until they end. */
  readonly runs: number;
  /** The process that had the lease when the wait began. */
  readonly holderPid: number | null;
}

export type LeaseEvent =
  | { readonly type: 'write.began' }
  | { readonly type: 'write.ended' }
  | { readonly type: 'run.joined' }
  | { readonly type: 'run.ended' }
  | { readonly type: 'lock.busy'; readonly holderPid: number | null }
  | { readonly type: 'lock.taken' }
  | { readonly type: 'lock.failed' }
  | { readonly type: 'lock.lost' }
  | { readonly type: 'lock.released' };

const count = (field: 'writes' | 'runs', by: 1 | -1) => ({ type: 'count', params: { field, by } }) as const;
const announce = (state: LeaseState) => ({ type: 'announce', params: { state } }) as const;
const releaseWhenUnused = { guard: 'isUnused', target: 'releasing' } as const;

/** One host's claim to be the only writer of its workspace. */
export const leaseMachine = setup({
  types: { context: {} as LeaseContext, events: {} as LeaseEvent },
  actors: {
    /** Takes the lock and watches it. Told to release, it gives up the wait or the lock. */
    lock: slot<unknown>(),
  },
  guards: {
    isWanted: ({ context }) => context.writes > 0,
    isUnused: ({ context }) => context.writes === 0 && context.runs === 0,
  },
  actions: {
    count: assign(({ context }, { field, by }: { field: 'writes' | 'runs'; by: number }) => ({
      [field]: context[field] + by,
    })),
    noteHolder: assign({ holderPid: ({ event }) => (event.type === 'lock.busy' ? event.holderPid : null) }),
    release: sendTo('lock', { type: 'release' }),
    announce: (_, __: { state: LeaseState }) => {},
  },
}).createMachine({
  id: 'lease',
  context: { writes: 0, runs: 0, holderPid: null },
  initial: 'free',
  on: {
    'write.began': { actions: count('writes', 1) },
    'write.ended': { actions: count('writes', -1) },
    'run.joined': { actions: count('runs', 1) },
    'run.ended': { actions: count('runs', -1) },
  },
  states: {
    free: { entry: announce('free'), always: { guard: 'isWanted', target: 'engaged' } },
    engaged: {
      invoke: { id: 'lock', src: 'lock', onError: 'refused' },
      initial: 'trying',
      states: {
        trying: {
          entry: announce('trying'),
          on: { 'lock.taken': 'held', 'lock.busy': 'waiting', 'lock.failed': '#lease.refused' },
          always: releaseWhenUnused,
        },
        // It is entered once for a wait, however many writes join it. That is the one notice.
        waiting: {
          entry: ['noteHolder', announce('waiting')],
          exit: 'noteHolder',
          on: { 'lock.taken': 'held', 'lock.failed': '#lease.refused' },
          always: releaseWhenUnused,
        },
        held: { entry: announce('held'), on: { 'lock.lost': 'lost' }, always: releaseWhenUnused },
        // What its runs have read may be out of date, so nothing is written until they have ended.
        lost: { entry: announce('lost'), always: releaseWhenUnused },
        releasing: { entry: [announce('releasing'), 'release'], on: { 'lock.released': '#lease.free' } },
      },
    },
    refused: { entry: announce('refused'), always: { guard: 'isUnused', target: 'free' } },
  },
});
