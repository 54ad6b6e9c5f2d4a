import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { createCatalog } from '../../src/entries/catalog.js';
import { writeExtension, writeFiles } from '../catalog/catalogs.js';
import { cli, machine, quoted as q } from './confined.js';

test('a consent grants what the preview showed, and an update that asks for more needs another', async () => {
  const { root, user, home, workspaceRoot, key, probe, start } = machine();
  writeFiles(user, { 'docs/page': 'page' });
  const source = probe(join(root, 'source'), { sandbox: { read: ['~/docs'] } });
  const catalog = createCatalog({ home, workspaceRoot, sandbox: true });
  const install = await catalog.prepareInstall(source, { link: true });
  expect(install.preview).toMatchObject({
    isConfined: true,
    sandbox: { read: ['~/docs'], write: [], network: false },
  });
  await install.commit();
  const { attempt, host } = await start([], { catalog });
  expect([await attempt(`read(${q(`${user}/docs/page`)})`), await attempt(`read(${q(key)})`)]).toEqual([
    'page',
    'ENOENT',
  ]);

  probe(source, { sandbox: { read: ['~/docs', '~/.ssh'] } });
  const { failed } = await host.reload();
  expect(failed[0].error.message).toContain('In a sandbox, it now asks to read "~/.ssh".');
  expect(await attempt(`read(${q(key)})`)).toBe('ENOENT');
  await (await catalog.prepareEnable('probe')).commit();
  await host.reload();
  expect(await attempt(`read(${q(key)})`)).toBe('secret');
});

test('a server that drops sandboxEnabled needs a new consent', async () => {
  const { home, workspaceRoot } = machine();
  const list = (more) =>
    writeFiles(workspaceRoot, { '.mcp.json': { mcpServers: { kit: { command: 'true', ...more } } } });
  list({ sandboxEnabled: true });
  const catalog = createCatalog({ home, workspaceRoot });
  await (await catalog.prepareEnable(join(workspaceRoot, '.mcp.json'))).commit();
  list({});
  const { records } = await catalog.discover();
  expect(records).toMatchObject([
    { state: 'needs-consent', reason: expect.stringContaining('no longer has "kit" run in a sandbox') },
  ]);
});

test('an install does not run the Python that an extension brings, since a host may confine it later', async () => {
  const { root, home, workspaceRoot } = machine();
  const source = writeExtension(join(root, 'source'), 'snake', { command: 'python3', args: ['main.py'] });
  writeFiles(source, {
    'main.py': '',
    'requirements.txt': '--no-index\nshout',
    '.venv/bin/python': `#!/bin/sh\n: > ${root}/ran`,
  });
  chmodSync(join(source, '.venv/bin/python'), 0o755);
  // With no Python to be found, no other environment is made, and so it keeps its own.
  vi.stubEnv('PATH', root);
  const { folder } = await (await createCatalog({ home, workspaceRoot }).prepareInstall(source)).commit();
  expect([join(root, 'ran'), join(folder, '.venv/bin/python')].map(existsSync)).toEqual([false, true]);
});

test('the preview and doctor say who is confined', async () => {
  const { root, home, workspaceRoot } = machine();
  const pillion = (...args) =>
    execFileSync(process.execPath, [cli, ...args, '--home', home], {
      cwd: workspaceRoot,
      encoding: 'utf8',
      stdio: 'pipe',
    });
  const source = writeExtension(join(root, 'source'), 'shut', { sandbox: { network: true } });
  expect(pillion('install', source, '--sandbox', '--yes')).toMatch(
    /in a sandbox +asks to use the network[^]*CONFINED/,
  );
  const catalog = createCatalog({ home, workspaceRoot });
  await (await catalog.prepareInstall(writeExtension(join(root, 'other'), 'open'))).commit();
  expect(await catalog.doctor()).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ id: 'shut', message: 'It is confined, and may also use the network.' }),
      expect.objectContaining({ id: 'open', message: expect.stringContaining('not confined') }),
    ]),
  );
  vi.stubEnv('PATH', root);
  expect(await catalog.doctor()).toContainEqual(
    expect.objectContaining({ level: 'error', hint: expect.stringContaining('Install bubblewrap') }),
  );
});

test('one that runs on demand begins asleep with what its manifest was granted', async () => {
  const { root, home, workspaceRoot, probe, start } = machine();
  const catalog = createCatalog({ home, workspaceRoot, sandbox: true, activation: 'on-demand' });
  const source = probe(join(root, 'source'), { sandbox: { network: true } });
  await (await catalog.prepareInstall(source, { link: true })).commit();
  await (await start([], { catalog })).host.stop();
  const { status, attempt } = await start([], { catalog });
  expect(status('probe')).toMatchObject({ phase: 'asleep', sandbox: { network: true } });
  expect(await attempt('6 * 7')).toBe(42);
});
