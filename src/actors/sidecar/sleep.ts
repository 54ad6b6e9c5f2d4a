import {
  defer,
  EMPTY,
  filter,
  ignoreElements,
  merge,
  mergeAll,
  Observable,
  repeat,
  Subject,
  switchMap,
  take,
  takeUntil,
} from 'rxjs';
import { after } from '../../base/timer.js';
import type { Kinds } from '../../contract/kind.js';
import type { ExtensionDescriptor } from '../../ports/descriptor.js';
import { Call } from '../../ports/work.js';
import { passGates } from './gate.js';
import type { Recalled } from './kept-offers.js';
import type { LaunchDeps } from './launch.js';
import type { Sidecar, SidecarSpec } from './sidecar.js';

/** What keeps a sidecar awake may end without a word, so it is looked at again after this long. */
const LOOK_AGAIN_MS = 1_000;

/** One with no process of its own has nothing to gain by it. */
export function runsOnDemand({ activation, extension }: Pick<SidecarSpec, 'activation' | 'extension'>) {
  return activation === 'on-demand' && !!extension.runtime && !extension.inProcess;
}

/** Whether an extension that offers this needs a process even while nobody calls it. */
export function cannotSleep(
  extension: ExtensionDescriptor,
  { offer: { contributions, announced }, greeting, models }: Recalled,
  kinds: Kinds,
): boolean {
  const { subscriptions = extension.subscriptions } = announced;
  const waysIn = [contributions, subscriptions, extension.slots, models, greeting.actions ?? []];
  // Nothing could wake it, so whatever it has to offer later would never be seen.
  if (!greeting.wantsEvent && waysIn.every(({ length }) => length === 0))
    return !!extension.contributes?.some(({ ids }) => ids === 'any');
  // A background service or a channel.
  return contributions.some(({ kind, listed }) =>
    listed.operations.includes(kinds[kind]?.lifecycle?.start ?? ''),
  );
}

/** Speaks when the sidecar has had nothing to do for `idleMs`, and in that tick still has not; and again while that lasts. */
export function idleness(sidecar: Sidecar, deps: LaunchDeps): Observable<unknown> {
  if (!sidecar.onDemand) return EMPTY;
  const isIdle = () => !isNeeded(sidecar, deps);
  // Once its files have changed, this process is all that is left of the code that the generation has.
  let canReturn = true;
  const isDue = async () => isIdle() && (canReturn = await sidecar.spec.isCurrent().catch(() => false));
  const look$ = defer(isDue).pipe(
    filter((wasDue) => wasDue && isIdle()),
    // A look at its files costs far more than one at its work.
    repeat({ delay: () => after(Math.max(LOOK_AGAIN_MS, canReturn ? 0 : sidecar.spec.idleMs), deps.clock) }),
  );
  return merge(sidecar.stalls.idle$, sidecar.served$, sidecar.role$).pipe(
    switchMap(() => after(sidecar.spec.idleMs, deps.clock).pipe(switchMap(() => look$))),
  );
}

function isNeeded(sidecar: Sidecar, { holds, features, kinds, roster }: LaunchDeps): boolean {
  const dependsOnIt = ({ spec, phase }: Sidecar) =>
    phase !== 'asleep' && phase !== 'resting' && spec.needs.includes(sidecar.id);
  return (
    // One that is staged has yet to serve, and one that is replaced could not come back.
    sidecar.role$.value !== 'active' ||
    sidecar.stalls.isBusy ||
    sidecar.requestsToHost > 0 ||
    sidecar.gate.isAwaited ||
    !!sidecar.instance?.isFailing ||
    cannotSleep(
      sidecar.spec.extension,
      { offer: sidecar.offer!, greeting: sidecar.greeting!, models: sidecar.models() },
      kinds,
    ) ||
    holds.isBusy([sidecar]) ||
    features.keepsAwake(sidecar) ||
    [...roster.sidecars.values()].some(dependsOnIt)
  );
}

/** Gives sleepers that are wanted their turns, so that one event for a thousand does not start them all at once. */
export function wakeTurns({ parallelStarts, timeouts, clock }: LaunchDeps) {
  const turns$ = new Subject<Observable<never>>();
  turns$.pipe(mergeAll(parallelStarts)).subscribe();
  return (sidecar: Sidecar): Observable<void> =>
    new Observable((sleeper) => {
      const isOver = () => sidecar.phase !== 'waking';
      // As at a start, a slow one gives up its place after the grace.
      const turn$ = after(timeouts.graceMs, clock).pipe(
        takeUntil(sidecar.changes$.pipe(filter(isOver))),
        ignoreElements(),
      );
      const takeTurn$ = new Observable<never>((place) => {
        if (sleeper.closed) return place.complete();
        const held = turn$.subscribe(place);
        sleeper.next();
        return held;
      });
      return sidecar.gate.isWanted$.pipe(filter(Boolean), take(1)).subscribe(() => turns$.next(takeTurn$));
    });
}

/** Wakes what a sidecar cannot start without. Rejects if one of those does not come up. */
export async function wakeDependencies(sidecar: Sidecar, signal: AbortSignal, deps: LaunchDeps) {
  const { needs } = sidecar.spec;
  const isItsOwn = ({ role$ }: Sidecar) =>
    role$.value === 'active' || (sidecar.isJoining && role$.value === 'staged');
  const sleepers = () => {
    const all = [...deps.roster.sidecars.values()];
    const found = needs.map((id) => all.findLast((it) => it.id === id && isItsOwn(it)));
    return found.filter((it) => it !== undefined).filter(({ isDormant }) => isDormant);
  };
  if (sleepers().length === 0) return;
  const call = new Call();
  signal.addEventListener('abort', () => call.abort(sidecar.downError()));
  const request = { what: 'its start', timeoutMs: sidecar.startMs, required: true };
  const look = () => ({ steps: sleepers().map((it) => ({ ...request, sidecar: it })), sidecars: [] });
  const [down] = await passGates(call, deps.clock, look, ({ steps }) => steps, deps.holds.changes$);
  if (down) throw down.sidecar.downError();
}
