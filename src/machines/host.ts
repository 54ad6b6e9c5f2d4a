import { setup } from 'xstate';
import { slot } from './building-blocks.js';

export type HostMachineEvent =
  | { readonly type: 'start' }
  | { readonly type: 'stop' }
  | { readonly type: 'load.succeeded' }
  | { readonly type: 'load.failed' }
  | { readonly type: 'cleanup.done' }
  | { readonly type: 'backlog.advanced' }
  | { readonly type: 'observations.delivered' }
  | { readonly type: 'contributions.settled' }
  | { readonly type: 'sidecars.stopped' }
  | { readonly type: 'features.closed' };

/** The life of a host. A start that fails may be tried again; a stop is final. */
export const hostMachine = setup({
  types: { events: {} as HostMachineEvent },
  actors: {
    /** Checks the host's own tools, and asks the reload machine for the first generation. */
    load: slot(),
    /** Lets go of what a failed start has opened. */
    cleanUp: slot(),
    /** Delivers the observations that would be lost once calls are refused. */
    flush: slot(),
    /** Reports when no contribution is left to start or stop. */
    settleContributions: slot(),
    /** Stops the reload machine, and with it every sidecar. */
    stopSidecars: slot(),
    closeFeatures: slot(),
  },
  actions: { refuseCalls: () => {} },
  // A host provides its own, from its options.
  delays: { grace: 2_000, shutdownWait: 5_000 },
}).createMachine({
  id: 'host',
  initial: 'idle',
  states: {
    idle: { on: { start: 'starting', stop: 'stopping' } },

    starting: {
      initial: 'loading',
      on: { stop: 'stopping' },
      states: {
        loading: {
          invoke: { id: 'load', src: 'load' },
          on: { 'load.succeeded': 'startingContributions', 'load.failed': 'cleaningUp' },
        },
        // Calls are served already. The wait is there so that the application usually finds them running.
        startingContributions: {
          invoke: { id: 'settleContributions', src: 'settleContributions' },
          after: { grace: '#host.running' },
          on: { 'contributions.settled': '#host.running' },
        },
        cleaningUp: { invoke: { id: 'cleanUp', src: 'cleanUp' }, on: { 'cleanup.done': '#host.idle' } },
      },
    },

    running: { on: { stop: 'stopping' } },

    stopping: {
      initial: 'flushing',
      states: {
        flushing: {
          invoke: { id: 'flush', src: 'flush' },
          after: { shutdownWait: 'stoppingContributions' },
          on: {
            'backlog.advanced': { target: 'flushing', reenter: true },
            'observations.delivered': 'stoppingContributions',
          },
        },
        stoppingContributions: {
          entry: 'refuseCalls',
          invoke: { id: 'settleContributions', src: 'settleContributions' },
          after: { shutdownWait: 'stoppingSidecars' },
          on: { 'contributions.settled': 'stoppingSidecars' },
        },
        // Each sidecar's own machine bounds its stop.
        stoppingSidecars: {
          invoke: { id: 'stopSidecars', src: 'stopSidecars' },
          on: { 'sidecars.stopped': 'closing' },
        },
        closing: {
          invoke: { id: 'closeFeatures', src: 'closeFeatures' },
          on: { 'features.closed': '#host.stopped' },
        },
      },
    },

    stopped: { type: 'final' },
  },
});
