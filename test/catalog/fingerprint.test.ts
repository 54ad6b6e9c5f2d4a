import { execFileSync } from 'node:child_process';
import { chmodSync, mkdirSync, renameSync, rmSync, symlinkSync, utimesSync } from 'node:fs';
import * as fs from 'node:fs/promises';
import { join } from 'node:path';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { Fingerprinter } from '../../src/manifest/fingerprint.js';
import { MiB } from '../../src/base/limits.js';
import { descriptorWith, errorOf, folderWith, writeFiles } from './helpers.js';

vi.mock('node:fs/promises', { spy: true });
const real = await vi.importActual<typeof fs>('node:fs/promises');

afterEach(() => {
  vi.resetAllMocks();
  vi.useRealTimers();
});

function setUp(files, fingerprinter = new Fingerprinter()) {
  const folder = folderWith(files);
  return {
    folder,
    fingerprinter,
    at: (path) => join(folder, path),
    write: (changed) => writeFiles(folder, changed),
    print: (fields = {}) => fingerprinter.files(descriptorWith({ folder, ...fields })),
  };
}

const letFilesAge = () => vi.setSystemTime(Date.now() + 60_000);
const manyFiles = (count, name) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [name(n), `${n}`]));

describe('what a fingerprint depends on', () => {
  it('changes with a content, a name, an executable bit, or a file more or less', async () => {
    const { at, write, print } = setUp({ 'a.js': 'one', 'lib/b.js': 'two' });
    const prints = new Set([await print()]);
    const changes = [
      () => write({ 'a.js': 'uno' }),
      () => renameSync(at('lib'), at('src')),
      () => chmodSync(at('a.js'), 0o755),
      () => write({ 'empty.js': '' }),
      () => rmSync(at('a.js')),
    ];
    for (const change of changes) {
      change();
      prints.add(await print());
    }
    expect(prints.size).toBe(changes.length + 1);
  });

  it('stays after a touch, a reverted edit, and changes outside the set', async () => {
    const { at, write, print } = setUp({ 'a.js': 'one' });
    const before = await print();
    write({ 'a.js': 'two' });
    await print();
    write({ 'a.js': 'one', 'out.log': 'x', 'node_modules/x/index.js': 'x' });
    utimesSync(at('a.js'), 1, 1);
    mkdirSync(at('empty'));
    expect(await print()).toBe(before);
  });

  it('reads a big file to its end', async () => {
    const content = Buffer.alloc(3 * MiB + 1);
    const { write, print } = setUp({ 'server.bin': content });
    const before = await print();
    write({ 'server.bin': content.fill(1, 3 * MiB) });
    expect(await print()).not.toBe(before);
  });
});

describe('the cache', () => {
  it.each([
    ['fine', 1_000_000.5, 5],
    ['two-second', 1_000_000, 1900],
  ])('sees a same-size edit within one tick of a %s clock', async (_, tick, ageMs) => {
    const { write, print } = setUp({ 'a.js': 'one' });
    vi.setSystemTime(tick + ageMs);
    vi.mocked(fs.stat).mockImplementation(async (path) =>
      Object.assign(await real.stat(path), { mtimeMs: tick, ctimeMs: tick }),
    );
    const before = await print();
    write({ 'a.js': 'two' });
    vi.setSystemTime(tick + 60_000);
    expect(await print()).not.toBe(before);
  });

  it('reads an older file once, until its folder is no longer retained', async () => {
    const { folder, fingerprinter, print } = setUp({ 'a.js': 'one' });
    letFilesAge();
    await print();
    fingerprinter.retain([folder]);
    await print();
    expect(fs.open).toHaveBeenCalledTimes(1);
    fingerprinter.retain([]);
    await print();
    expect(fs.open).toHaveBeenCalledTimes(2);
  });

  it('sees a file replaced by one of the same size and date', async () => {
    const { at, print } = setUp({ 'a.js': 'one', 'a.js.tmp': 'two' });
    for (const path of ['a.js', 'a.js.tmp']) utimesSync(at(path), 1, 1);
    letFilesAge();
    const before = await print();
    renameSync(at('a.js.tmp'), at('a.js'));
    expect(await print()).not.toBe(before);
  });
});

describe('the walk', () => {
  it('lists no folder that the set does not enter', async () => {
    const { folder, at, print } = setUp({
      'src/a.js': '',
      'node_modules/x/a.js': '',
      '.git/HEAD': '',
      'data/a': '',
    });
    await print({ files: ['src', '*.js'] });
    expect(vi.mocked(fs.readdir).mock.calls.map(([path]) => path)).toEqual([folder, at('src')]);
  });

  it('follows links to files and folders elsewhere', async () => {
    const elsewhere = folderWith({ 'a.js': 'one', 'lib/b.js': 'two' });
    const { at, print } = setUp({});
    for (const name of ['a.js', 'lib']) symlinkSync(join(elsewhere, name), at(name));
    const prints = [await print()];
    for (const path of ['a.js', 'lib/b.js']) {
      writeFiles(elsewhere, { [path]: 'new' });
      prints.push(await print());
    }
    expect(new Set(prints).size).toBe(3);
  });

  it('passes over loops, dangling links and pipes', async () => {
    const { at, print } = setUp({ 'a/a.js': 'one' });
    const elsewhere = folderWith();
    const before = await print();
    const links = { self: '.', 'a/up': '..', parent: '..', dangling: 'gone', knot: 'knot', away: elsewhere };
    for (const [path, target] of Object.entries(links)) symlinkSync(target, at(path));
    symlinkSync(at('.'), join(elsewhere, 'back'));
    execFileSync('mkfifo', [at('pipe')]);
    expect(await print()).toBe(before);
  });

  it.each(['readdir', 'stat', 'open'])('takes what vanishes just before %s as gone', async (call) => {
    const { at, print } = setUp({ 'a.js': 'one', 'lib/b.js': 'two' });
    fs[call].mockImplementation((path, ...rest) => {
      if (path.startsWith(at('lib'))) rmSync(at('lib'), { recursive: true, force: true });
      return real[call](path, ...rest);
    });
    expect(await print()).toBe(await setUp({ 'a.js': 'one' }).print());
  });

  it('has at most 16 files open, however many extensions it reads', async () => {
    const fingerprinter = new Fingerprinter();
    const extensions = [1, 2, 3].map(() =>
      setUp(
        manyFiles(40, (n) => `${n}.js`),
        fingerprinter,
      ),
    );
    const opened = { now: 0, most: 0 };
    vi.mocked(fs.open).mockImplementation(async (...args) => {
      opened.most = Math.max(opened.most, ++opened.now);
      const file = await real.open(...args);
      const close = file.close.bind(file);
      return Object.assign(file, { close: () => close().finally(() => opened.now--) });
    });
    await Promise.all(extensions.map(({ print }) => print()));
    expect(opened).toEqual({ now: 0, most: 16 });
  });

  it.each([
    ['files', manyFiles(6, (n) => `data/${n}.json`), 'more than 5'],
    ['entries', manyFiles(21, (n) => `data/${n}.log`), 'more than 20 entries'],
  ])('refuses too many %s, until globs leave them out', async (_, files, cause) => {
    const { print } = setUp(files, new Fingerprinter({ files: 5, entries: 20 }));
    const error = await errorOf(print);
    expect(error).toMatchObject({ code: 'FILES_UNREADABLE', extension: 'sample' });
    expect(error.message).toContain(cause);
    expect(error.hint).toContain('"files"');
    expect(await print({ files: ['!data'] })).toMatch(/^[0-9a-f]{64}$/);
  });

  it('fails for a file that it may not read, and works again afterwards', async () => {
    const { print } = setUp(manyFiles(20, (n) => `${n}.js`));
    vi.mocked(fs.open).mockRejectedValueOnce(
      Object.assign(new Error('permission denied'), { code: 'EACCES' }),
    );
    expect((await errorOf(print)).message).toContain('permission denied');
    expect(await print()).toBe(await setUp(manyFiles(20, (n) => `${n}.js`)).print());
  });

  it('fails for a folder that is gone', async () => {
    const { folder, print } = setUp({});
    rmSync(folder, { recursive: true });
    expect((await errorOf(print)).code).toBe('FILES_UNREADABLE');
  });
});
