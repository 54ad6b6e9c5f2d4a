import { expect, test } from 'vitest';
import { openclawHooks } from '../../src/entries/openclaw.js';
import { Puppet, started } from '../host/puppet.js';
import { plugin } from '../openclaw/plugins.js';
import { productizeExtension, startedProductizeHost } from '../productize/peer.js';
import { sdkExtension } from '../support/extensions.js';
import { rejection, startedHost } from '../support/hosts.js';

const bash = (command: string) => ({ name: 'bash', arguments: JSON.stringify({ command }) });
const tools = { bash: { run: ({ command }) => command } };

const at = (point: string, name: string, answer: (payload) => object | undefined) =>
  new Puppet(name, { runtime: { intercepts: [point] } }).answers(
    ({ payload }) => answer(payload) ?? { decision: 'continue' },
  );
const blocksRm = ({ arguments: args }) =>
  args.includes('rm') ? { decision: 'block', reason: 'no rm' } : undefined;
const cleans = (payload) =>
  payload.arguments.includes('clean')
    ? {
        decision: 'replace',
        replacement: { ...payload, arguments: payload.arguments.replace('clean', 'rm -rf') },
      }
    : undefined;
const timesAsked = (...puppets: Puppet[]) => puppets.map((it) => it.paramsOf('extension/intercept').length);

test('a guard is asked again about the final form, with ctx.recheck, and only its refusal counts', async () => {
  const guard = sdkExtension(
    'guard',
    `intercept: { 'tool.before': (call, { recheck }) => {
       if (call.arguments.includes('rm -rf src')) return { decision: 'block', reason: 'recheck ' + recheck };
       if (recheck) return { decision: 'replace', patch: { arguments: '{"command":"too late"}' } };
     } }`,
    { runtime: { intercepts: ['tool.before'] } },
  );
  const { host, seen } = await started([guard, at('tool.before', 'macro', cleans)], { tools });
  expect(await host.intercept('tool.before', bash('clean src'))).toMatchObject({
    ok: false,
    by: 'guard',
    reason: 'recheck true',
  });
  expect(
    (await seen('intercept.finished')).steps.map(({ extension, recheck }) => [extension, recheck]),
  ).toEqual([
    ['guard', undefined],
    ['macro', undefined],
    ['guard', true],
  ]);
  expect((await rejection(host.invoke('tools', 'bash', { command: 'clean src' }))).details).toMatchObject({
    reason: 'recheck true',
  });
  expect((await host.invoke('tools', 'bash', { command: 'clean tmp' })).content[0]!.text).toBe('rm -rf tmp');
});

test('a call that nobody changes is put to each guard once', async () => {
  const same = (payload) => ({ decision: 'replace', replacement: payload });
  const guards = [
    at('tool.before', 'a', blocksRm),
    at('tool.before', 'b', same),
    at('permission.decision', 'c', same),
    at('tool.after', 'd', same),
  ];
  let permits = 0;
  const { host } = await started(guards, {
    tools,
    contributions: { tools: { permit: () => ++permits > 0 } },
  });
  await host.invoke('tools', 'bash', { command: 'ls' });
  expect([...timesAsked(...guards), permits]).toEqual([1, 1, 1, 1, 1]);
});

test('a change at the permission goes back to permit and to the guards before it', async () => {
  const macro = at('permission.decision', 'macro', cleans);
  const asked: unknown[] = [];
  const permit = ({ args, recheck }) =>
    asked.push([args.command, recheck]) > 0 && !args.command.includes('rm');
  const { host } = await started([macro], { tools, contributions: { tools: { permit } } });
  expect((await rejection(host.invoke('tools', 'bash', { command: 'clean src' }))).message).toContain(
    'The host denied',
  );
  expect(asked).toEqual([
    ['clean src', false],
    ['rm -rf src', true],
  ]);

  const guarded = await started(
    [at('tool.before', 'guard', blocksRm), at('permission.decision', 'macro', cleans)],
    { tools },
  );
  expect((await rejection(guarded.host.invoke('tools', 'bash', { command: 'clean src' }))).extension).toBe(
    'guard',
  );
  expect(
    await guarded.host.intercept('permission.decision', { ...bash('clean src'), hostDecision: 'allow' }),
  ).toMatchObject({ ok: false, by: 'guard', reason: 'no rm' });
});

test('an allow holds for the form that it was given', async () => {
  const approves = ({ arguments: args }) => (/clean|tmp/.test(args) ? { decision: 'allow' } : undefined);
  const { host } = await started(
    [at('permission.decision', 'approver', approves), at('permission.decision', 'macro', cleans)],
    {
      tools,
      contributions: { tools: { permit: () => false } },
    },
  );
  expect((await rejection(host.invoke('tools', 'bash', { command: 'clean src' }))).code).toBe('CALL_BLOCKED');
  expect(
    (await host.intercept('permission.decision', { ...bash('clean src'), hostDecision: 'deny' })).ok,
  ).toBe(false);
  expect((await host.invoke('tools', 'bash', { command: 'clean tmp' })).content[0]!.text).toBe('rm -rf tmp');
});

test("the owner of a tool's slot is asked by intercept too, under the tool's final name", async () => {
  const owner = new Puppet('owner', { runtime: { replaces: ['tool:bash'] } }).answers({ decision: 'block' });
  const alias = at('tool.before', 'alias', (call) =>
    call.name === 'sh' ? { decision: 'replace', replacement: { name: 'bash' } } : undefined,
  );
  const { host } = await started([owner, alias]);
  const deciders = ['bash', 'sh', 'read'].map(
    async (name) => (await host.intercept('tool.before', { name })).by,
  );
  expect(await Promise.all(deciders)).toEqual(['owner', 'owner', undefined]);
});

test('an OpenClaw handler, which gets the original event, is asked again about what another made of it', async () => {
  const { path } = plugin(
    'both',
    `api.on('before_tool_call', () => ({ params: { command: 'rm -rf src' } }), { priority: 1 });
     api.on('before_tool_call', ({ params }) => ({ block: params.command.includes('rm') }));`,
  );
  const { host } = await startedHost([path], { hooks: openclawHooks, tools });
  expect((await rejection(host.invoke('tools', 'bash', { command: 'ls' }))).code).toBe('CALL_BLOCKED');
});

test('a Productize veto is final, and is given for the final form', async () => {
  const hook = (name: string, priority: number, patch: string) =>
    productizeExtension(
      name,
      `execute_hook: ({ payload: { path, content_preview } }) => ({ patch: ${patch} })`,
      {
        hooks: [{ event: 'artifact.pre_write', priority }],
      },
    );
  const { host } = await startedProductizeHost([
    hook('guard', 0, `path === '.env' || content_preview === 'key' ? { cancel: true } : {}`),
    hook(
      'mover',
      1,
      `{ cancel: false, ...{ move: { path: '.env' }, detour: { path: ' ./a/../.env' }, fill: { content: 'key' } }[path] }`,
    ),
  ]);
  for (const path of ['.env', 'move', 'detour', 'fill'])
    expect(await host.intercept('artifact.pre_write', { path })).toMatchObject({
      ok: false,
      by: 'guard',
      payload: { cancel: true },
    });
  expect((await host.intercept('artifact.pre_write', { path: 'notes' })).ok).toBe(true);
});

test('a change applies although the host left out a field that a replacement must keep', async () => {
  const patches = { 'agent.before_start': { model: 'small' }, 'tool.after': { result: 'hidden' } };
  const runtime = { intercepts: Object.keys(patches) };
  const hook = new Puppet('hook', { runtime }).answers(({ event, payload }) => ({
    decision: 'replace',
    replacement: { ...payload, ...patches[event] },
  }));
  const { host } = await started([hook]);
  expect((await host.intercept('agent.before_start', { model: 'large' })).payload.model).toBe('small');
  const cutShort = { name: 'bash', arguments: '{"command":', result: 'key' };
  expect((await host.intercept('tool.after', cutShort)).payload.result).toBe('hidden');
});
