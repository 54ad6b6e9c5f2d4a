import { expect, test } from 'vitest';
import { kill } from '../generations/puppet.js';
import { sdkExtension } from '../support/extensions.js';
import { startedHost } from '../support/hosts.js';

const runtime = {
  capabilities: ['events.read', 'events.publish'],
  intercepts: ['frontend.event'],
  timeoutMillis: 60_000,
};
const before = `import { existsSync } from 'node:fs';
  const take = (version) => async (text, ctx) => {
    while (version === 1 && !existsSync('.signs/open')) await new Promise((go) => setTimeout(go, 5));
    await ctx.publish('took', [Number(text), version]);
  };`;
/** Version 1 takes nothing before `open()`. */
const members = (version) => `
  events: { item: ({ payload }, ctx) => take(${version})(payload, ctx) },
  observe: { 'frontend.event': ({ text }, ctx) => take(${version})(text, ctx) }`;
const numbers = (count) => Array.from({ length: count }, (_, index) => index);

const lanes = {
  events: { atOnce: 1, send: (to, number) => to.publish('item', number) },
  observations: {
    atOnce: 16,
    send: (to, number) => to.emit('frontend.event', { kind: 'text', text: String(number) }),
  },
};

async function reader(send, more = {}, options = {}) {
  const extension = sdkExtension('reader', members(1), { runtime: { ...runtime, ...more }, before });
  const made = await startedHost([extension], options);
  const took: [number, number][] = [];
  made.host.subscribe('took', ({ payload }) => took.push(payload));
  let sent = 0;
  return {
    ...made,
    extension,
    took,
    send: (count, to = made.host) => numbers(count).forEach(() => send(to, sent++)),
    become: (version) => extension.edit(members(version), before),
    open: () => extension.write('.signs/open', ''),
    /** Resolves to the order in which they were taken, once the last that was sent is. */
    async order() {
      await made.seen('service.finished', () => took.at(-1)?.[0] === sent - 1);
      return took.map(([number]) => number);
    },
    warnings: () => made.events.flatMap((it) => (it.type === 'warning' ? it.error.code : [])),
  };
}

for (const [noun, { atOnce, send }] of Object.entries(lanes)) {
  test(`${noun} that wait go to the successor, in order, through two reloads`, async () => {
    const it = await reader(send);
    it.send(40);
    for (const version of [2, 3]) {
      it.become(version);
      expect((await it.host.reload()).status).toBe('committed');
      it.send(5);
    }
    it.open();
    expect(await it.order()).toEqual(numbers(50));
    expect(it.took.map(([, version]) => version)).toEqual(numbers(50).map((n) => (n < atOnce ? 1 : 3)));
    await it.seen('sidecar.state', ({ key, state }) => key === 'reader@1' && state === 'stopped');
    expect(it.warnings()).toEqual([]);
  });

  test(`${noun} keep their order through a stop-first handover`, async () => {
    const it = await reader(send, { stopFirst: true });
    it.send(40);
    it.become(2);
    const reload = it.host.reload();
    await it.seen('sidecar.state', ({ key }) => key === 'reader@2');
    it.send(5);
    it.open();
    await reload;
    it.send(5);
    expect(await it.order()).toEqual(numbers(50));
    expect(it.took.filter(([, version]) => version === 1)).toHaveLength(atOnce);
    expect(it.warnings()).toEqual([]);
  });

  test.each([
    ['side by side', {}],
    ['stop-first', { stopFirst: true }],
  ])(`${noun} keep their order through a reload that is rolled back, %s`, async (_, more) => {
    const it = await reader(send, { ...more, required: true });
    it.send(40);
    it.extension.edit(members(2), `${before} process.exit(1);`);
    const reload = it.host.reload();
    await it.seen('sidecar.state', ({ key }) => key === 'reader@2');
    it.send(5);
    it.open();
    expect((await reload).status).toBe('rolled-back');
    it.send(5);
    if ('stopFirst' in more) {
      it.become(3);
      await it.host.reload();
    }
    expect(await it.order()).toEqual(numbers(50));
    expect(it.took.map(([, version]) => version)).not.toContain(2);
    expect(it.warnings()).toEqual([]);
  });

  test(`an extension that is removed is given its ${noun} before it is stopped`, async () => {
    const it = await reader(send);
    it.send(40);
    await it.host.reload({ extensions: [] });
    expect(it.events).not.toContainEqual(expect.objectContaining({ phase: 'draining' }));
    it.open();
    await it.seen('sidecar.state', ({ state }) => state === 'stopped');
    expect(await it.order()).toEqual(numbers(40));
  });

  test(`a crash with changed files loses only the ${noun} in flight`, async () => {
    const it = await reader(send);
    it.send(40);
    it.become(2);
    await kill(it, 'reader');
    expect(await it.order()).toEqual(numbers(40).slice(atOnce));
    expect(new Set(it.warnings())).toEqual(new Set(['EXTENSION_EXITED']));
  });

  test(`5,000 ${noun} from one loop all arrive`, async () => {
    const counting = `events: { item: ({ payload }, ctx) => count(payload, ctx) },
      observe: { 'frontend.event': ({ text }, ctx) => count(text, ctx) }`;
    const counter = sdkExtension('counter', counting, {
      runtime,
      before: `let next = 0; const count = (n, ctx) => { if (Number(n) === next && ++next === 5000) ctx.log.info('all'); };`,
    });
    const { host, seen, events } = await startedHost([counter]);
    for (const number of numbers(5000)) send(host, number);
    expect(events.filter(({ type }) => type === 'warning')).toEqual([]);
    await seen('log', ({ message }) => message === 'all');
  });
}

test("a pinned turn's observations go to its own process, and its events to the successor", async () => {
  const it = await reader((to, number) => lanes[number % 2 ? 'events' : 'observations'].send(to, number));
  const turn = it.host.pin();
  it.open();
  it.become(2);
  await it.host.reload();
  it.send(2, turn);
  await it.host.flush();
  expect(Object.fromEntries(it.took)).toEqual({ 0: 1, 1: 2 });
});

test('a replaced observer that hangs holds up its successor for one timeout', async () => {
  const it = await reader(lanes.observations.send, { timeoutMillis: 1000 });
  it.become(2);
  const turn = it.host.pin();
  await it.host.reload();
  it.extension.manifest(runtime);
  await it.host.reload();
  it.send(16, turn);
  turn.release();
  it.send(1);
  expect(await it.order()).toEqual([16]);
  expect(it.warnings().filter((code) => code === 'CALL_TIMEOUT').length).toBeLessThan(16);
});

test("an extension that floods a slow reader's queue leaves the host its own share", async () => {
  const slow = sdkExtension('slow', members(1), { runtime, before });
  const flood = `async start(ctx) { for (let n = 0; n < 5; n++) await ctx.publish('item', '0'.repeat(4 << 20)).catch(({ code }) => console.error(n, code)); }`;
  const { host, seen } = await startedHost([
    slow,
    sdkExtension('loud', flood, { runtime: { capabilities: ['events.publish'] } }),
  ]);
  const { error } = await seen('warning', (it) => it.error.code === 'EVENTS_DROPPED');
  expect(error).toMatchObject({ extension: 'slow', message: expect.stringContaining('from loud') });
  await seen('log', ({ message }) => message === '4 EVENTS_DROPPED');
  const took = new Promise((resolve) =>
    host.subscribe('took', ({ payload }) => payload[0] === 7 && resolve(payload)),
  );
  host.publish('item', 7);
  slow.write('.signs/open', '');
  expect(await took).toEqual([7, 1]);
});

test('an extension that stays down has its waiting events counted as lost, and later ones reported once', async () => {
  const it = await reader(lanes.events.send, {}, { restart: { policy: 'on-reload' } });
  const losses = () =>
    it.events.flatMap(({ error }) => (error?.code === 'EVENTS_DROPPED' ? error.details.dropped : []));
  it.send(10);
  await kill(it, 'reader', 'stopped');
  await it.host.flush();
  expect(losses()).toEqual([1, 9]);
  it.send(10);
  expect(losses()).toEqual([1, 9, 1]);
});
