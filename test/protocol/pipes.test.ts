import { expect, test } from 'vitest';
import { guardPuppet, Puppet, started } from '../host/puppet.js';
import { onInput, plainExtension, sdkExtension } from '../support/extensions.js';
import { collect, rejection } from '../support/hosts.js';

const hi = { text: 'hi' };
const required = { ...onInput, required: true, timeoutMillis: 60_000 };
const before = `import { writeSync } from 'node:fs'; import { once } from 'node:events';
  const put = async (text) => process.stdout.write(text) || once(process.stdout, 'drain');
  const answer = (id, text) => JSON.stringify({ jsonrpc: '2.0', id, result: { decision: 'replace', replacement: { text } } });`;
const intercepting = (body: string, more = '') =>
  plainExtension('raw', `on: { async 'extension/intercept'({ payload }, { id }) { ${body} } }`, {
    runtime: required,
    before: before + more,
  });
const bystander = () => new Puppet('calm', { runtime: { intercepts: ['tool.before'], required: true } });

test('a character that arrives one byte per write is whole', async () => {
  const raw = intercepting(`for (const byte of Buffer.from(answer(id, 'né 日本 🎉') + '\\n')) {
    writeSync(1, Buffer.of(byte));
    await new Promise((resolve) => setTimeout(resolve, byte > 127 ? 2 : 0));
  }`);
  const { host } = await started([raw]);
  expect((await host.intercept('input.receive', hi)).payload.text).toBe('né 日本 🎉');
});

test('100 MB with no newline is refused at the frame limit, and ends that sidecar only', async () => {
  const raw = intercepting(`for (let i = 0; i < 100; i++) await put('x'.repeat(1e6));`);
  const { host, status } = await started([raw, bystander()], { restart: { policy: 'never' } });
  expect(await rejection(host.intercept('input.receive', hi))).toMatchObject({
    code: 'FRAME_TOO_LARGE',
    extension: 'raw',
    message: expect.stringContaining('8 MiB'),
  });
  expect(status('raw').state).not.toBe('ready');
  expect((await host.intercept('tool.before', { name: 'ls' })).ok).toBe(true);
  expect(status('calm')).toMatchObject({ state: 'ready', restarts: 0 });
});

test('stray lines before and after the handshake are logged with a hint', async () => {
  const raw = intercepting(
    `console.log('{"level":"info"}'); return { decision: 'block' };`,
    `console.log('loading');`,
  );
  const { host, logs } = await started([raw]);
  expect((await host.intercept('input.receive', hi)).outcome).toBe('block');
  const stray = {
    extension: 'raw',
    source: 'stdout',
    level: 'warn',
    hint: expect.stringContaining('stderr'),
  };
  expect(logs()).toMatchObject([
    { ...stray, message: 'loading' },
    { ...stray, message: '{"level":"info"}' },
  ]);
});

test('console.log under the SDK arrives by stderr', async () => {
  const chatty = sdkExtension('chatty', `intercept: { 'input.receive'() { console.log('got it'); } }`, {
    runtime: required,
  });
  const { host, seen, logs } = await started([chatty]);
  await host.intercept('input.receive', hi);
  await seen('log');
  expect(logs()).toMatchObject([{ source: 'stderr', message: 'got it' }]);
});

test('the last answer before an exit counts, behind noise and without its newline', async () => {
  const raw = intercepting(
    `process.stdout.write('x\\n'.repeat(20_000) + answer(id, 'bye'), () => process.exit(3));`,
  );
  const { host } = await started([raw], { restart: { policy: 'never' } });
  expect((await host.intercept('input.receive', hi)).payload.text).toBe('bye');
});

test('a stream that was held back for its reader is whole, though its provider has exited', async () => {
  const peer = new Puppet('model', {
    runtime: { capabilities: ['providers'] },
    hello: { providers: [{ ref: 'plugin/model/a/b' }] },
  });
  const { host, seen } = await started([peer], { restart: { policy: 'never' } });
  const reader = host.stream('plugin/model/a/b', { messages: [] })[Symbol.asyncIterator]();
  const first = reader.next();
  const { streamId } = (await peer.got('extension/provider/stream/open')).params;
  const chunk = { type: 'text', text: 'x'.repeat(1000) };
  for (let seq = 1; seq <= 1100; seq++)
    peer.send({ method: 'extension/provider/stream/chunk', params: { streamId, seq, chunk } });
  peer.send({ method: 'extension/provider/stream/end', params: { streamId, lastSeq: 1100 } });
  await first;
  peer.exit(0);
  await seen('sidecar.state', ({ state }) => state === 'stopped');
  expect(await collect(reader)).toHaveLength(1099);
});

test.each([
  ['noise', `'noise\\n'.repeat(5000)`],
  ['requests', `'{"jsonrpc":"2.0","id":1,"method":"host/nope"}\\n'.repeat(1000)`],
  [
    'nesting',
    `'{"jsonrpc":"2.0","method":"pillion/log","params":' + '['.repeat(5e5) + ']'.repeat(5e5) + '}\\n'`,
  ],
])('an endless flood of %s holds up no other sidecar, and is reported at a bounded rate', async (_, text) => {
  const raw = intercepting(
    `const text = ${text};
    if (payload.text === 'stop') return ((flooding = false), { decision: 'block' });
    void (async () => { while (flooding) { await put(text); await new Promise(setImmediate); } })();
    return { decision: 'continue' };`,
    'let flooding = true;',
  );
  // With its time standing still, all reports fall into one second.
  const clock = { now: () => 0, setTimeout, clearTimeout };
  const { host, events, status } = await started([raw, bystander()], { clock });
  const reports = () => events.filter(({ type }) => type === 'log' || type === 'warning');
  await host.intercept('input.receive', hi);
  await expect.poll(() => reports().length, { timeout: 30_000 }).toBeGreaterThan(1);
  for (let count = 0; count < 50; count++) {
    expect((await host.intercept('tool.before', { name: 'ls' })).ok).toBe(true);
    await new Promise(setImmediate);
  }
  expect((await host.intercept('input.receive', { text: 'stop' })).outcome).toBe('block');
  expect(reports().length).toBeLessThanOrEqual(552);
  expect(status('raw')).toMatchObject({ state: 'ready', restarts: 0 });
});

test('half a million invalid items in one frame fail that frame only', async () => {
  const peer = guardPuppet({ runtime: { intercepts: ['context.prepare'] } });
  const { host } = await started([peer]);
  const many = Array(500_000).fill(1);
  const ask = () => rejection(host.intercept('context.prepare', { messages: [] }));
  peer.answers({ decision: 'replace', replacement: { messages: many } });
  expect((await ask()).message).toContain('replacement.messages[0]');
  peer.answers({ decision: 'replace', externalized: many });
  expect((await ask()).message).toContain('result.externalized[0]');
});
