import { isDeepStrictEqual } from 'node:util';
import { expect } from 'vitest';
import type { AnyEventObject, InspectionEvent } from 'xstate';
import { settle } from '../../src/testing/settle.js';
import { isServing, processesOf } from './expectation.js';
import { shortType, stateOf, type Path } from './explore.js';
import { expectedOutcome, nameOf, Observer } from './outcome.js';
import { viewOf, type World } from './reload-paths.js';
import { passTimeUntil, Witness, type CreateStage } from './stage.js';

/** Brings each event of the path about in a real host. Its reload machine must then be where the path says, and the outcome as expected. */
export async function playReloadPath(
  { steps }: Path<World>,
  createStage: CreateStage,
  inspect?: (event: InspectionEvent) => void,
) {
  const { scene, expected: first } = steps[0]!.before;
  const witness = new Witness(inspect);
  const stage = createStage(scene.cast, {
    inspect: witness.inspect,
    health: { intervalMs: 0 },
    timeouts: { drainMs: 90_000 },
  });
  const { host, clock } = stage;

  const observer = new Observer(stage, first);
  const processOf = (key: string) => observer.processOf(key);
  host.events$.subscribe((event) => {
    if (event.type === 'sidecar.state' && event.state === 'draining')
      queueMicrotask(() => processOf(event.key)?.thaw());
  });

  const acts: Record<string, (event: AnyEventObject, hasHappened: () => boolean, before: World) => unknown> =
    {
      reload({ edit, breaks, force }, _, { expected }) {
        if (edit) stage.edit(edit, breaks ? 'manifest' : undefined);
        // Work in flight, for a stop-first handover to wait for.
        const isStoreServing = processesOf(expected).some((it) => it.name === 'store' && isServing(it));
        if (isStoreServing && (force === true || edit === 'store')) stage.stream('store');
        stage.reload(force);
      },
      stop: () => stage.stop(),
      'plan.made': () => {},
      'plan.refused': () => {},
      'calls.ended': () => stage.finish(),
      'sidecar.up': ({ key }) => processOf(key)!.thaw(),
      'pin.released'({ pin }) {
        observer.pins[pin]!.release();
        observer.pins[pin] = null;
      },
      exit: ({ actorId }) => processOf(actorId)!.crash(),
      async 'sidecar.outdated'({ key }, hasHappened) {
        stage.edit(nameOf(key));
        processOf(key)!.crash();
        await witness.until(() => witness.snapshots.get(key)!.matches('degraded.restarting.backoff'));
        await passTimeUntil(clock, hasHappened);
      },
    };

  for (const { before, event, after } of steps) {
    const hasHappened =
      event.type === 'pin.released'
        ? () => true
        : witness.awaits('reload', `${event.type} ${event.key ?? ''}`.trim());
    await (acts[shortType(event)] ?? (() => passTimeUntil(clock, hasHappened)))(event, hasHappened, before);
    const actual = () => ({ happened: hasHappened(), ...viewOf(witness.snapshots.get('reload')!) });
    const expected = { happened: true, ...viewOf(after.snapshot) };
    await witness.until(() => isDeepStrictEqual(actual(), expected));
    expect(actual(), `after ${shortType(event)}`).toEqual(expected);
    // Waiting for anything would let the planning end before the next step.
    if (stateOf(after) === 'planning') continue;
    await settle();
    expect(await observer.outcome(before.expected, after.expected), `after ${shortType(event)}`).toEqual(
      expectedOutcome(after.expected),
    );
    await stage.check();
  }
  return stage.end();
}
