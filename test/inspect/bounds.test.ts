import { EventEmitter } from 'node:events';
import { Subject } from 'rxjs';
import { expect, test } from 'vitest';
import type { WebSocket } from 'ws';
import { RecordBuffer } from '../../visualize/recorder/buffer.js';
import type { RecordBody, TraceRecord } from '../../visualize/records.js';
import { refuseAll } from '../../visualize/server/commands.js';
import { Viewer } from '../../visualize/server/viewer.js';
import { appends, onInput, sdkExtension } from '../support/extensions.js';
import { startedHost, testHost } from '../support/hosts.js';
import { eventsOf, ofType, recorded, stateOf } from './support.js';

const KiB = 1024;
const read = (buffer: RecordBuffer): TraceRecord[] => buffer.after(0).map(({ text }) => JSON.parse(text));
const hostEvent = (event: object) => ({ type: 'host', event: { ...event, at: 0 } }) as RecordBody;

function cutover(buffer: RecordBuffer, generation: number) {
  buffer.add('lifecycle', hostEvent({ type: 'generation.active', generation, sidecars: [] }), generation);
  buffer.add('lifecycle', hostEvent({ type: 'generation.drained', generation: generation - 1 }), generation);
}

test('a flood of calls stays within the size, and pushes out no lifecycle history', async () => {
  const { host } = testHost([]);
  const recording = recorded(host, { maxBytes: 64 * KiB, callsPerSecond: 100_000 });
  await host.start();
  const pin = host.pin();
  await host.reload();
  const before = recording.trace().records;
  for (let call = 0; call < 10_000; call++) await pin.intercept('input.receive', { text: '' });

  const { records } = recording.trace();
  expect(records).toEqual(expect.arrayContaining(before.filter(({ type }) => type !== 'holds')));
  expect(ofType(records, 'call').length).toBeGreaterThan(40);
  expect(JSON.stringify(records.filter(({ type }) => type !== 'chart')).length).toBeLessThan(64 * KiB);
});

test('past the rate calls are counted, and a block among them is still recorded', async () => {
  const members = `intercept: { 'input.receive': () => ({ decision: 'block', reason: 'no' }) }`;
  const { host } = await startedHost([sdkExtension('guard', members, { runtime: onInput })]);
  const recording = recorded(host, { callsPerSecond: 2 });
  for (let call = 0; call < 1000; call++) await host.intercept('tool.before', { name: 'ls' });
  await host.intercept('input.receive', { text: '' });

  const { records } = recording.trace();
  const single = eventsOf(records, 'intercept.finished');
  const talliesOf = (type: string) =>
    ofType(records, 'tally').flatMap((it) => it.tallies.filter((tally) => tally.type === type));
  const tallies = talliesOf('intercept.finished');
  expect(single.at(-1)).toMatchObject({ outcome: 'block' });
  expect(tallies[0]).toMatchObject({ type: 'intercept.finished', name: 'tool.before', failed: 0 });
  expect(tallies.reduce((sum, { count }) => sum + count, single.length)).toBe(1001);
  const calls = ofType(records, 'call');
  expect(calls.at(-1)!.call).toMatchObject({ outcome: 'blocked', by: 'guard', reason: 'no' });
  expect(talliesOf('call').reduce((sum, { count }) => sum + count, calls.length)).toBe(1001);
});

test('health probes that pass leave no record', async () => {
  const before = 'let probes = 0;';
  const members = `${appends('')}, health() { console.error('probe ' + ++probes); }`;
  const { host, seen } = testHost([sdkExtension('well', members, { runtime: onInput, before })], {
    health: { intervalMs: 5 },
  });
  const recording = recorded(host);
  await host.start();
  await seen('log', ({ message }) => message === 'probe 3');
  expect(JSON.stringify(recording.trace().records.filter(({ type }) => type !== 'chart'))).not.toContain(
    'probe.passed',
  );
});

test('what the buffer drops is folded into keyframes of the lifecycle, the holds and the UI', () => {
  const buffer = new RecordBuffer(64 * KiB);
  const status = (key: string, label: string, scope?: string) => ({
    type: 'ui.publish',
    kind: 'status',
    key,
    scope,
    payload: { label },
  });
  const holds = [{ generation: 1, kind: 'pin', count: 1 }] as const;
  buffer.add('calls', { type: 'holds', holds }, 0);
  for (const event of [
    status('a', 'old'),
    status('a', 'own', 'bob'),
    status('b', ''),
    status('a', 'new'),
    { type: 'ui.remove', key: 'b' },
  ])
    buffer.add('ui', hostEvent(event), 0);
  buffer.add('logs', hostEvent({ type: 'log' }), 0);
  for (let generation = 1; generation <= 2000; generation++) cutover(buffer, generation);

  const records = read(buffer);
  expect(records.slice(0, 3)).toMatchObject([
    { type: 'holds', holds },
    { type: 'surfaces', events: [{ payload: { label: 'new' } }, { scope: 'bob' }] },
    { type: 'keyframe' },
  ]);
  expect(records[0]!.at).toBe(records[2]!.at);
  expect(records.length).toBeLessThan(400);
  expect(stateOf(records.slice(0, 3)).generations).not.toEqual([]);
  expect(stateOf(records).generations).toEqual([{ number: 2000, sidecars: [] }]);
});

test('a page that does not read is sent nothing more, and catches up from a keyframe', async () => {
  const buffer = new RecordBuffer(64 * KiB);
  const changes$ = new Subject<void>();
  const sent: { records?: TraceRecord[]; leave?: () => void }[] = [];
  const socket = Object.assign(new EventEmitter(), {
    OPEN: 1,
    readyState: 1,
    send(text: string, leave?: () => void) {
      sent.push({ ...JSON.parse(text), leave });
      socket.emit('sent');
    },
  });
  const feed = { changes$, after: buffer.after.bind(buffer) };
  const viewer = new Viewer(socket as unknown as WebSocket, feed as never, refuseAll, {} as never);
  for (let generation = 1; generation <= 2000; generation++) {
    cutover(buffer, generation);
    changes$.next();
  }
  expect(sent).toHaveLength(2);

  await new Promise((resolve) => socket.once('sent', () => resolve(undefined)) && sent[1]!.leave!());
  expect(sent[2]!.records![0]!.type).toBe('keyframe');
  expect(stateOf(sent.flatMap(({ records = [] }) => records)).generations).toEqual([
    { number: 2000, sidecars: [] },
  ]);
  socket.emit('close');
  await viewer.closed;
  expect(changes$.observed).toBe(false);
});
