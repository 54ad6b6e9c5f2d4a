import { EMPTY, map, merge, Observable } from 'rxjs';
import type { HealthOptions } from '../../ports/settings.js';
import type { FullClock } from '../../base/clock.js';
import type { HealthFacet } from '../../ports/peer.js';
import type { PillionError } from '../../base/errors.js';
import { Call, type Work } from '../../ports/work.js';
import type { Sidecar } from './sidecar.js';

export interface HealthFinding {
  readonly type: 'process.lost' | 'calls.stalled' | 'probe.passed' | 'probe.failed';
  readonly error?: PillionError;
}

/** What is found out about a running sidecar. What follows from it is for its machine to say. */
export function monitor(
  sidecar: Sidecar,
  health: HealthOptions,
  clock: FullClock,
): Observable<HealthFinding> {
  const { instance, greeting } = sidecar;
  if (!instance) return EMPTY;
  return merge(
    instance.lost$.pipe(map((error): HealthFinding => ({ type: 'process.lost', error }))),
    sidecar.stalls.stalled$.pipe(map((error): HealthFinding => ({ type: 'calls.stalled', error }))),
    instance.peer.health && health.intervalMs > 0
      ? probes(
          sidecar,
          instance.peer.health,
          { ...health, intervalMs: greeting?.probeIntervalMs ?? health.intervalMs },
          clock,
        )
      : EMPTY,
  );
}

function probes(
  sidecar: Sidecar,
  facet: HealthFacet,
  { intervalMs, timeoutMs }: HealthOptions,
  clock: FullClock,
) {
  return new Observable<HealthFinding>((subscriber) => {
    let timer = clock.setTimeout(() => void probe(), intervalMs);
    let work: Work | undefined;

    async function probe(): Promise<void> {
      work = sidecar.beginUnattended(new Call(), { what: 'a health probe', timeoutMs });
      const finding = await facet.probe(work).then(
        (): HealthFinding => ({ type: 'probe.passed' }),
        (error: PillionError): HealthFinding => ({ type: 'probe.failed', error }),
      );
      work.finish();
      subscriber.next(finding);
      if (!subscriber.closed) timer = clock.setTimeout(() => void probe(), intervalMs);
    }

    return () => {
      clock.clearTimeout(timer);
      work?.finish();
    };
  });
}
