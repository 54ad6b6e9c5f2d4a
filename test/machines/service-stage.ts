import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import type { AnyEventObject, InspectionEvent } from 'xstate';
import { defineHookPoint, standardHooks } from '../../src/entries/contract.js';
import { createHost } from '../../src/entries/index.js';
import { record } from '../../src/entries/inspect.js';
import { FakeSidecars, replayTrace, SimulatedClock } from '../../src/entries/testing.js';
import { settle } from '../../src/testing/settle.js';
import { shortType, stateOf, type Path, type World } from './explore.js';
import { passTimeUntil, Witness } from './stage.js';

/** Holds whoever passes it, until the test ends the wait one way or the other. */
function gate() {
  let open = () => {};
  let fail = () => {};
  const passed = new Promise<void>((resolve, reject) => {
    open = resolve;
    fail = () => reject(new Error('no port'));
  });
  passed.catch(() => {});
  return { passed, open, fail };
}

/** A real host on a simulated clock, with one extension whose services start and stop when the test lets them. */
export function serviceStage(
  ids: readonly string[],
  script: { starts?: 'frozen'; unkillable?: boolean },
  inspect: (event: InspectionEvent) => void,
) {
  const gates = { start: gate(), stop: gate(), schema: gate() };
  /** What the extension has been asked to do. */
  const asked: string[] = [];
  const service = (id: string) => ({
    start: () => (asked.push(`start ${id}`), gates.start.passed),
    stop: () => (asked.push(`stop ${id}`), gates.stop.passed),
  });
  // An observation waits for its schema, and so is on its way for as long as the test likes.
  const validate = (value: unknown) => gates.schema.passed.then(() => ({ value }));
  const hooks = {
    ...standardHooks,
    note: defineHookPoint({ payload: { '~standard': { version: 1, vendor: 'test', validate } } }),
  };

  const fakes = new FakeSidecars<typeof hooks>();
  onTestFinished(() => fakes.dispose());
  const fake = fakes.add({
    name: 'worker',
    required: true,
    observe: { note: () => void asked.push('observe') },
    contributes: { services: Object.fromEntries(ids.map((id) => [id, service(id)])) },
    ...script,
  });
  const clock = new SimulatedClock();
  const witness = new Witness(inspect);
  const host = createHost({
    extensions: [fake.path],
    home: join(fakes.folder, '.home'),
    launcher: fakes.launcher,
    health: { intervalMs: 0 },
    inspect: witness.inspect,
    hooks,
    clock,
  });
  const recording = record(host);

  /** Brings each event about, by its act or else by time passing. The machine must follow, and the outcome be as expected. */
  async function play<W extends World & { readonly expected: object }>(
    { steps }: Path<W>,
    actor: string,
    acts: Record<string, (event: AnyEventObject) => unknown>,
    outcome: () => object | Promise<object>,
  ) {
    for (const { event, after } of steps) {
      const hasHappened = witness.awaits(actor, event.type);
      const act = event.byTime ? undefined : acts[event.type];
      if (act) void act(event);
      else await passTimeUntil(clock, hasHappened);
      await witness.until(hasHappened);
      await settle();
      const state = stateOf({ snapshot: witness.snapshots.get(actor)! });
      expect({ state, ...(await outcome()) }, `after ${shortType(event)}`).toEqual({
        state: stateOf(after),
        ...after.expected,
      });
    }
    const stopped = host.stop();
    await clock.advance(60_000);
    await stopped;
    const trace = recording.trace();
    const recorded = trace.records.filter(({ type }) => type === 'step').length;
    expect(await replayTrace(trace)).toEqual({ ok: true, steps: recorded, problems: [] });
    return {
      processes: fakes.running.filter(({ signals }) => !signals.includes('SIGKILL')).length,
      timers: clock.pending,
    };
  }
  return { host, fake, fakes, clock, gates, asked, play };
}
