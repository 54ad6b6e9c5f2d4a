import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createMachine } from 'xstate';
import type { Trace } from '../../src/entries/inspect.js';
import { sidecarMachine } from '../../src/entries/machines.js';
import { FakeSidecars, replayTrace } from '../../src/entries/testing.js';
import type { RecordOf } from '../../visualize/records.js';
import { parseTrace } from '../../visualize/trace.js';
import { scratch } from '../support/extensions.js';
import { rejection, testHost } from '../support/hosts.js';
import { chartsOf, ofType, recorded, stateOf } from './support.js';

/** A host, and a life for it with a cutover, a stop-first handover, a rollback and a crash. */
function eventful() {
  const fakes = new FakeSidecars();
  onTestFinished(() => fakes.dispose());
  // Dependencies come first in the reload machine's context, which is not the order of these names.
  const store = fakes.add({ name: 'store', runtime: { stopFirst: true } });
  const app = fakes.add({
    name: 'app',
    needs: ['store'],
    contributes: { services: { sync: { start() {}, stop() {} } } },
  });
  const { host, next } = testHost([app.path, store.path], { launcher: fakes.launcher });
  async function live() {
    await host.start();
    store.edit();
    await host.reload();
    app.edit({ starts: 'crashes' });
    await host.reload();
    app.edit({ starts: 'normally' });
    await host.reload();
    const back = next('sidecar.state', ({ state }) => state === 'ready');
    app.process.crash();
    await back;
    await host.stop();
  }
  return { host, live };
}

async function wholeTrace() {
  const { host, live } = eventful();
  const recording = recorded(host);
  await live();
  return recording.trace();
}

const isCrash = (it: RecordOf<'step'>) => it.stately.event.type === 'process.lost';

test('a saved trace replays through the real machines, every step of it', async () => {
  const { host, live } = eventful();
  const recording = recorded(host);
  await live();
  const path = join(scratch(), 'trace.ndjson');
  await recording.saveTrace(path);

  const steps = ofType(recording.trace().records, 'step').length;
  expect(steps).toBeGreaterThan(50);
  expect(await replayTrace(path)).toEqual({ ok: true, steps, problems: [] });
});

test('a recording may begin at any moment, even within a step of a machine', async () => {
  const { host, live } = eventful();
  const whole = recorded(host);
  const recordings = [whole];
  host.events$.subscribe(() => recordings.push(recorded(host)));
  await live();

  expect(recordings.length).toBeGreaterThan(50);
  const { generations } = stateOf(whole.trace().records);
  for (const recording of recordings) {
    const trace = recording.trace();
    const { divergence, steps } = await replayTrace(trace);
    expect(divergence?.message).toBeUndefined();
    expect(steps).toBe(ofType(trace.records, 'step').length);
    expect(stateOf(trace.records).generations).toEqual(generations);
    expect(chartsOf(trace.records)).toMatchObject({ host: 'stopped', reload: 'stopped' });
  }
});

test('a buffer that has dropped its beginning still replays, and ends in the same state', async () => {
  const { host, live } = eventful();
  const [large, small] = [recorded(host), recorded(host, { maxBytes: 64 * 1024 })];
  await live();

  const [all, rest] = [large.trace(), small.trace()];
  expect(ofType(rest.records, 'step').length).toBeLessThan(ofType(all.records, 'step').length / 2);
  expect(await replayTrace(rest)).toMatchObject({ ok: true, steps: ofType(rest.records, 'step').length });
  expect(chartsOf(rest.records)).toEqual(chartsOf(all.records));
  expect(stateOf(rest.records).sidecars).toEqual(stateOf(all.records).sidecars);
});

test('a doctored trace diverges at the doctored record', async () => {
  const trace = await wholeTrace();
  const crash = ofType(trace.records, 'step').find(isCrash)!;
  const doctored = (from: string, to: string) =>
    replayTrace({
      ...trace,
      records: trace.records.map((it) =>
        it === crash ? JSON.parse(JSON.stringify(it).replace(from, to)) : it,
      ),
    });

  expect(await doctored('{"degraded":{"restarting":"killing"}}', '"ready"')).toMatchObject({
    ok: false,
    steps: ofType(trace.records, 'step').indexOf(crash),
    divergence: {
      seq: crash.seq,
      actor: 'app@6',
      message: `At record ${crash.seq}, app@6 took "process.lost": value is "ready" in the trace, and {"degraded":{"restarting":"killing"}} in the replay.`,
    },
  });
  expect((await doctored('"recentRestarts":1', '"recentRestarts":4')).divergence?.message).toContain(
    'context.recentRestarts is 4 in the trace, and 1 in the replay',
  );
  expect((await doctored('"type":"process.lost"', '"type":"probe.failed"')).divergence?.seq).toBe(crash.seq);
  expect((await doctored('"type":"process.lost"', '"type":"*"')).ok).toBe(false);

  const without: Trace = { ...trace, records: trace.records.filter((it) => it !== crash) };
  expect((await replayTrace(without)).divergence?.event.type).toBe('process.gone');
});

test('a changed machine diverges where it would have acted differently', async () => {
  const trace = await wholeTrace();
  const sidecar = sidecarMachine.provide({ guards: { mayRestart: () => false } });
  const { divergence } = await replayTrace(trace, { machines: { sidecar } });
  expect(divergence).toMatchObject({
    seq: ofType(trace.records, 'step').find(isCrash)!.seq,
    replayed: { value: { draining: 'killing' } },
  });

  const reload = createMachine({ context: () => JSON.parse('') });
  expect((await replayTrace(trace, { machines: { reload } })).divergence?.actor).toBe('reload');
});

test('nothing to replay is not a pass', async () => {
  const { host } = testHost([]);
  expect(await replayTrace(recorded(host).trace())).toMatchObject({
    ok: false,
    problems: [expect.stringContaining('no step')],
  });
  expect((await rejection(replayTrace(parseTrace('{}')))).message).toContain('not a Pillion trace');
  expect((await rejection(replayTrace(undefined as never))).code).toBe('TRACE_UNAVAILABLE');
});
