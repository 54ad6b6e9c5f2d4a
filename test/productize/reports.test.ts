import { expect, test } from 'vitest';
import { observerLimits } from '../../src/actors/sidecar/observer-queue.js';
import { toWireEvent } from '../../src/dialects/productize/events.js';
import type { Loose } from '../host/puppet.js';
import { aliases } from './driver.js';
import { productizeExtension, productizeHost, startedProductizeHost } from './peer.js';

const reader = (name: string, options = {}) =>
  productizeExtension(name, '', { capabilities: ['events.read'], ...options });
const eventsOf = (extension: Loose) => extension.paramsOf('on_event').map(({ event }: Loose) => event);

test('any host tells of a life on its bus, to the other extensions too, but not to the one that lives it', async () => {
  const [frail, witness] = [reader('frail', { hooks: ['run.post_start'] }), reader('witness')];
  const listed = [frail, witness].map((it) => ({ ...it, required: true }));
  const { host, seen, warnings } = productizeHost([...listed, { path: aliases({}) }]);
  const said: Loose[] = [];
  host.subscribe('extension.*', ({ kind, payload }) => said.push({ kind, ...(payload as object) }));
  await host.start();
  process.kill(host.snapshot().extensions.find(({ id }) => id === 'frail')!.pid!, 'SIGKILL');
  await seen('sidecar.state', ({ state, restarts }) => state === 'ready' && restarts === 1);
  await host.stop();

  const who = { extension: 'frail', source: 'workspace', version: '1.0.0' };
  const ready = {
    kind: 'extension.ready',
    ...who,
    protocol_version: '1',
    accepted_capabilities: ['events.read', 'run.mutate'],
    supported_hook_events: ['run.post_start'],
  };
  const failed = {
    kind: 'extension.failed',
    ...who,
    phase: 'transport',
    error: expect.stringContaining('SIGKILL'),
  };
  const about = (name: string) => said.filter(({ extension }) => extension === name);
  expect(about('frail')).toEqual([
    { kind: 'extension.loaded', ...who, manifest_path: `${frail.path}/extension.toml` },
    ready,
    failed,
    ready,
  ]);
  expect(about('aliases')).toMatchObject([{ kind: 'extension.loaded' }]);
  expect(eventsOf(witness).map(({ kind, payload }: Loose) => ({ kind, ...payload }))).toEqual([
    failed,
    ready,
  ]);
  expect([eventsOf(frail), warnings()]).toEqual([[], []]);
});

test('a full queue is told once for each burst, with the total, and to no extension', async () => {
  const slow = reader('slow');
  const { host } = await startedProductizeHost([{ ...slow, required: true }]);
  const told: Loose[] = [];
  host.subscribe('delivery_dropped', (event) => told.push(toWireEvent(event, 'run')));
  const filler = 'x'.repeat(observerLimits.bytes / 16);
  for (const payload of Array(16).fill(filler)) host.publish('job.started', payload);
  for (const payload of [1, 2]) expect(() => host.publish('job.started', payload)).toThrow(/full queue/);
  await Promise.resolve();
  expect(() => host.publish('job.failed')).toThrow(/full queue/);
  await host.flush();
  host.publish('delivery_dropped');
  await host.stop();

  const loss = (event_kind: string, dropped_total: number) => ({
    kind: 'extension.event',
    payload: { extension: 'slow', kind: 'delivery_dropped', payload: { event_kind, dropped_total } },
  });
  expect(told.slice(0, 2)).toMatchObject([loss('job.started', 2), loss('job.failed', 3)]);
  expect(eventsOf(slow).map(({ kind }: Loose) => kind)).toEqual(Array(16).fill('job.started'));
});
