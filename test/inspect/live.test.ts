import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createHost } from '../../src/entries/index.js';
import { inspect } from '../../src/entries/inspect.js';
import { appends, onInput, scratch, sdkExtension } from '../support/extensions.js';
import { isRunning, rejection, startedHost, testHost } from '../support/hosts.js';
import { chartsOf, connect, eventsOf, inspected, ofType, stateOf } from './support.js';

const tagger = (name: string) => sdkExtension(name, appends('!'), { runtime: onInput });

test('a page follows a host from before its start, through a rollback and a crash, to after its stop', async () => {
  const extension = tagger('tag');
  const { host, status, next } = testHost([extension]);
  const { url } = await inspected(host);
  const page = await connect(url);
  expect(page.hello).toMatchObject({
    source: 'host',
    readOnly: false,
    header: { hostId: host.snapshot().hostId },
  });

  await host.start();
  await host.intercept('input.receive', { text: 'hi' });
  extension.edit('', 'process.exit(3)');
  expect(await page.command({ type: 'reload' })).toMatchObject({
    ok: true,
    value: { status: 'rolled-back' },
  });
  extension.edit(appends('?'));
  await host.reload();
  const back = next('sidecar.state', ({ state, restarts }) => state === 'ready' && restarts === 1);
  process.kill(status('tag').pid!, 'SIGKILL');
  await back;
  await host.stop();
  expect(await page.seen('end')).toMatchObject({ reason: 'host-stopped' });

  const { records } = page;
  expect(eventsOf(records, 'reload.finished').map(({ report }) => report.status)).toEqual([
    'committed',
    'rolled-back',
    'committed',
  ]);
  expect(eventsOf(records, 'intercept.finished')).toMatchObject([
    { steps: [{ extension: 'tag', decision: 'replace' }] },
  ]);
  expect(ofType(records, 'actor').map(({ stately, chart }) => [stately.name, chart])).toEqual([
    ['lease', 'lease'],
    ...[1, 2, 3].map((serial) => [`tag@${serial}`, 'sidecar']),
  ]);
  expect(chartsOf(records)).toEqual({
    host: 'stopped',
    reload: 'stopped',
    lease: 'free',
    'tag@3': 'stopped',
  });

  const drawn = ofType(records, 'chart').flatMap(({ definition }) =>
    definition.transitions.map(({ id }) => id),
  );
  const taken = ofType(records, 'step').flatMap(({ transitions }) => transitions);
  expect(taken).toContain('sidecar.ready:process.lost:0');
  expect(drawn).toEqual(expect.arrayContaining(taken));

  const crash = records.findIndex((it) => it.type === 'step' && it.stately.event.type === 'process.lost');
  expect(chartsOf(records.slice(0, crash))['tag@3']).toBe('ready');
  expect(chartsOf(records.slice(0, crash + 1))['tag@3']).toEqual({ degraded: { restarting: 'killing' } });

  const late = await connect(url);
  await late.seen('end');
  expect(late.records).toEqual(records);
});

test('a sidecar has its pid before it has shaken hands', async () => {
  const silent = sdkExtension('silent', '', {
    before: 'await new Promise(() => setInterval(() => {}, 1e6));',
  });
  const { host, seen } = testHost([silent]);
  const page = await connect((await inspected(host)).url);
  host.start().catch(() => {});
  const { pid } = await seen('sidecar.spawned');
  expect(isRunning(pid!)).toBe(true);
  await page.seen('host', ({ event }) => event.type === 'sidecar.spawned');
  expect(stateOf(page.records).sidecars['silent@1']).toMatchObject({ phase: 'initializing', pid });
});

test('a stream that was open before anyone listened has its progress, and then its outcome', async () => {
  const model = sdkExtension(
    'model',
    `providers: { 'fake/echo': { async *stream() { for (;;) yield { type: 'text', text: 'a' }; } } }`,
    { runtime: { capabilities: ['providers'] } },
  );
  const host = createHost({ home: scratch(), extensions: [{ path: model.path, required: true }] });
  onTestFinished(() => host.stop());
  await host.start();
  const chunks = host.stream('plugin/model/fake/echo', { messages: [] })[Symbol.asyncIterator]();
  await chunks.next();

  const page = await connect((await inspected(host)).url);
  const first = (await page.seen('holds')).holds[0]!.progress!;
  expect(first.chunks).toBeGreaterThan(0);
  for (let left = first.chunks + 1; left > 0; left--) await chunks.next();
  const later = await page.seen('holds', ({ holds }) => holds[0]!.progress!.chunks > first.chunks);
  expect(later.holds[0]!.progress!.durationMs).toBeGreaterThan(first.durationMs);

  await chunks.return!();
  await page.seen('host', ({ event }) => event.type === 'stream.finished' && event.outcome === 'cancelled');
});

test('attaching to a running host starts from its whole state, with what holds each generation', async () => {
  const { host, status } = await startedHost([tagger('a'), tagger('b')]);
  const pin = host.pin({ scope: 'alice' });
  await host.reload({ force: ['a'] });
  const page = await connect((await inspected(host)).url);

  expect((await page.seen('holds')).holds).toEqual([
    { generation: 1, kind: 'pin', scope: 'alice', count: 1 },
  ]);
  await page.seen('actor', ({ chart }) => chart === 'lease');
  expect(chartsOf(page.records)).toEqual({
    host: 'running',
    reload: 'idle',
    lease: 'free',
    'a@1': 'ready',
    'b@2': 'ready',
    'a@3': 'ready',
  });
  expect(stateOf(page.records)).toMatchObject({
    sidecars: { 'a@3': { extension: 'a', pid: status('a').pid, restarts: 0 } },
    generations: [
      { number: 1, sidecars: ['a@1', 'b@2'] },
      { number: 2, sidecars: ['a@3', 'b@2'] },
    ],
  });

  pin.release();
  await page.seen('holds', ({ holds }) => holds.length === 0);
  await page.seen('step', ({ stately }) => stately.event.type === 'xstate.done.actor.a@1');
  await page.seen('step', ({ stately }) => stately.snapshot.status === 'done');
  expect(chartsOf(page.records)).toEqual({
    host: 'running',
    reload: 'idle',
    lease: 'free',
    'b@2': 'ready',
    'a@3': 'ready',
  });
  expect(Object.keys(stateOf(page.records).sidecars)).toEqual(['b@2', 'a@3']);

  const { pid } = status('a');
  expect(await page.command({ type: 'restart', extension: 'b' })).toMatchObject({
    value: { started: ['b'] },
  });
  expect(status('a').pid).toBe(pid);
  expect(await page.command({ type: 'restart', extension: 'c' })).toMatchObject({
    ok: false,
    error: { message: expect.stringContaining('no extension "c"') },
  });
});

const panel = () =>
  sdkExtension(
    'panel',
    `intercept: { 'input.receive': async (_, { ui }) => void (await ui.form('pick', { fields: [{ key: 'token', kind: 'input' }] })) },
     actions: { who: (args, { scope }) => scope.length + ' ' + args.word },
     forms: { pick: (values, { log, scope }) => void log.info(scope.length + ' ' + values.token) }`,
    { runtime: { ...onInput, capabilities: ['ui'] } },
  );

test('forms and actions work in their scope, also one that looks like a secret', async () => {
  const scope = 'sk-live-0123456789abcdefghij';
  const { host } = await startedHost([panel()]);
  await host.intercept('input.receive', { text: '' }, { scope });
  const page = await connect((await inspected(host)).url);
  const [form] = (await page.seen('surfaces')).events;
  expect(form).toMatchObject({ key: 'panel:pick', scope: expect.stringMatching(/^\[redacted \w+\]$/) });
  const address = { extension: 'panel', scope: (form as { scope: string }).scope };

  expect(
    await page.command({ type: 'ui.action', ...address, action: 'who', args: { word: 'hi' } }),
  ).toMatchObject({ ok: true, value: { message: `${scope.length} hi` } });
  const submit = { type: 'ui.submit', ...address, surface: 'pick', values: { token: 'blue' } };
  expect(await page.command({ ...submit, scope: 'bob' })).toMatchObject({ ok: false });
  expect(await page.command(submit)).toMatchObject({ ok: true, value: { accepted: true } });
  await page.seen('host', ({ event }) => event.type === 'log' && event.message === `${scope.length} blue`);
  await page.seen('host', ({ event }) => event.type === 'ui.remove');
  expect(eventsOf(page.records, 'ui.remove')).toMatchObject([{ key: 'panel:pick', scope: address.scope }]);
  expect(JSON.stringify(page.records)).not.toContain(scope);
});

test('an option or a default that looks like a secret is not recorded, and is submitted as it was', async () => {
  const options = ['sk-live-0123456789abcdefghij', 'sk-live-9876543210abcdefghij'];
  const fields = [{ key: 'account', kind: 'select', options, default: options[1] }];
  const picker = sdkExtension(
    'picker',
    `actions: { show: (_, { ui }) => void ui.form('pick', ${JSON.stringify({ fields })}) },
     forms: { pick: ({ account }, { log }) => void log.info('chose ' + ${JSON.stringify(options)}.indexOf(account)) }`,
    { runtime: { capabilities: ['ui'] } },
  );
  const { host, seen } = await startedHost([picker]);
  await host.ui.invoke('/picker:show');
  const page = await connect((await inspected(host)).url);
  const [form] = (await page.seen('surfaces')).events as unknown as { payload: { fields: typeof fields } }[];
  const values = { account: form!.payload.fields[0]!.default };
  await page.command({ type: 'ui.submit', extension: 'picker', surface: 'pick', values });
  expect((await seen('log')).message).toBe('chose 1');
  expect(JSON.stringify(page.records)).not.toContain('sk-live');
});

test('a read-only server refuses every command', async () => {
  const { host, events } = await startedHost([panel()]);
  await host.intercept('input.receive', { text: '' });
  const page = await connect((await inspected(host, { readOnly: true })).url);
  const before = events.length;

  expect(page.hello).toMatchObject({ readOnly: true });
  const fields = { extension: 'panel', action: 'who', surface: 'pick', values: { token: 'x' } };
  for (const type of ['reload', 'restart', 'ui.action', 'ui.submit'])
    expect(await page.command({ type, ...fields })).toMatchObject({ error: { code: 'INSPECTOR_READ_ONLY' } });
  expect(events.slice(before)).toEqual([]);
});

test('close() tells the page, frees the port and leaves the host running', async () => {
  const { host } = await startedHost([]);
  const inspector = await inspected(host);
  const page = await connect(inspector.url);
  // The time that a page gets to take its last records must not run out on a busy machine.
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  await Promise.all([inspector.close(), inspector.close()]).finally(() => vi.useRealTimers());

  expect(await page.closed).toBe(1001);
  expect(page.records.at(-1)).toMatchObject({ type: 'end', reason: 'detached' });
  await host.intercept('input.receive', { text: '' });
  expect(inspector.trace().records).toEqual(page.records);
  await inspected(host, { port: Number(new URL(inspector.url).port) });
});

test('a host that has stopped is shown as such', async () => {
  const { host } = await startedHost([]);
  await host.stop();
  const page = await connect((await inspected(host)).url);
  await page.seen('end', ({ reason }) => reason === 'host-stopped');
  expect(chartsOf(page.records)).toEqual({ host: 'stopped', reload: 'stopped', lease: 'free' });
  expect(await page.command({ type: 'reload' })).toMatchObject({ error: { code: 'HOST_STOPPED' } });
});

test('the built package lets Node exit after close(), with connections open and a recording running', async () => {
  const script = join(scratch(), 'host.mjs');
  writeFileSync(
    script,
    `import { once } from 'node:events';
     import { connect } from 'node:net';
     import { createHost } from 'pillion';
     import { inspect, record } from 'pillion/inspect';
     const host = createHost({ extensions: [], home: import.meta.dirname });
     record(host);
     const inspector = await inspect(host);
     const { port, pathname } = new URL(inspector.url);
     const [silent, page] = [0, 1].map(() => connect(port, '127.0.0.1').on('error', () => {}));
     page.write('GET ' + pathname + 'socket HTTP/1.1\\r\\nHost: localhost\\r\\nConnection: Upgrade\\r\\nUpgrade: websocket\\r\\n' +
       'Sec-WebSocket-Version: 13\\r\\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\\r\\n\\r\\n');
     console.log(String(await once(page, 'data')).slice(0, 12));
     await inspector.close();`,
  );
  expect((await promisify(execFile)(process.execPath, [script], { timeout: 25_000 })).stdout).toBe(
    'HTTP/1.1 101\n',
  );
});

test('bad arguments are named', async () => {
  const { host } = testHost([]);
  const problem = async (...given: unknown[]) => (await rejection(inspect(...(given as [never])))).message;
  expect(await problem({})).toContain('not a host');
  expect(await problem(host, { readonly: true })).toBe(
    'inspect: there is no option "readonly". Did you mean "readOnly"?',
  );
  expect(await problem(host, { port: '80' })).toBe(
    'inspect: options.port: expected a whole number from 0 to 65535.',
  );
  expect(await problem(host, { address: '' })).toContain('must not be empty');
  expect(await problem(host, null)).toContain('expected an object');
  expect(await problem(host, { pageFolder: scratch() })).toContain('has no index.html');
  const port = Number(new URL((await inspected(host)).url).port);
  expect(await problem(host, { port })).toMatch(/cannot listen on 127.0.0.1.*EADDRINUSE/);
});
