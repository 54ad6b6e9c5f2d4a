import {
  appendFileSync,
  existsSync,
  readFileSync,
  renameSync,
  rmSync,
  utimesSync,
  readdirSync,
  writeFileSync,
} from 'node:fs';
import { basename, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { onInput, scratch } from '../support/extensions.js';
import { testHost } from '../support/hosts.js';
import { manifest, testCatalog, writeExtension, writeFiles } from './catalogs.js';

const read = (folder: string, ...paths: string[]) =>
  paths.map((path) => existsSync(join(folder, path)) && readFileSync(join(folder, path), 'utf8'));

async function installed(shipped: Record<string, string> = {}) {
  const made = testCatalog();
  const source = writeFiles(writeExtension(made.elsewhere('a'), 'a'), shipped);
  const { folder } = await made.install(source);
  const prepare = (files = {}) => {
    writeFiles(source, { 'index.mjs': '// 2', ...files });
    return made.catalog.prepareUpdate('a');
  };
  const update = async (files?) => (await (await prepare(files)).commit()).folder;
  return { ...made, source, folder, prepare, update };
}

describe('what an extension has made in its folder', () => {
  it('is in the next version, which has its own code', async () => {
    const { folder, source, update, catalog, inHome } = await installed({
      'seed.json': '[]',
      'gone.txt': '',
    });
    const made = {
      'notes.db': '1',
      'notes.json': '2',
      '.data/a/b': '3',
      'node_modules/.cache/c': '4',
      'seed.json': '5',
    };
    writeFiles(folder, made);
    expect([(await catalog.prepareUpdate('a')).preview.unchanged, await catalog.doctor()]).toEqual([
      true,
      [],
    ]);

    rmSync(join(source, 'gone.txt'));
    const next = await update({ 'notes.db': "its author's" });
    expect(read(next, ...Object.keys(made), 'index.mjs', 'gone.txt')).toEqual([
      ...Object.values(made),
      '// 2',
      false,
    ]);
    expect(read(await update({ 'index.mjs': '// 3' }), 'notes.db', 'seed.json')).toEqual(['1', '5']);
    expect([inHome('installed').length, inHome('inventories').length, inHome('kept')]).toEqual([1, 1, []]);
  });

  it('is set aside, and said to be, where the new version needs the name', async () => {
    const { home, folder, prepare, catalog } = await installed({ 'prompt.txt': 'old' });
    writeFiles(folder, { 'prompt.txt': 'mine', 'index.mjs': '// mine', 'lib/a': 'mine' });
    const pending = await prepare({ 'prompt.txt': 'new', lib: 'new' });
    const aside = join(home, 'kept', `${basename(folder)}.aside`);
    expect(pending.preview.warnings).toEqual([expect.stringContaining(aside)]);
    expect(read((await pending.commit()).folder, 'prompt.txt', 'index.mjs', 'lib')).toEqual([
      'new',
      '// 2',
      'new',
    ]);
    expect(read(aside, 'prompt.txt', 'index.mjs', 'lib/a')).toEqual(['mine', '// mine', 'mine']);
    expect(await catalog.doctor()).toMatchObject([{ message: expect.stringContaining(aside) }]);
  });

  it('waits after an uninstall for the same source, and goes with a purge', async () => {
    const { folder, source, catalog, install, elsewhere, inHome } = await installed();
    writeFiles(folder, { 'notes.db': 'mine' });
    const { files, kept } = await catalog.uninstall('a');
    expect([files, readdirSync(kept!)]).toEqual(['removed', ['notes.db']]);

    expect(read((await install(writeExtension(elsewhere('other'), 'a'))).folder, 'notes.db')).toEqual([
      false,
    ]);
    expect([read((await install(source)).folder, 'notes.db'), inHome('kept')]).toEqual([['mine'], []]);

    expect((await catalog.uninstall('a', { purge: true })).kept).toBeUndefined();
    expect(['kept', 'installed', 'inventories'].flatMap(inHome)).toEqual([]);
  });

  it.each(['as it was', 'copied'])(
    'is told from its code without an inventory, in a home %s',
    async (how) => {
      const { home, folder, source, update } = await installed({ 'gone.mjs': '', 'prompt.txt': 'old' });
      rmSync(join(home, 'inventories'), { recursive: true });
      writeFiles(folder, { 'notes.db': '1', 'notes.json': '2' });
      const later = new Date(Date.now() + 60_000);
      for (const name of how === 'copied' ? readdirSync(folder) : ['notes.db', 'notes.json'])
        utimesSync(join(folder, name), later, later);

      rmSync(join(source, 'gone.mjs'));
      const next = await update({ 'prompt.txt': 'new' });
      expect(read(next, 'notes.db', 'notes.json', 'prompt.txt', 'gone.mjs')).toEqual([
        '1',
        '2',
        'new',
        false,
      ]);
    },
  );

  it('includes a file that was installed without an inventory, and rewritten', async () => {
    const { home, folder, update } = await installed({ 'seed.json': '[]' });
    rmSync(join(home, 'inventories'), { recursive: true });
    writeFiles(folder, { 'seed.json': '[1]' });
    utimesSync(join(folder, 'seed.json'), new Date(), new Date(Date.now() + 60_000));
    expect(read(await update(), 'seed.json')).toEqual(['[1]']);
  });

  it('is whole when the successor of a stop-first extension starts', async () => {
    const { catalog, elsewhere, install } = testCatalog({}, scratch());
    const code = `import { existsSync, writeFileSync } from 'node:fs';
      import { serve } from 'pillion/sdk';
      const text = String(existsSync('saved.json'));
      serve({ name: 'a', version: '1', shutdown: () => writeFileSync('saved.json', ''),
        intercept: { 'input.receive': () => ({ decision: 'replace', replacement: { text } }) } });`;
    const runtime = { ...onInput, required: true, stopFirst: true };
    const source = writeFiles(elsewhere('a'), { 'pillion.json': manifest('a', runtime), 'index.mjs': code });
    await install(source);
    const { host } = testHost([], { catalog });
    await host.start();
    await install(writeFiles(source, { 'index.mjs': `${code} // 2` }));
    await host.reload();
    expect((await host.intercept('input.receive', { text: '' })).payload.text).toBe('true');
  });

  it('includes all that the old process writes until it has stopped, also after a rollback', async () => {
    const { catalog, elsewhere, install, inHome } = testCatalog({}, scratch());
    const code = `import { writeFileSync } from 'node:fs';
      import { serve } from 'pillion/sdk';
      serve({ name: 'a', version: '1', intercept: { 'input.receive'() {} }, shutdown: () => writeFileSync('last', 'words') });`;
    const source = writeFiles(elsewhere('a'), { 'pillion.json': manifest('a', onInput), 'index.mjs': code });
    const update = async (text: string) => {
      writeFiles(source, { 'index.mjs': text });
      return (await (await catalog.prepareUpdate('a')).commit()).folder;
    };
    const { folder: old } = await install(source);
    writeFiles(old, { 'notes.db': '1', 'notes.db-wal': '', 'saved.json': '1' });
    const { host } = testHost([], { catalog });
    await host.start();

    await update('process.exit(1)');
    expect((await host.reload()).status).toBe('rolled-back');
    appendFileSync(join(old, 'notes.db'), '2');
    const next = await update(code.replace("'last'", "'other'"));
    appendFileSync(join(old, 'notes.db'), '3');
    writeFileSync(join(old, 'draft'), '2');
    renameSync(join(old, 'draft'), join(old, 'saved.json'));
    rmSync(join(old, 'notes.db-wal'));

    expect((await host.reload()).status).toBe('committed');
    expect(read(next, 'notes.db', 'notes.db-wal', 'saved.json')).toEqual(['123', false, '2']);
    await host.stop();
    expect([read(next, 'last'), inHome('installed').length]).toEqual([['words'], 1]);
  });
});
