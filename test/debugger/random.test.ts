import fc from 'fast-check';
import { expect, test } from 'vitest';
import { replayTrace } from '../../src/entries/testing.js';
import { reloadMachine, sidecarMachine } from '../../src/entries/machines.js';
import { describeMachine, flattenStates } from '../../visualize/charts/definition.js';
import { isPastStop } from '../../visualize/debugger/types.js';
import { debugged, fakeHost, guard, state, tagger } from './support.js';

const states = [reloadMachine, sidecarMachine]
  .flatMap((machine) => flattenStates(describeMachine(machine).root).slice(1))
  .flatMap(({ id }) => (isPastStop(id) ? [] : [state(id)]));
const calls = [
  { type: 'point', point: 'tool.before' },
  { type: 'tool', tool: 'bash' },
];
const action = fc.oneof(
  fc.record({ place: fc.constantFrom(...states, ...calls) }),
  fc.record({
    fault: fc.record({
      kind: fc.constantFrom('kill', 'hang', 'fail-start'),
      extension: fc.constantFrom('guard', 'tagger'),
    }),
  }),
  ...['reload', 'call', 'step', 'continue', 'wait'].map((name) => fc.constant({ name })),
);
const RUNS = Number(process.env.DEBUGGER_RUNS ?? 12);
const plays = fc.sample(fc.array(action, { minLength: 40, maxLength: 40 }), { seed: 19, numRuns: RUNS });

test.for(plays.map((_, index) => index))(
  'no guard opens and nothing sticks, whatever is held: %i',
  async (index) => {
    const { host, clock, bash, ran, tagged } = await fakeHost([guard, tagger('!')]);
    const { page, inspector } = await debugged(host);
    const work: Promise<unknown>[] = [];
    const begin = (it: Promise<unknown>) => work.push(it.catch(() => {}));
    for (const { place, fault, name } of plays[index]) {
      const [held] = page.now()?.held ?? [];
      if (place) await page.breakAt(place);
      if (fault) await page.command({ type: 'fault.inject', fault });
      if (name === 'reload') begin(host.reload({ force: true }));
      if (name === 'call') [bash('rm'), bash('ls'), tagged()].forEach(begin);
      if (name === 'step' && held) await page.step(held);
      if (name === 'continue') await page.resume();
      await clock.advance(name === 'wait' ? 40_000 : 0);
    }

    await page.must({ type: 'debugger.reset' });
    let isOver = false;
    const last = Promise.all(work).then(() => host.reload({ force: true }));
    void last.finally(() => (isOver = true));
    for (let left = 2_000; left > 0; left--) if (!isOver) await clock.advance(100);
    expect((await last).status).toBe('committed');
    expect(ran).not.toContain('rm');
    expect(await tagged()).toBe('!');
    await clock.advance(20_000);
    expect(
      ['guard', 'tagger'].map((id) => host.fake(id).processes.filter((it) => it.running).length),
    ).toEqual([1, 1]);
    expect(await replayTrace(inspector.trace())).toMatchObject({ ok: true });
  },
);
