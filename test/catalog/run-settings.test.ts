import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { terminal } from '../cli/pillion.js';
import { scratch, sdkExtension } from '../support/extensions.js';
import { rejection, startedHost } from '../support/hosts.js';
import { testCatalog, writeExtension } from './catalogs.js';

const confined = { read: [], write: [], network: false };
const formatIn = (home) => JSON.parse(readFileSync(join(home, 'catalog.json'), 'utf8')).formatVersion;

test("the user's settings add up over the catalog's, outlast an update, and go with an uninstall", async () => {
  const { catalog, install, elsewhere, record } = testCatalog({ idleMs: 5, limits: { memoryMb: 64 } });
  await install(writeExtension(elsewhere('a'), 'a'));
  await catalog.configure('a', { sandbox: true, limits: { callMs: 9 } });
  await catalog.configure('A', { limits: { memoryMb: false } });
  writeExtension(elsewhere('a'), 'a', {}, { version: '2.0.0' });
  await (await catalog.prepareUpdate('a')).commit();
  const set = { idleMs: 5, sandbox: true, limits: { memoryMb: false, callMs: 9 } };
  expect((await record('a')).runSettings).toEqual(set);
  expect((await install(elsewhere('a'), { link: true })).runSettings).toEqual(set);

  await catalog.uninstall('a');
  expect((await install(elsewhere('a'))).runSettings).toEqual({ idleMs: 5, limits: { memoryMb: 64 } });
});

test('only while it holds settings has the catalog a format that the first release refuses', async () => {
  const { catalog, home, install, elsewhere } = testCatalog();
  await install(writeExtension(elsewhere('a'), 'a'));
  expect(formatIn(home)).toBe(1);
  await (await catalog.prepareInstall(writeExtension(elsewhere('b'), 'b'))).commit({ sandbox: true });
  expect(formatIn(home)).toBe(2);
  expect((await catalog.configure('b', null)).runSettings).toBeUndefined();
  expect(formatIn(home)).toBe(1);
});

test("a repository's copy of an id gets the user's restraints on that id, and none of the grants", async () => {
  const { catalog, install, elsewhere, workspace, enable } = testCatalog();
  await install(writeExtension(elsewhere('a'), 'a'));
  await catalog.configure('a', { sandbox: { network: true }, limits: { memoryMb: 64, callMs: false } });
  const copy = await enable(writeExtension(workspace('a'), 'a'));
  expect(copy.runSettings).toEqual({ sandbox: true, limits: { memoryMb: 64 } });
  expect((await rejection(catalog.configure('a', { sandbox: false }))).code).toBe('DUPLICATE_EXTENSION');
});

test('a wrong setting is refused, and nothing is stored', async () => {
  const { catalog, install, elsewhere, record } = testCatalog();
  await install(writeExtension(elsewhere('a'), 'a'));
  expect((await rejection(catalog.configure('a', { sandbx: true }))).message).toMatch(/sandbx.*sandbox/);
  expect((await record('a')).runSettings).toBeUndefined();
  expect(() => testCatalog({ limits: { memoryMb: 1 } })).toThrow(/options\.limits\.memoryMb/);
});

test('a changed setting restarts its extension at the next reload, whether named or from the catalog', async () => {
  const { catalog, install } = testCatalog({}, scratch());
  await install(sdkExtension('a', '').path, { link: true });
  const { path } = sdkExtension('b', '');
  const { host } = await startedHost([{ path }], { catalog });
  await catalog.configure('a', { limits: { callMs: 9_000 } });
  expect((await host.reload()).started).toEqual(['a']);
  expect((await host.reload({ extensions: [{ path, limits: { callMs: 9_000 } }] })).started).toEqual(['b']);
  expect((await host.reload()).status).toBe('unchanged');
});

test('the command line sets, shows and forgets them', async () => {
  const { cwd, run, json } = terminal();
  await run('install', writeExtension(join(cwd, 'a'), 'a'), '--yes', '--sandbox', '--memory-mb', '64');
  const paths = ['--allow-read', 'x,y', '--allow-read', 'z'];
  const { record } = await json('configure', 'a', '--on-demand', '--call-ms', 'none', ...paths);
  expect(record.runSettings).toEqual({
    activation: 'on-demand',
    sandbox: { ...confined, read: [join(cwd, 'x,y'), join(cwd, 'z')] },
    limits: { memoryMb: 64, callMs: false },
  });
  expect((await run('show', 'a')).stdout).toMatch(/limits +memory-mb 64, call-ms none/);
  expect((await json('configure', 'a', '--no-sandbox')).record.runSettings.sandbox).toBe(false);
  expect((await json('configure', 'a', '--reset')).record.runSettings).toBeUndefined();

  for (const [flags, said] of [
    [['--memory-mb', '1G'], '--memory-mb: "1G" is not a whole number'],
    [['--memory-mb', '1'], '--memory-mb: expected a whole number of MiB from 16'],
    [['--no-sandbox', '--allow-network'], 'leaves nothing to allow'],
    [[], 'Give either settings or --reset'],
  ] as const)
    expect(await run('configure', 'a', ...flags)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(said),
    });
});
