import { expect, test } from 'vitest';
import { parseTrace } from '../../src/entries/inspect.js';
import { injectFault, replayTrace } from '../../src/entries/testing.js';
import { ofType, recorded } from '../inspect/support.js';
import { hostOf, run } from '../mcp/projects.js';
import { plugin, tool } from '../openclaw/plugins.js';
import { on, withHooks } from '../plugins/plugin.js';
import { productizeExtension, startedProductizeHost } from '../productize/peer.js';
import { appends, onInput, sdkExtension } from '../support/extensions.js';
import { collect, isRunning, rejection, startedHost } from '../support/hosts.js';
import { fakeHost, guard, tagger, watched } from './support.js';

test('a guard that hangs refuses calls until it is restarted, and the trace says why', async () => {
  const { host, clock, bash, ran } = await fakeHost([guard]);
  const recording = recorded(host);
  injectFault(host, { kind: 'hang', extension: 'guard' });
  const refused = rejection(bash('ls'));
  await clock.advance(300_000);
  expect([(await refused).code, ran]).toEqual(['CALL_TIMEOUT', []]);
  await host.waitFor('sidecar.state', ({ phase, restarts }) => phase === 'ready' && restarts === 1);
  await bash('ls');

  const { header, records } = recording.trace();
  const saved = parseTrace([header, ...records].map((it) => JSON.stringify(it)).join('\n'));
  expect(ofType(saved.records, 'fault')).toMatchObject([
    { id: 1, change: 'injected', key: 'guard@1', fault: { kind: 'hang', extension: 'guard' } },
    { id: 1, change: 'ended' },
  ]);
  expect(await replayTrace(recording.trace())).toMatchObject({ ok: true });
});

test('a delay lasts through a reload, holds streams too, and is lifted at once', async () => {
  const providers = { 'p/m': { stream: () => [{ type: 'text' as const, text: 'hi' }] } };
  const { host, clock, tagged } = await fakeHost([{ ...tagger('!'), providers }]);
  const slow = injectFault(host, { kind: 'slow', extension: 'tagger', ms: 1_000 });
  await host.reload({ force: true });
  const call = watched(tagged());
  await clock.advance(999);
  expect(call.isOver).toBe(false);
  await clock.advance(1);
  expect(call.isOver).toBe(true);

  const stream = watched(collect(host.stream('plugin/tagger/p/m', { messages: [] })));
  await clock.advance(500);
  expect(stream.isOver).toBe(false);
  await slow.undo();
  expect(await stream.promise).toContainEqual({ type: 'text', text: 'hi' });
});

test('a failed start rolls one reload back, unless it is undone', async () => {
  const { host } = await fakeHost([tagger('!')]);
  injectFault(host, { kind: 'fail-start', extension: 'tagger' });
  expect(await host.reload({ force: true })).toMatchObject({
    status: 'rolled-back',
    failed: [{ error: { code: 'SPAWN_FAILED', details: { injected: true } } }],
  });
  expect((await host.reload({ force: true })).status).toBe('committed');
  await injectFault(host, { kind: 'fail-start', extension: 'tagger' }).undo();
  expect((await host.reload({ force: true })).status).toBe('committed');
});

test('a killed guard that may not restart stays closed until the kill is undone', async () => {
  const { host, bash, ran } = await fakeHost([guard], { restart: { maxRestarts: 0 } });
  const kill = injectFault(host, { kind: 'kill', extension: 'guard' });
  await host.waitFor('sidecar.state', ({ state }) => state === 'stopped');
  await rejection(bash('ls'));
  expect(() => injectFault(host, { kind: 'hang', extension: 'guard' })).toThrow('is not running');
  await kill.undo();
  await bash('pwd');
  expect(ran).toEqual(['pwd']);
});

test('a fault that makes no sense is refused', async () => {
  const { host } = await fakeHost([guard]);
  const inject = (fault) => () => injectFault(host, fault);
  expect(inject({ kind: 'kill', extension: 'gaurd' })).toThrow(/no extension "gaurd".*guard/);
  expect(inject({ kind: 'melt', extension: 'guard' })).toThrow('"kind"');
  expect(inject({ kind: 'slow', extension: 'guard' })).toThrow('"ms"');
  expect(inject({ kind: 'kill', extension: 'guard', ms: 1 })).toThrow('"ms"');
  expect(inject(undefined)).toThrow('not an object');
  for (let left = 256; left > 0; left--) inject({ kind: 'fail-start', extension: 'guard' })();
  expect(inject({ kind: 'fail-start', extension: 'guard' })).toThrow('256 faults');
});

const formats = {
  async native() {
    const made = await startedHost([
      sdkExtension('kit', appends('!'), { runtime: { ...onInput, required: true } }),
    ]);
    return { ...made, call: () => made.host.intercept('input.receive', { text: '' }) };
  },
  async OpenClaw() {
    const made = await startedHost([plugin('kit', tool('echo', 'params')).path]);
    return { ...made, call: () => made.host.invoke('tools', 'echo', {}) };
  },
  async Productize() {
    const { path } = productizeExtension('kit', '', {
      hooks: [{ event: 'prompt.post_build', required: true }],
    });
    const made = await startedProductizeHost([{ path }]);
    const payload = { run_id: 'r', job_id: 'j', prompt_text: 'p', batch_params: {} };
    return { ...made, call: () => made.host.intercept('prompt.post_build', payload) };
  },
  async 'an MCP server'() {
    const made = await hostOf(`serve({ echo: () => 'hi' });`);
    return { ...made, call: () => run(made.host, 'kit__echo') };
  },
  async "a plugin's hooks"() {
    const made = await withHooks({ PreToolUse: on(undefined, 'true') });
    return { ...made, call: () => made.bash('ls') };
  },
};
test.for(Object.keys(formats))('real processes hang, die and fail to start: %s', async (format) => {
  const { host, call, seen, status } = await formats[format]();
  const [{ id: extension, pid }] = host.snapshot().extensions;
  const hang = injectFault(host, { kind: 'hang', extension });
  const waiting = call();
  await hang.undo();
  await waiting;

  injectFault(host, { kind: 'hang', extension });
  const lost = rejection(call());
  await new Promise(setImmediate);
  injectFault(host, { kind: 'fail-start', extension });
  injectFault(host, { kind: 'kill', extension });
  expect((await lost).message).toContain('killed by an injected fault');
  await seen('sidecar.state', ({ phase, restarts }) => phase === 'ready' && restarts > 0);
  expect([status(extension).restarts, pid !== undefined && isRunning(pid)]).toEqual([2, false]);
  await call();
});
