import { fromCallback } from 'xstate';
import type { RestartOptions } from '../../ports/descriptor.js';
import { childSidecarMachine } from '../../machines/reload.js';
import { launch, type LaunchDeps } from './launch.js';
import { followOffers } from './offer.js';
import type { Sidecar } from './sidecar.js';
import { EMPTY, map, merge, type Observable, finalize, from, repeat, switchMap } from 'rxjs';
import type { HealthFacet } from '../../ports/peer.js';
import type { PillionError } from '../../base/errors.js';
import { Call } from '../../ports/work.js';
import { after } from '../../base/timer.js';

const STDIN_WAIT_MS = 750;
const SIGTERM_WAIT_MS = 1_000;

/** The sidecar machine, with real I/O in its slots. */
export function createSidecarLogic(deps: LaunchDeps) {
  const { timeouts, clock } = deps;
  const of = ({ key }: { key: string }) => deps.roster.sidecar(key);
  const askedAt = new WeakMap<Sidecar, number>();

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
          sendBack({ type });
        });
        subscription.add(
          followOffers(sidecar, deps).subscribe(
            () => sidecar.role$.value === 'active' && deps.offerChanged(),
          ),
        );
        return () => subscription.unsubscribe();
      }),
      askToStop: fromCallback(({ input, sendBack }) => {
        const sidecar = of(input);
        askedAt.set(sidecar, clock.now());
        void deps.calls
          .drain(sidecar)
          .then(() => sidecar.instance?.stop('ask'))
          .then(() => sendBack({ type: 'shutdown.answered' }));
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
      startBudget: timeouts.startMs,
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

interface Finding {
  readonly type: 'process.lost' | 'calls.stalled' | 'probe.passed' | 'probe.failed';
  readonly error?: PillionError;
}

/** What is found out about a running sidecar. What follows from it is for its machine to say. */
function monitor(sidecar: Sidecar, { health, clock }: LaunchDeps): Observable<Finding> {
  const { instance, greeting } = sidecar;
  if (!instance) return EMPTY;
  const facet = health.intervalMs > 0 ? instance.peer.health : undefined;
  const due$ = after(greeting?.probeIntervalMs ?? health.intervalMs, clock);
  const probe$ = facet && due$.pipe(switchMap(() => probe(sidecar, facet, health.timeoutMs)));
  return merge(
    instance.lost$.pipe(map((error): Finding => ({ type: 'process.lost', error }))),
    sidecar.stalls.stalled$.pipe(map((error): Finding => ({ type: 'calls.stalled', error }))),
    probe$?.pipe(repeat()) ?? EMPTY,
  );
}

function probe(sidecar: Sidecar, facet: HealthFacet, timeoutMs: number): Observable<Finding> {
  const work = sidecar.beginUnattended(new Call(), { what: 'a health probe', timeoutMs });
  const finding = facet.probe(work).then(
    (): Finding => ({ type: 'probe.passed' }),
    (error: PillionError): Finding => ({ type: 'probe.failed', error }),
  );
  return from(finding).pipe(finalize(() => work.finish()));
}
