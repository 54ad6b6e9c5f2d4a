import { cpSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { sourceOfOrigin } from '../../src/catalog/data/source.js';
import { testCatalog, writeFiles } from '../catalog/catalogs.js';
import { scratch } from '../support/extensions.js';
import { startedHost } from '../support/hosts.js';
import { keeper, kept, keptBy } from './keeper.js';

async function setUp() {
  const made = testCatalog({}, scratch());
  const { host } = await startedHost([], { catalog: made.catalog, home: undefined });
  const value = async (next?: string) => (await host.reload(), keptBy(host, next));
  return { ...made, host, value };
}

test('state and data belong to the source of an install, at any version', async () => {
  const { catalog, install, elsewhere, value } = await setUp();
  await install(keeper(elsewhere('first')));
  await value('token');
  keeper(elsewhere('first'), '2.0.0');
  await (await catalog.prepareUpdate('notes')).commit();
  expect(await value()).toBe('token');

  await catalog.uninstall('notes');
  await install(keeper(elsewhere('second')));
  expect(await value()).toBe(null);
  await value('other');
  await install(elsewhere('first'), { link: true });
  expect(await value()).toBe('token');
});

test('a purge deletes what one source has stored', async () => {
  const { catalog, install, elsewhere, value, home, host } = await setUp();
  for (const name of ['first', 'second']) {
    await install(keeper(elsewhere(name)));
    await value(name);
  }
  await expect(catalog.uninstall('notes', { prune: true } as never)).rejects.toThrow(/prune/);
  await catalog.uninstall('notes', { purge: true });
  await host.reload();
  expect(readdirSync(join(home, 'data'))).toHaveLength(1);
  await install(elsewhere('second'));
  expect(await value()).toBe(null);
  await install(elsewhere('first'));
  expect(await value()).toBe('first');
});

test("a workspace's copy, the user's and the bundled one are apart, in a rewind too", async () => {
  const { catalog, enable, install, bundled, elsewhere, workspace, value, host } = await setUp();
  keeper(bundled('notes'));
  await value('bundled');
  await install(keeper(elsewhere('notes')));
  expect(await value()).toBe(null);
  await value('user');
  const checkpoint = await host.workspace.checkpoint();
  await value('user 2');
  await enable(keeper(workspace('notes')));
  expect(await value()).toBe(null);
  await value('workspace');

  const undone = { extension: 'notes', key: 'value' };
  expect(await host.workspace.rewind(checkpoint)).toMatchObject({ state: [undone, undone], conflicts: [] });
  const text = async () => (await host.invoke('tools', 'keep', {})).content[0];
  expect(await text()).toMatchObject({ text: '[null,"workspace"]' });
  await catalog.disable(workspace('notes'));
  await host.reload();
  expect(await text()).toMatchObject({ text: '["user","user 2"]' });
});

test('a folder keeps its data through a rename, and a twin of a deleted one gets none', async () => {
  const [home, root] = [scratch(), scratch()];
  const at = (name: string) => [{ path: join(root, name), source: join(root, name) }];
  keeper(join(root, 'first'));
  await kept(at('first'), { home }, 'token');
  renameSync(join(root, 'first'), join(root, 'renamed'));
  expect(await kept(at('renamed'), { home })).toBe('token');
  rmSync(join(root, 'renamed'), { recursive: true });
  keeper(join(root, 'twin'));
  expect(await kept(at('twin'), { home })).toBe(null);
});

test('a fresh clone keeps its data, and a clone of another repository in its place gets none', async () => {
  const [home, clone] = [scratch(), join(scratch(), 'clone')];
  const from = (url: string) => {
    rmSync(clone, { recursive: true, force: true });
    writeFiles(clone, { '.git/config': `[core]\n\tbare = false\n[remote "origin"]\n\turl = ${url}\n` });
    const path = relative('.', keeper(join(clone, 'notes')));
    return [{ path, source: path }];
  };
  await kept(from('https://example.com/mine.git'), { home }, 'token');
  expect(await kept(from('https://example.com/theirs.git'), { home })).toBe(null);
  expect(await kept(from('git@example.com:mine'), { home })).toBe('token');

  const moved = join(scratch(), 'moved/notes');
  cpSync(clone, join(moved, '..'), { recursive: true });
  rmSync(clone, { recursive: true });
  expect(await kept([{ path: moved, source: moved }], { home })).toBe('token');
});

test('a listed folder may change, but another package gets none of its data', async () => {
  const [home, root] = [scratch(), scratch()];
  const listed = (folder: string, name: string) => [
    writeFiles(keeper(join(root, folder)), { 'package.json': { name } }),
  ];
  await kept(listed('1.0', '@mine/notes'), { home }, 'token');
  expect(await kept(listed('theirs', '@theirs/notes'), { home })).toBe(null);
  expect(await kept(listed('2.0', '@mine/notes'), { home })).toBe('token');
});

test('a folder in the home keeps its data when the home is restored elsewhere', async () => {
  const [first, second] = [join(scratch(), 'home'), join(scratch(), 'home')];
  const inHome = (home: string) => ({
    path: join(home, 'extensions/notes'),
    source: join(home, 'extensions/notes'),
  });
  keeper(inHome(first).path);
  await kept([inHome(first)], { home: first }, 'token');
  cpSync(first, second, { recursive: true });
  expect(await kept([inHome(second)], { home: second })).toBe('token');
});

test.each([
  ['git', 'https://example.com/a/r.git', 'git@Example.com:a/r', true],
  ['git', 'https://example.com/a/r/', 'ssh://git@example.com/a/r.git', true],
  ['git', '/srv/r', 'file:///srv/r', true],
  ['git', 'https://example.com/a/r', 'https://example.com/b/r', false],
  ['npm', '@a/notes', '@b/notes', false],
  ['tarball', '/in/notes-1.0.0.tgz', '/in/notes-2.1.0-rc.1.tar.gz', true],
  ['tarball', 'https://example.com/a/v1.2/notes.tgz', 'https://example.com/a/v1.3/notes.tgz', true],
  ['tarball', 'https://example.com/a/notes.tgz', 'https://example.com/b/notes.tgz', false],
  ['tarball', 'http://10.0.0.1/notes.tgz', 'http://10.0.0.2/notes.tgz', false],
  ['tarball', '/in/notes-1.0.0.tgz', '/in/notes-1.0.0-fork.tgz', false],
] as const)('the %s sources %s and %s are one: %s', (type, a, b, isSame) => {
  const first = sourceOfOrigin({ type, source: a, ref: 'v1' });
  expect(first === sourceOfOrigin({ type, source: b, ref: 'v2' })).toBe(isSame);
  expect(first).not.toBe(sourceOfOrigin({ type, source: a, subfolder: 'other' }));
});
