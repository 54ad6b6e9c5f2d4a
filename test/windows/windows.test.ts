import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, openSync, renameSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createCatalog } from '../../src/entries/catalog.js';
import { leavesAChild, stubborn } from '../actors/stubborn.js';
import { puppet, say } from '../generations/puppet.js';
import { folderWith, hostWith, on } from '../plugins/plugin.js';
import { scratch } from '../support/extensions.js';
import { isRunning, rejection, startedHost } from '../support/hosts.js';
import { place } from '../workspace/places.js';

const launcher = (script: string) => `@"${process.execPath}" "%~dp0${script}" %*\r\n`;
const allEnd = (pids: number[]) => vi.waitFor(() => expect(pids.filter(isRunning)).toEqual([]), 20_000);
const childOf = async ({ seen }) =>
  Number((await seen('log', ({ message }) => message.startsWith('child '))).message.slice(6));

describe.runIf(process.platform === 'win32')('on Windows', () => {
  test('a .cmd launcher in a path with spaces starts the real server, and both go at stop', async () => {
    const a = puppet('a', {
      runtime: { command: './run it.cmd', args: ['an argument & more'], required: true },
      before: `console.error('child ' + process.pid); console.error(process.argv[2]);`,
    });
    a.write('run it.cmd', launcher('index.mjs'));
    renameSync(a.path, `${a.path} with spaces`);
    const made = await startedHost([`${a.path} with spaces`]);
    expect(await say(made.host)).toBe('hi a1');
    await made.seen('log', ({ message }) => message === 'an argument & more');
    const both = [made.status('a').pid!, await childOf(made)];
    expect(new Set(both.filter(isRunning)).size).toBe(2);
    await made.host.stop();
    expect(both.filter(isRunning)).toEqual([]);
  });

  test('a stubborn sidecar is killed with its child', async () => {
    const made = await startedHost([stubborn('a')], { timeouts: { shutdownMs: 100 } });
    const both = [made.status('a').pid!, await childOf(made)];
    expect(both.filter(isRunning)).toEqual(both);
    await made.host.stop();
    await allEnd(both);
  });

  test('a stubborn server behind a .cmd launcher is killed with it', async () => {
    const a = stubborn('a');
    a.write('run.cmd', launcher('index.mjs'));
    a.manifest({ command: './run.cmd', args: [] });
    const made = await startedHost([a], { timeouts: { shutdownMs: 100 } });
    const child = await childOf(made);
    expect(isRunning(child)).toBe(true);
    await made.host.stop();
    await allEnd([child]);
  });

  test('a host that is killed leaves no sidecar, no child of one, and no server behind a launcher', async () => {
    const behind = puppet('b', {
      runtime: { command: './run.cmd', args: [] },
      before: `${leavesAChild()} console.error('child ' + process.pid); process.stdin.on('end', process.exit);`,
    });
    behind.write('run.cmd', launcher('index.mjs'));
    const root = scratch();
    writeFileSync(
      join(root, 'host.mjs'),
      `import { createHost } from 'pillion';
      const host = createHost({ extensions: process.argv.slice(2), home: 'home' });
      host.events$.subscribe(({ type, pid, state, message }) => {
        if (type === 'log' && message.startsWith('child ')) console.log(message.slice(6));
        if (type === 'sidecar.state' && state === 'ready') console.log(pid);
      });
      await host.start();`,
    );
    const host = spawn(process.execPath, ['host.mjs', stubborn('a').path, behind.path], { cwd: root });
    onTestFinished(() => void host.kill());
    const pids: number[] = [];
    for await (const line of createInterface(host.stdout)) if (pids.push(Number(line)) === 5) break;
    expect(new Set(pids.filter(isRunning)).size).toBe(5);
    host.kill();
    await once(host, 'exit');
    await allEnd(pids);
  });

  test('an MCP server is found as a .cmd on PATH, and never in its working folder', async () => {
    const server = JSON.stringify(new URL('../mcp/plain-server.mjs', import.meta.url));
    const bin = folderWith({
      'server.mjs': `import { serve } from ${server}; serve({ who: () => 'the real one' });`,
      'server.cmd': launcher('server.mjs'),
      server: '#!/bin/sh',
    }).path;
    const cwd = folderWith({ 'server.cmd': '@echo > ran', 'missing.cmd': '@echo > ran' }).path;
    const env = { PATH: [bin, '${pAtH}'].join(delimiter) };
    const { host, report } = await startedHost(
      ['server', 'missing'].map((id) => ({ id, mcp: { command: id, cwd, env } })),
    );
    expect(existsSync(join(cwd, 'ran'))).toBe(false);
    expect(await host.invoke('tools', 'server__who', {})).toMatchObject({
      content: [{ text: 'the real one' }],
    });
    expect(report.failed).toMatchObject([{ id: 'missing', error: { code: 'SPAWN_FAILED' } }]);
  });

  test.each([
    { command: 'node', args: ['${CLAUDE_PLUGIN_ROOT}/no.mjs', 'Not today.'] },
    { command: 'node "${CLAUDE_PLUGIN_ROOT}\\no.mjs" "Not today."', shell: 'cmd' },
    { command: 'node "%CLAUDE_PLUGIN_ROOT%\\no.mjs" "Not today."', shell: 'cmd' },
  ])("a plugin's hook blocks a call: %j", async (hook) => {
    const files = {
      ...(hook.shell
        ? {
            'reasonix-plugin.json': {
              apiVersion: 'reasonix.io/plugin/v2',
              name: 'kit',
              contributes: { hooks: { PreToolUse: [hook] } },
            },
          }
        : { 'hooks/hooks.json': { hooks: { PreToolUse: on('Bash', hook) } } }),
      'no.mjs': 'console.error(process.argv[2]); process.exitCode = 2;',
    };
    const { bash, ran } = await hostWith([folderWith(files, 'my kit').path]);
    expect((await rejection(bash('ls'))).message).toMatch(/: Not today\.$/);
    expect(ran).toEqual([]);
  });

  test('a write waits for a reader that has the file open', async () => {
    const here = place({ a: 'old' });
    const { workspace } = here.host();
    await workspace.write('b', '');
    const reader = openSync(join(here.root, 'a'), 'r');
    const write = workspace.write('a', 'new');
    await vi.waitUntil(() => Object.entries(here.tree()).some(([, text]) => text.endsWith(' new')), {
      interval: 5,
      timeout: 20_000,
    });
    expect(here.text('a')).toBe('old');
    closeSync(reader);
    await write;
    expect(here.text('a')).toBe('new');
  });

  test("an install runs no dependency's prepare script", async () => {
    const ran = join(scratch(), 'ran');
    const { path } = folderWith({
      'pillion.json': { name: 'a', runtime: { command: 'node', args: ['index.mjs'] } },
      'index.mjs': '',
      'package.json': { dependencies: { lib: 'file:lib' } },
      'lib/package.json': { name: 'lib', version: '1.0.0', scripts: { prepare: `echo > ${ran}` } },
    });
    const pending = await createCatalog({ home: scratch() }).prepareInstall(path);
    const { state } = await pending.commit();
    expect(existsSync(ran)).toBe(false);
    expect(state).toBe('enabled');
  });
});
