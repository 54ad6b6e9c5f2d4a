import { fromCallback } from 'xstate';
import type { RestartOptions } from '../../ports/descriptor.js';
import { childSidecarMachine } from '../../machines/reload.js';
import { launch, type LaunchDeps } from './launch.js';
import { monitor } from './monitor.js';
import { followOffers } from './offer.js';
import type { Sidecar } from './sidecar.js';
import { idleness, wakeTurns } from './sleep.js';

const STDIN_WAIT_MS = 750;
const SIGTERM_WAIT_MS = 1_000;

/** The sidecar machine, with real I/O in its slots. */
export function createSidecarLogic(deps: LaunchDeps) {
  const { timeouts, clock } = deps;
  const of = ({ key }: { key: string }) => deps.roster.sidecar(key);
  const askedAt = new WeakMap<Sidecar, number>();
  /** A process is asked once, however often its wait is renewed. */
  const answers = new WeakMap<object, Promise<unknown>>();
  const turnToWake = wakeTurns(deps);
  /** A process may change its filter of events, or its models, and tell nobody. */
  const keepOffer = (sidecar: Sidecar) => sidecar.onDemand && void deps.roster.keptOffers?.keep(sidecar);

  function ask(sidecar: Sidecar): Promise<unknown> {
    const { instance, phase } = sidecar;
    if (!instance || phase !== 'fallingAsleep')
      return deps.calls.drain(sidecar).then(() => instance?.stop('ask'));
    // It has nothing to drain, and what comes from now on waits for its next process.
    instance.isDismissed = true;
    keepOffer(sidecar);
    return instance.stop('ask');
  }

  function stdinWaitOf(sidecar: Sidecar): number {
    const least = Math.min(STDIN_WAIT_MS, timeouts.shutdownMs);
    if (sidecar.greeting?.shutdownMs === undefined) return least;
    return Math.max(least, (askedAt.get(sidecar) ?? 0) + sidecar.shutdownMs - clock.now());
  }

  return childSidecarMachine.provide({
    actors: {
      launch: fromCallback(({ input, sendBack }) => {
        const controller = new AbortController();
        let ended = false;
        void launch(of(input), input.restart, controller.signal, deps).then((outcome) => {
          ended = true;
          sendBack({ type: `launch.${outcome}` });
        });
        return () => {
          if (!ended) controller.abort();
        };
      }),
      monitor: fromCallback(({ input, sendBack }) => {
        const sidecar = of(input);
        let lastProbeError = sidecar.error;
        const subscription = monitor(sidecar, deps).subscribe(({ type, error }) => {
          // One failed probe leaves it ready, and a ready sidecar shows no error.
          const isFirstFailure = type === 'probe.failed' && !lastProbeError;
          lastProbeError = error;
          if (!isFirstFailure) sidecar.error = error;
          sendBack({ type, isBusy: sidecar.stalls.isBusy });
        });
        subscription.add(
          followOffers(sidecar, deps).subscribe(() => {
            keepOffer(sidecar);
            if (sidecar.role$.value === 'active') deps.offerChanged();
          }),
        );
        return () => subscription.unsubscribe();
      }),
      awaitCalls: fromCallback(({ input, sendBack }) => {
        const { progress$, idle$, isBusy } = of(input).stalls;
        const subscription = progress$.subscribe(() => sendBack({ type: 'calls.progressed' }));
        subscription.add(idle$.subscribe(() => sendBack({ type: 'calls.ended' })));
        if (!isBusy) sendBack({ type: 'calls.ended' });
        return () => subscription.unsubscribe();
      }),
      awaitIdle: fromCallback(({ input, sendBack }) => {
        const subscription = idleness(of(input), deps).subscribe(() => sendBack({ type: 'idle' }));
        return () => subscription.unsubscribe();
      }),
      awaitDemand: fromCallback(({ input, sendBack }) => {
        const subscription = turnToWake(of(input)).subscribe(() => sendBack({ type: 'wake' }));
        return () => subscription.unsubscribe();
      }),
      askToStop: fromCallback(({ input, sendBack }) => {
        const sidecar = of(input);
        askedAt.set(sidecar, clock.now());
        const asked = sidecar.instance ?? sidecar;
        const answer = answers.get(asked) ?? ask(sidecar);
        answers.set(asked, answer);
        void answer.then(() => sendBack({ type: 'shutdown.answered' }));
        // In a reload it has had its time for a backlog before it was told to stop.
        if (sidecar.stopReason !== 'host-stopped') return undefined;
        const advances = deps.calls
          .backlogAdvances(sidecar)
          .subscribe(() => sendBack({ type: 'backlog.advanced' }));
        return () => advances.unsubscribe();
      }),
      reap: fromCallback(({ input, sendBack }) => {
        void Promise.resolve(of(input).instance?.gone).then(() => sendBack({ type: 'process.gone' }));
      }),
    },
    actions: {
      announce: ({ context }, { phase }) => {
        of(context).enter(phase, context);
        deps.calls.lifecycles.settle();
      },
      closeStdin: ({ context }) => void of(context).instance?.stop('close'),
      signalGroup: ({ context }, { name }) =>
        void of(context).instance?.stop(name === 'SIGKILL' ? 'kill' : 'terminate'),
    },
    delays: {
      startBudget: ({ context }) => of(context).startMs,
      backoff: ({ context }) => backoffMs(context.recentRestarts, of(context).spec.restart),
      restartWindow: ({ context }) => of(context).spec.restart.windowMs,
      shutdownWait: ({ context }) => of(context).shutdownMs,
      stdinWait: ({ context }) => stdinWaitOf(of(context)),
      sigtermWait: Math.min(SIGTERM_WAIT_MS, timeouts.shutdownMs),
    },
  });
}

/** @param restart Counted from 1 within the window. */
export function backoffMs(restart: number, options: RestartOptions, random = Math.random): number {
  if (restart <= 1) return 0;
  const full = Math.min(options.backoffMs * 2 ** Math.min(restart - 2, 30), options.maxBackoffMs);
  return Math.round(full * (1 - options.jitter * random()));
}
