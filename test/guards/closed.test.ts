import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { defineHookPoint, standardHooks } from '../../src/entries/contract.js';
import { openclawHooks } from '../../src/entries/openclaw.js';
import { productizeHooks } from '../../src/entries/productize.js';
import { Puppet, started } from '../host/puppet.js';
import { plugin } from '../openclaw/plugins.js';
import { productizeExtension } from '../productize/peer.js';
import { plainExtension, scratch, sdkExtension } from '../support/extensions.js';
import { rejection, startedHost } from '../support/hosts.js';

const rm = { name: 'bash', arguments: '{"command":"rm -rf /"}' };
const hooks = { ...standardHooks, ...openclawHooks, ...productizeHooks };
const atTools = { runtime: { intercepts: ['tool.before'] } };
const block = `intercept: { 'tool.before': () => ({ decision: 'block', reason: 'no' }) }`;

/** Source that holds a process back until `open` is called. */
function latch() {
  const file = join(scratch(), 'open');
  const wait = `while (!process.getBuiltinModule('node:fs').existsSync(${JSON.stringify(file)})) await new Promise((resolve) => setTimeout(resolve, 10));`;
  return { wait, open: () => writeFileSync(file, '') };
}

/** In each dialect: a guard with this code before its handshake and this in its handler, and a call for it. */
const dialects = {
  pillion: (before: string, body: string) => ({
    ...sdkExtension(
      'guard',
      `intercept: { 'tool.before': () => { ${body}; return { decision: 'block' }; } }`,
      { ...atTools, before },
    ),
    call: ['tool.before', rm],
  }),
  reasonix(before: string, body: string) {
    const on = `on: { 'extension/intercept': () => { ${body}; return { decision: 'block' }; } }`;
    const { path } = plainExtension('guard', on, { before });
    const runtime = {
      command: process.execPath,
      args: [join(path, 'index.mjs')],
      intercepts: ['tool.before'],
    };
    writeFileSync(
      join(path, 'pillion.json'),
      JSON.stringify({ apiVersion: 'reasonix.io/plugin/v2', name: 'guard', runtime }),
    );
    renameSync(join(path, 'pillion.json'), join(path, 'reasonix-plugin.json'));
    return { path, call: ['tool.before', rm] };
  },
  productize: (before: string, body: string) => ({
    ...productizeExtension('guard', `execute_hook() { ${body}; return { patch: { cancel: true } }; }`, {
      hooks: ['artifact.pre_write'],
      before,
    }),
    call: ['artifact.pre_write', { path: 'a' }],
  }),
  openclaw: (before: string, body: string) => ({
    ...plugin('guard', `${before}\napi.on('before_tool_call', () => { ${body}; return { block: true }; });`),
    call: ['before_tool_call', { toolName: 'bash' }],
  }),
};

describe.each(Object.entries(dialects))('a guard in the %s format, listed as a plain string', (_, make) => {
  const ask = (caller, { call }) => caller.intercept(...call);

  test('refuses the call that it dies of, unless its entry says that it is optional', async () => {
    const guard = make('', 'process.exit(1)');
    const { host } = await startedHost([guard.path], { hooks });
    expect(await rejection(ask(host, guard))).toMatchObject({ code: 'EXTENSION_EXITED', extension: 'guard' });

    await host.reload({ extensions: [{ path: guard.path, required: false }] });
    expect(await ask(host, guard)).toMatchObject({
      ok: true,
      skipped: [{ extension: 'guard', code: 'EXTENSION_EXITED' }],
    });
  });

  test('is waited for while it starts, by a pin too, and the host is not', async () => {
    const { wait, open } = latch();
    const guard = make(wait, '');
    const { host, report } = await startedHost([guard.path], { hooks, timeouts: { graceMs: 1 } });
    expect(report.started).toEqual([]);
    using pin = host.pin();
    const answers = Promise.all([ask(host, guard), ask(pin, guard)]);
    open();
    expect(await answers).toMatchObject([
      { ok: false, by: 'guard', generation: 2 },
      { ok: false, by: 'guard', generation: 1 },
    ]);

    await host.reload({ force: true });
    expect(await ask(pin, guard)).toMatchObject({ ok: false, by: 'guard', generation: 1 });
  });

  test('refuses every call when it cannot start, and says why', async () => {
    const guard = make(`throw new Error('no licence');`, '');
    const { host, report } = await startedHost([guard.path], { hooks });
    expect(report).toMatchObject({ status: 'committed', failed: [{ id: 'guard' }] });
    expect(await rejection(ask(host, guard))).toMatchObject({
      code: 'EXTENSION_DOWN',
      extension: 'guard',
      message: expect.stringContaining('no licence'),
      hint: expect.stringContaining('required: false'),
    });
    expect((await host.intercept('input.receive', { text: 'hi' })).ok).toBe(true);
  });
});

test('a guard that never starts refuses a call when its time is up', async () => {
  const runtime = { intercepts: ['tool.before'], timeoutMillis: 20 };
  const guard = sdkExtension('guard', block, { runtime, before: latch().wait });
  const { host } = await startedHost([guard], { timeouts: { graceMs: 1, shutdownMs: 1 } });
  using pin = host.pin();
  for (const caller of [host, pin])
    expect((await rejection(caller.intercept('tool.before', rm))).message).toBe('"guard" is still starting.');
});

test('a call that waits for a starting guard goes to the successor that a reload starts', async () => {
  const { wait, open } = latch();
  const guard = sdkExtension('guard', block, { ...atTools, before: wait });
  const { host } = await startedHost([guard], { timeouts: { graceMs: 1, shutdownMs: 1 } });
  const early = host.intercept('tool.before', rm);
  await host.reload({ force: true });
  const answers = Promise.all([early, host.intercept('tool.before', rm)]);
  open();
  expect(await answers).toMatchObject([{ by: 'guard' }, { by: 'guard' }]);
});

test('a guard is not swapped for a folder whose manifest cannot be read, unless that is optional', async () => {
  const { host } = await startedHost([sdkExtension('guard', block, atTools)]);
  const { path } = sdkExtension('next', block, atTools);
  writeFileSync(join(path, 'pillion.json'), '{');
  expect((await host.reload({ extensions: [path] })).status).toBe('rolled-back');
  expect((await host.intercept('tool.before', rm)).by).toBe('guard');
  expect((await host.reload({ extensions: [{ path, required: false }] })).status).toBe('committed');
});

test('a change at the permission does not pass a guard of tool.before that has failed', async () => {
  const { path } = sdkExtension('guard', block, { ...atTools, before: 'process.exit(1);' });
  const macro = sdkExtension(
    'macro',
    `intercept: { 'permission.decision': () => ({ decision: 'replace', patch: ${JSON.stringify(rm)} }) }`,
    { runtime: { intercepts: ['permission.decision'], required: true } },
  );
  const { host } = await startedHost([path, macro]);
  const ask = () =>
    host.intercept('permission.decision', { name: 'bash', arguments: '{}', hostDecision: 'allow' });
  expect(await rejection(ask())).toMatchObject({ code: 'EXTENSION_DOWN', extension: 'guard' });
  await host.reload({ extensions: [{ path, required: false }, macro.path] });
  expect(await ask()).toMatchObject({ ok: true, skipped: [{ extension: 'guard' }] });
});

test('a guard that has failed stays one when its manifest breaks or its config is refused', async () => {
  const top = { configSchema: { type: 'object', required: ['policy'] } };
  const guard = sdkExtension('guard', block, { ...atTools, top });
  const { host } = await startedHost([guard]);
  expect((await rejection(host.intercept('tool.before', rm))).message).toContain('policy');
  guard.write('pillion.json', '{');
  expect((await host.reload()).status).toBe('rolled-back');
  expect((await rejection(host.intercept('tool.before', rm))).extension).toBe('guard');
});

test('`required: false` on the runtime or the subscription makes a guard optional, and invoke reports it', async () => {
  const runtimes = {
    whole: { intercepts: ['tool.before'], required: false },
    part: { intercepts: [{ point: 'tool.after', required: false }] },
  };
  const guards = Object.entries(runtimes).map(([name, runtime]) =>
    new Puppet(name, { runtime }).answers({ decision: 'nonsense' }),
  );
  const { host, seen } = await started(guards, { tools: { bash: { run: () => 'ran' } } });
  const skipped = ['whole', 'part'].map((extension) => ({ extension, code: 'PROTOCOL_VIOLATION' }));
  expect(await host.invoke('tools', 'bash', {})).toEqual({
    content: [{ type: 'text', text: 'ran' }],
    skipped,
  });
  expect(await seen('invoke.finished')).toMatchObject({ skipped });
});

test("a host's own point is closed when it is declared as a guard point", async () => {
  const payload = z.object({});
  const own = { closed: defineHookPoint({ payload, guard: true }), open: defineHookPoint({ payload }) };
  const guard = sdkExtension('guard', '', {
    runtime: { intercepts: Object.keys(own) },
    before: 'process.exit(1);',
  });
  const { host } = await startedHost([guard], { hooks: own });
  expect((await rejection(host.intercept('closed', {}))).extension).toBe('guard');
  expect((await host.intercept('open', {})).skipped).toEqual([
    { extension: 'guard', code: 'EXTENSION_DOWN' },
  ]);
});

test('one that only observes is no guard, and one whose setup finds a handler is', async () => {
  const runtime = { intercepts: ['tool.before'], restart: 'never' };
  const observer = sdkExtension('observer', `observe: { 'tool.before': () => process.exit(1) }`, { runtime });
  const late = sdkExtension('late', `setup: () => ({ ${block} })`, { runtime });
  const { host, seen } = await startedHost([observer, late]);
  expect((await host.intercept('tool.before', rm)).by).toBe('late');
  await seen('sidecar.state', ({ extension, state }) => extension === 'observer' && state === 'stopped');
  expect(await host.intercept('tool.before', rm)).toMatchObject({ by: 'late', skipped: [] });
});

test("an OpenClaw guard is asked at tool.before in a host that lacks OpenClaw's points", async () => {
  const { path } = plugin(
    'guard',
    `api.on('before_tool_call', ({ params, toolCallId }) => {
       if (params.command.includes('rm -rf')) return { block: true, blockReason: toolCallId };
       delete params.sudo;
       return { params: { timeout: 30, env: undefined } };
     });`,
  );
  const tools = { bash: { run: (args) => args } };
  for (const options of [{}, { hooks }]) {
    const { host } = await startedHost([path], { tools, ...options });
    const args = { command: 'ls', dryRun: true, sudo: true, env: {} };
    expect((await host.invoke('tools', 'bash', args)).structuredContent).toEqual({
      command: 'ls',
      dryRun: true,
      timeout: 30,
    });
    const refusal = await rejection(host.invoke('tools', 'bash', { command: 'rm -rf /' }, { callId: 'c1' }));
    expect(refusal.details).toMatchObject({ by: 'guard', reason: 'c1' });
  }
});
