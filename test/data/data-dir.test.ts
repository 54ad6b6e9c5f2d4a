import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createProcessLauncher } from '../../src/entries/index.js';
import { startTestHost } from '../../src/entries/testing.js';
import { writeFiles } from '../catalog/catalogs.js';
import { terminal } from '../cli/pillion.js';
import { scratch } from '../support/extensions.js';
import { startedHost, testHost } from '../support/hosts.js';
import { keeper, kept, keptBy } from './keeper.js';

test('the data folder outlasts a crash, a reload and the host', async () => {
  const [home, folder] = [scratch(), keeper(join(scratch(), 'notes'))];
  const host = await startTestHost({ extensions: [folder], home });
  onTestFinished(() => host.stop());
  await keptBy(host, 'one');
  await host.crash('notes');
  expect(await keptBy(host)).toBe('one');
  await host.reload({ extensions: [keeper(join(scratch(), 'next'), '2.0.0')] });
  expect(await keptBy(host)).toBe('one');
  await host.stop();
  expect(await kept([folder], { home })).toBe('one');
});

test('a process of every dialect has a private folder of its own as it starts', async () => {
  vi.stubEnv('PILLION_DATA_DIR', scratch());
  onTestFinished(() => void vi.unstubAllEnvs());
  const root = scratch();
  const folders = Object.entries({
    native: { 'pillion.json': { name: 'native', runtime: { command: 'node', args: ['index.mjs'] } } },
    reasonix: {
      'reasonix-plugin.json': {
        apiVersion: 'reasonix.io/plugin/v2',
        name: 'reasonix',
        version: '1.0.0',
        runtime: { command: process.execPath, args: ['index.mjs'] },
      },
    },
    productize: {
      'extension.json': {
        extension: {
          name: 'productize',
          version: '1.0.0',
          description: 'x',
          min_productize_version: '0.1.0',
        },
        subprocess: { command: 'node', args: ['index.mjs'] },
        security: { capabilities: [] },
      },
    },
    openclaw: { 'openclaw.plugin.json': { id: 'openclaw', configSchema: { type: 'object' } } },
  }).map(([name, files]) => writeFiles(join(root, name), { ...files, 'index.mjs': '' }));

  const seen = new Map();
  const launch = createProcessLauncher();
  const { host } = testHost(folders, {
    restart: { policy: 'never' },
    launcher(spec) {
      seen.set(spec.env.PILLION_DATA_DIR, statSync(spec.env.PILLION_DATA_DIR!).mode & 0o777);
      return launch(spec);
    },
  });
  await host.start().catch(() => {});
  expect([...seen.values()]).toEqual([0o700, 0o700, 0o700, 0o700]);
  expect(seen.has(process.env.PILLION_DATA_DIR)).toBe(false);
});

test('without a home that can be written, an extension runs, and is told why it has no folder', async () => {
  const root = writeFiles(scratch(), { file: '' });
  const folder = keeper(join(root, 'notes'));
  writeFiles(folder, {
    'pillion.json': {
      name: 'notes',
      runtime: { command: 'node', args: ['index.mjs'] },
      contributes: { tools: ['keep'] },
    },
  });
  const { host, seen } = await startedHost([folder], { home: join(root, 'file', 'home') });
  expect((await seen('warning')).error.code).toBe('STATE_UNAVAILABLE');
  expect(JSON.stringify(await host.invoke('tools', 'keep', {}).catch(String))).toContain('no data folder');
});

test('a damaged record of the owners is named, and nothing is handed out by guess', async () => {
  const [home, path] = [scratch(), keeper(join(scratch(), 'notes'))];
  await kept([path], { home }, 'one');
  const file = join(
    home,
    'owners',
    readdirSync(join(home, 'owners')).find((it) => it.endsWith('.json'))!,
  );
  writeFileSync(file, '{');
  await expect(startedHost([{ path, required: true }], { home })).rejects.toThrow(`${file} is corrupt`);
});

test('the command keeps the data of each folder apart, and --purge deletes that of an install', async () => {
  const { run, cwd } = terminal();
  for (const name of ['mine', 'theirs']) keeper(join(cwd, name));
  const call = async (folder, input = '{}') => (await run('call', folder, 'tools/keep', input)).stdout;
  await call('mine', '{"value":"token"}');
  expect(await call('theirs')).not.toContain('token');
  expect(await call('mine')).toContain('token');
  await run('install', './mine', '--link', '--yes');
  expect((await run('uninstall', 'notes', '--purge')).stdout).toContain('data are deleted');
  expect(await call('mine')).toContain('[null,null]');
});
