import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { productizeHooks } from '../../src/entries/productize.js';
import { SimulatedClock } from '../../src/entries/testing.js';
import { ids, node, plain, project, run } from '../mcp/projects.js';
import { oldServer } from '../mcp/remote-servers.js';
import { plugin, tool } from '../openclaw/plugins.js';
import { folderWith, on } from '../plugins/plugin.js';
import { productizeExtension } from '../productize/peer.js';
import { appends, onInput, plainExtension, scratch, sdkExtension } from '../support/extensions.js';
import { isRunning, startedHost } from '../support/hosts.js';

const bash = (command) => ({ name: 'bash', arguments: JSON.stringify({ command }) });
const hello = plain(`serve({ hello: () => 'hi' });`);

/** Each gives what to list, a use of it, and the host's options. */
const dialects = {
  'the SDK': () => ({
    listed: sdkExtension('kit', appends('!'), { runtime: onInput }),
    use: async (host) =>
      expect((await host.intercept('input.receive', { text: 'a' })).payload.text).toBe('a!'),
  }),
  Reasonix: () => ({
    listed: plainExtension('kit', `on: { 'extension/intercept': () => ({ decision: 'block' }) }`, {
      runtime: { intercepts: ['tool.before'] },
    }),
    use: async (host) => expect(await host.intercept('tool.before', bash('ls'))).toMatchObject({ by: 'kit' }),
  }),
  'MCP on stdio': () => ({
    listed: project({ '.mcp.json': { mcpServers: { kit: node('kit.mjs') } }, 'kit.mjs': hello }).config,
    use: async (host) => expect(await run(host, 'kit__hello')).toBe('hi'),
  }),
  'remote MCP': async () => ({
    listed: { id: 'kit', mcp: { url: (await oldServer()).url } },
    use: async (host) => expect(await run(host, 'kit__hello')).toBe('hi'),
  }),
  OpenClaw: () => ({
    listed: plugin(
      'kit',
      `${tool('hello', "'hi'")} api.on('before_tool_call', (it) => ({ block: it.toolName === 'exec' }));`,
    ).path,
    async use(host) {
      expect(await host.intercept('tool.before', bash('ls'))).toMatchObject({ ok: false, by: 'kit' });
      expect(await host.invoke('tools', 'hello', {})).toMatchObject({ details: 'hi' });
    },
  }),
  Productize() {
    const before = `const subscribe = () => call('host.events.subscribe', { kinds: ['job.started'] });`;
    const extension = productizeExtension('kit', 'greeted: subscribe', {
      capabilities: ['events.read'],
      before,
    });
    return {
      listed: extension.path,
      options: { hooks: productizeHooks },
      async use(host) {
        const heard = extension.paramsOf('on_event').length;
        host.publish('job.queued', {});
        expect(host.snapshot().extensions[0].phase).toBe('asleep');
        host.publish('job.started', {});
        await host.flush();
        expect(extension.paramsOf('on_event').slice(heard)).toMatchObject([
          { event: { kind: 'job.started' } },
        ]);
      },
    };
  },
  'a plugin': () => ({
    listed: folderWith({
      '.claude-plugin/plugin.json': { name: 'box' },
      'hooks/hooks.json': { hooks: { PreToolUse: on(undefined, '! grep -q command || exit 2') } },
      '.mcp.json': { mcpServers: { kit: node('${CLAUDE_PLUGIN_ROOT}/kit.mjs') } },
      'kit.mjs': hello,
    }).path,
    async use(host) {
      expect((await host.intercept('tool.before', bash('ls'))).ok).toBe(false);
      expect(await run(host, host.list('tools')[0].id)).toBe('hi');
    },
  }),
};

test.each(Object.keys(dialects))(
  'an extension of %s is listed asleep, woken, and woken again',
  async (name) => {
    const { listed, use, options: own } = await dialects[name]();
    const options = { home: join(scratch(), 'home'), activation: 'on-demand', idleMs: 50, ...own };
    const first = await startedHost([listed], { ...options, idleMs: 60_000 });
    const tools = first.host.list('tools');
    await first.host.stop();

    const { host, events, pids, next } = await startedHost([listed], {
      ...options,
      timeouts: { shutdownMs: 30_000 },
    });
    expect(pids()).toEqual([]);
    expect(host.list('tools')).toEqual(tools);
    for (const woken of [1, 2]) {
      await use(host);
      if (host.snapshot().extensions.every(({ phase }) => phase !== 'asleep'))
        await next('sidecar.state', ({ phase }) => phase === 'asleep');
      expect(pids().length).toBeGreaterThanOrEqual(woken);
      expect(pids().filter(isRunning)).toEqual([]);
    }
    expect(host.snapshot().generation).toBe(1);
    expect(events.filter(({ type }) => type === 'warning')).toEqual([]);
  },
);

test('a server that offers nothing is started by each host and stays awake, since no call could wake it', async () => {
  const { config } = project({
    '.mcp.json': { mcpServers: { kit: node('kit.mjs') } },
    'kit.mjs': plain('serve({});'),
  });
  const clock = new SimulatedClock();
  const options = { home: join(scratch(), 'home'), activation: 'on-demand', idleMs: 0 };
  await (await startedHost([config], options)).host.stop();
  const { status } = await startedHost([config], { ...options, clock });
  await clock.advance(1_000);
  expect(status('kit').state).toBe('ready');
});

test('a wake waits a little for a tool that its server lists late, and not for good', async () => {
  const { config, folder } = project({
    '.mcp.json': { mcpServers: { kit: node('kit.mjs') } },
    'kit.mjs': plain(`import { existsSync } from 'node:fs';
      const tools = { early: () => 'early' };
      serve(tools, { 'tools/list'() {
        const listed = Object.keys(tools).map((name) => ({ name, inputSchema: { type: 'object' } }));
        if (!tools.late && !existsSync(process.env.GONE)) setTimeout(() => ((tools.late = () => 'late'), notify('tools/list_changed')), 20);
        return { tools: listed };
      } });`),
  });
  const gone = join(scratch(), 'gone');
  const entry = { path: config, env: { GONE: gone } };
  const options = { home: join(folder, '.home'), activation: 'on-demand' };
  const first = await startedHost([entry], options);
  await first.seen('generation.active', ({ generation }) => generation === 2);
  await first.host.stop();

  const second = await startedHost([entry], { ...options, timeouts: { graceMs: 20_000 } });
  expect([second.pids(), await run(second.host, 'kit__late')]).toEqual([[], 'late']);
  await second.host.stop();
  writeFileSync(gone, '');
  const { host } = await startedHost([entry], { ...options, timeouts: { graceMs: 50 } });
  expect([await run(host, 'kit__early'), ids(host)]).toEqual(['early', ['kit__early']]);
});
