import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { terminal } from '../cli/pillion.js';
import { isRunning } from '../support/hosts.js';
import { productizeExtension, startedProductizeHost } from './peer.js';

const hooks = ['prompt.post_build'];
const appends = (tag: string) =>
  `execute_hook: ({ payload }) => ({ patch: { prompt_text: payload.prompt_text + '${tag}' } })`;
const promptOf = async (host) =>
  (await host.intercept('prompt.post_build', { prompt_text: 'hi' })).payload.prompt_text;

test('it is restarted after a crash, reloaded after an edit, and kept when the edit is broken', async () => {
  const extension = productizeExtension('decorator', appends('1'), { hooks });
  const { host, status, next } = await startedProductizeHost([extension]);

  const back = next('sidecar.state', ({ state }) => state === 'ready');
  process.kill(status('decorator').pid!, 'SIGKILL');
  await back;
  expect(await promptOf(host)).toBe('hi1');

  const turn = host.pin();
  extension.edit(appends('2'));
  expect((await host.reload()).status).toBe('committed');
  expect([await promptOf(turn), await promptOf(host)]).toEqual(['hi1', 'hi2']);

  const manifest = readFileSync(join(extension.path, 'extension.toml'), 'utf8');
  extension.write('extension.toml', `${manifest}timeout = "5"\n`);
  expect(await host.reload()).toMatchObject({
    status: 'rolled-back',
    failed: [
      { id: 'decorator', error: { code: 'MANIFEST_INVALID', details: { field: 'hooks[0].timeout' } } },
    ],
  });
  expect(await promptOf(host)).toBe('hi2');
});

test('a lax envelope is read, an id comes back with its type, and stray output gets no reply', async () => {
  const extension = productizeExtension(
    'lax',
    `hello: { accepted_capabilities: ['prompt.mutate'] },
    async execute_hook() {
      console.log('debugging');
      send({ method: 'host.events.publish', params: { kind: 'no id' } });
      const answers = await Promise.all([1, '1'].map((id) => call('host.tasks.list', { workflow: 'w' }, id)));
      send({ jsonrpc: undefined, id: 1, error: null, result: { Patch: { prompt_text: JSON.stringify(answers) } } });
      return new Promise(() => {});
    }`,
    { hooks, capabilities: ['tasks.read'] },
  );
  const { host, seen, warnings } = await startedProductizeHost([extension]);
  const error = {
    code: -32001,
    message: 'Capability denied',
    data: { method: 'host.tasks.list', required: ['tasks.read'], granted: ['prompt.mutate'] },
  };
  expect(JSON.parse(await promptOf(host))).toEqual([1, '1'].map((id) => ({ jsonrpc: '2.0', id, error })));
  expect(await seen('log')).toMatchObject({ source: 'stdout', message: 'debugging' });
  expect(warnings()[0]!.message).toContain('without an id');
  expect(extension.frames()).toHaveLength(4);
});

test('only a manifest with a period gets probes, and one that stays unhealthy is restarted', async () => {
  const members = `health_check: () => (existsSync('ill.log') ? { message: 'no database' } : { healthy: true })`;
  const sick = productizeExtension('sick', members, {
    subprocess: { health_check_period: '10ms' },
    before: `import { existsSync } from 'node:fs';`,
  });
  const unasked = productizeExtension('unasked');
  const { seen } = await startedProductizeHost([unasked, sick], { health: { intervalMs: 1 } });
  // Not before the cutover: a staged sidecar is never restarted.
  sick.write('ill.log', '');
  const { error } = await seen('sidecar.state', ({ phase }) => phase === 'unhealthy');
  expect(error!.message).toContain('no database');
  await seen('sidecar.state', ({ phase }) => phase === 'restarting');
  expect(unasked.paramsOf('health_check')).toEqual([]);
});

test('at shutdown its calls are refused, and it has the rest of its deadline to exit once stdin closes', async () => {
  const polite = productizeExtension(
    'polite',
    `async shutdown() { await call('host.events.publish', { kind: 'bye' }); return { acknowledged: true }; }`,
    {
      capabilities: ['events.publish'],
      subprocess: { shutdown_timeout: '20s' },
      before: `import { writeFileSync } from 'node:fs';
        process.stdin.on('end', () => setTimeout(() => writeFileSync('saved.log', ''), 900));`,
    },
  );
  const stubborn = productizeExtension('stubborn', 'shutdown: () => new Promise(() => {})', {
    subprocess: { shutdown_timeout: '50ms' },
    before: 'setInterval(() => {}, 1000);',
  });
  const { host, pids } = await startedProductizeHost([polite, stubborn], {
    productize: { shutdownReason: () => 'run_canceled' },
  });
  const heard: unknown[] = [];
  host.subscribe('*', (event) => heard.push(event));
  await host.stop();

  expect(polite.paramsOf('shutdown')).toEqual([{ reason: 'run_canceled', deadline_ms: 20_000 }]);
  expect(polite.frames().at(-1).error).toEqual({
    code: -32004,
    message: 'Shutdown in progress',
    data: { deadline_ms: 20_000 },
  });
  expect(heard).toEqual([]);
  expect(existsSync(join(polite.path, 'saved.log'))).toBe(true);
  expect(pids().filter(isRunning)).toEqual([]);
});

test('the command calls, checks and installs it, with no contract', async () => {
  const { path } = productizeExtension('decorator', appends('!'), { hooks });
  const { json, run } = terminal();
  expect(await json('call', path, 'prompt.post_build', '{"prompt_text":"hi"}')).toMatchObject({
    payload: { prompt_text: 'hi!' },
  });
  expect(await json('check', path)).toMatchObject({
    ok: true,
    checks: expect.arrayContaining([{ name: 'prompt.post_build', status: 'passed', detail: 'continue' }]),
  });
  const installed = await run('install', path, '--yes');
  expect(installed).toMatchObject({ code: 0, stdout: expect.stringContaining('prompt.mutate') });
  const doctor = await run('doctor');
  expect(doctor.code).toBe(0);
  expect(installed.stdout + installed.stderr + doctor.stdout).not.toContain('has no');
});
