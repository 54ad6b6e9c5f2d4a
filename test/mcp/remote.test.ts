import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect, test, vi } from 'vitest';
import { rejection, startedHost } from '../support/hosts.js';
import { ids, project, run } from './projects.js';
import { newServer, oldServer, openPage, protectedServer } from './remote-servers.js';

const cli = join(import.meta.dirname, '../../dist/entries/cli.js');

test('remote servers of both eras are extensions, and each question finds the scope of its call', async () => {
  const [old, modern] = await Promise.all([oldServer(), newServer()]);
  const ask = vi.fn((_, { scope }) => ({ value: scope === 'ann' }));
  const { host } = await startedHost(
    [
      { id: 'old', mcp: { url: old.url } },
      { id: 'new', mcp: { url: modern.url } },
    ],
    { ui: { ask } },
  );
  const answers = await Promise.all(['ann', 'bob'].map((scope) => run(host, 'old__ask', {}, { scope })));
  expect(answers).toEqual(['accept', 'decline']);
  expect(await run(host, 'new__where', { region: 'north' })).toBe('north');

  const controller = new AbortController();
  const hanging = rejection(run(host, 'new__hang', {}, { signal: controller.signal }));
  await once(modern.events, 'hanging');
  controller.abort();
  await Promise.all([hanging, once(modern.events, 'cancelled')]);
});

test('a server that needs a sign-in names the command, and joins once that has run', async () => {
  const server = await protectedServer();
  const { folder, config } = project({ '.mcp.json': { mcpServers: { far: { url: server.url } } } });
  const ask = async ({ message }) => {
    const page = /Open (\S+)/.exec(message)?.[1];
    if (page) await openPage(page);
    return { value: true };
  };
  const options = { home: join(folder, 'home'), workspaceRoot: folder, watch: true, ui: { ask } };
  const { host, report, next } = await startedHost([config], options);
  const [, command] = /: npx pillion (login .*)/.exec(report.failed[0].error.hint);
  expect(ids(host)).toEqual([]);

  const joined = next('reload.finished', (event) => event.report.started.includes('far'));
  const login = spawn(process.execPath, [cli, ...command.replaceAll('"', '').split(' ')]);
  createInterface(login.stderr).on('line', (line) => {
    const page = /sign in: (\S+)/.exec(line)?.[1];
    if (page) void openPage(page);
  });
  expect(await once(login, 'exit')).toEqual([0, null]);
  await joined;
  expect(await run(host, 'far__hello')).toBe('hi');
  // This tool needs a wider scope, which is asked for within the call.
  expect([await run(host, 'far__ask'), server.signIns]).toEqual(['accept', 2]);
}, 120_000);
