import { setup } from 'xstate';
import { slot } from './building-blocks.js';

export type ContributionEvent =
  | { readonly type: 'stop' }
  | { readonly type: 'start.succeeded' }
  | { readonly type: 'start.cancelled' }
  | { readonly type: 'start.failed' }
  | { readonly type: 'start.timedOut' }
  | { readonly type: 'stop.ended' };

const invokeStop = { id: 'stop', src: 'stop' } as const;

/** The life of a contribution that starts and stops, such as a service or a channel, in one process. */
export const contributionMachine = setup({
  types: { events: {} as ContributionEvent },
  // Each runs that operation in the extension, under its deadline.
  actors: { start: slot(), stop: slot() },
  actions: { cancelStart: () => {} },
}).createMachine({
  id: 'contribution',
  initial: 'starting',
  states: {
    starting: {
      invoke: { id: 'start', src: 'start' },
      initial: 'waiting',
      on: {
        'start.succeeded': 'running',
        // A start that was given up may have begun something, so the contribution is stopped all the same.
        'start.cancelled': 'running',
        'start.timedOut': 'cleaningUp',
        'start.failed': 'failed',
      },
      states: { waiting: { on: { stop: 'cancelling' } }, cancelling: { entry: 'cancelStart' } },
    },
    running: { on: { stop: 'stopping' } },
    stopping: { invoke: invokeStop, on: { 'stop.ended': 'stopped' } },
    cleaningUp: { invoke: invokeStop, on: { 'stop.ended': 'failed' } },
    // It stays for as long as its process, in which it is not started again.
    failed: { on: { stop: 'stopped' } },
    stopped: { type: 'final' },
  },
});
