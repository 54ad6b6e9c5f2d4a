import { EMPTY, filter, finalize, from, map, merge, repeat, switchMap, type Observable } from 'rxjs';
import type { PillionError } from '../../base/errors.js';
import { after } from '../../base/timer.js';
import { Call, Work } from '../../ports/work.js';
import type { Instance } from './instance.js';
import type { LaunchDeps } from './launch.js';
import { timeoutError } from './sidecar-errors.js';
import type { Sidecar } from './sidecar.js';

interface Finding {
  readonly type: 'process.lost' | 'calls.stalled' | 'probe.passed' | 'probe.failed';
  readonly error?: PillionError;
}

/** What is found out about a running sidecar. What follows from it is for its machine to say. */
export function monitor(sidecar: Sidecar, deps: LaunchDeps): Observable<Finding> {
  const { instance } = sidecar;
  if (!instance) return EMPTY;
  const isProbed = deps.health.intervalMs > 0 && instance.peer.health;
  return merge(
    instance.lost$.pipe(map((error): Finding => ({ type: 'process.lost', error }))),
    sidecar.stalls.stalled$.pipe(map((error): Finding => ({ type: 'calls.stalled', error }))),
    isProbed ? probes(sidecar, instance, deps) : EMPTY,
  );
}

function probes(sidecar: Sidecar, instance: Instance, { health, clock }: LaunchDeps): Observable<Finding> {
  const { stalls, greeting } = sidecar;
  const request = { what: 'a health probe', timeoutMs: health.timeoutMs };
  /** When the first of the probes began that have gone unanswered in a row. */
  let silentSince: number | undefined;

  function probe(): Observable<Finding | undefined> {
    const since = silentSince ?? stalls.now();
    const work = new Work(new Call(), request.timeoutMs, clock, () => timeoutError(sidecar, request));
    work.isProbe = true;
    silentSince = undefined;
    const finding = instance.front.health!.probe(work).then(
      (): Finding => ({ type: 'probe.passed' }),
      (error: PillionError): Finding | undefined =>
        work.failure ? judgeSilence(since, error) : { type: 'probe.failed', error },
    );
    return from(finding).pipe(finalize(() => work.finish()));
  }

  /** One that gets on with its calls is alive, and one that an earlier call may be blocking is not judged yet. */
  function judgeSilence(since: number, error: PillionError): Finding | undefined {
    if (stalls.hasProgressedSince(since)) return { type: 'probe.passed' };
    silentSince = since;
    return stalls.hasWorkFromBefore(since) ? undefined : { type: 'probe.failed', error };
  }

  return after(greeting?.probeIntervalMs ?? health.intervalMs, clock).pipe(
    switchMap(probe),
    repeat(),
    filter((finding) => finding !== undefined),
  );
}
