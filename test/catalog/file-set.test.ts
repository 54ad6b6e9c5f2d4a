import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { fileSetOf } from '../../src/manifest/file-set.js';
import { descriptorWith } from './helpers.js';

const setOf = (files?) => fileSetOf(descriptorWith({ files }));
const words = (text) => text.trim().split(/\s+/);

describe('the default set', () => {
  it.each(
    words(`index.js .env package-lock.json yarn.lock dist/main.js bin/server src/cache/index.js src/log/x.js
      src/cache/rules.json cache/index.js logs/__init__.py audit.log.js db.js src/tmp.ts templates/a.html
      catalog.txt changelog.txt src/write-ahead-journal src/cache.json node_modules.md`),
  )('counts %s', (path) => expect(setOf().includes(path)).toBe(true));

  it.each(
    words(`node_modules/a/index.js lib/node_modules/a.js .git/HEAD .venv/a.py pkg/__pycache__/a.pyc
      out.log src/debug.LOG app.log.1 app.log.2025-01-31.gz log.txt logs/today.jsonl nohup.out
      cache/3fa9 cache/a/b.json data/cache/a.json cache.json model-cache.json .eslintcache tmp/upload
      state.db state.db-wal state.sqlite-shm state.sqlite3-journal a.duckdb.wal server.pid server.sock
      index.js~ .index.js.swp .#index.js #index.js# 4913 index.js___jb_tmp___ index.js.tmp
      index.js.tmp.812.1735 .DS_Store`),
  )('leaves out %s', (path) => expect(setOf().includes(path)).toBe(false));

  it('does not enter dependencies or dot folders', () => {
    const folders = ['', 'src', 'src/cache', 'node_modules', 'src/node_modules/a', '.git', 'a/__pycache__'];
    expect(folders.filter((folder) => setOf().enters(folder))).toEqual(['', 'src', 'src/cache']);
  });

  it('counts the program that the command line names, wherever it lies', () => {
    const runtime = { command: '${REASONIX_PLUGIN_ROOT}/.bin/run', args: ['./.build/main.js', 'state.db'] };
    const set = fileSetOf(descriptorWith({ runtime: { ...runtime, env: {}, inheritEnv: [] } }));
    const paths = ['.bin/run', '.build/main.js', '.build/other.js', 'state.db'];
    expect(paths.filter((path) => set.includes(path))).toEqual(['.bin/run', '.build/main.js']);
    expect(set.enters('.build')).toBe(true);
  });
});

describe('files globs', () => {
  it.each([
    [['src/**'], 'src/a.js src/x/.env src/a.log', 'a.js src/node_modules/a.js src/.git/a src/.a.js.swp'],
    [['./src/'], 'src/a.js src/x/b.js', 'srcs/a.js src/__pycache__/a.pyc'],
    [['**/*.js'], 'a.js x/y/a.js', 'a.ts node_modules/a.js .cache/a.js'],
    [['{src,lib/x}/*.js'], 'src/a.js lib/x/a.js', 'lib/a.js'],
    [['node_modules/mine/**'], 'node_modules/mine/a.js', 'node_modules/other/a.js'],
    [['.build/**', '.conf*/*.json'], '.build/a.js .config/a.json', '.git/a.json'],
    [['src', '!src/gen', 'src/gen/keep.js'], 'src/a.js src/gen/keep.js', 'src/gen/a.js'],
    [['!data/**'], 'a.js', 'data/a.json a.log node_modules/a.js'],
    [['**', '!*.json'], 'a.js', 'a.json'],
    [[], '', 'a.js'],
  ])('%j', (files, counted, leftOut) => {
    const expected = words(`pillion.json ${counted}`);
    expect([...expected, ...words(leftOut)].filter((path) => setOf(files).includes(path))).toEqual(expected);
  });

  it('enters only where a glob can match', () => {
    const set = setOf(['src/**', '!src/gen/**', 'node_modules/mine/*.js', '*.js']);
    const entered = ['', 'src', 'src/a/b', 'node_modules', 'node_modules/mine'];
    const skipped = ['data', 'src/gen', 'src/node_modules', 'node_modules/other', 'node_modules/mine/lib'];
    expect([...entered, ...skipped].filter((folder) => set.enters(folder))).toEqual(entered);
  });

  it('enters every folder above a file that it includes', () => {
    const names = ['src', 'lib', '.dot', 'node_modules', 'a.js'];
    const joined = (steps) =>
      fc.array(fc.constantFrom(...steps), { minLength: 1, maxLength: 4 }).map((each) => each.join('/'));
    const glob = fc.tuple(
      fc.constantFrom('', '', '!'),
      joined([...names, '*', '**', '.*', '{src,lib/src}', '!(lib)']),
    );
    let included = 0;
    fc.assert(
      fc.property(
        fc.array(glob, { maxLength: 3 }),
        fc.array(joined(names), { minLength: 20 }),
        (globs, paths) => {
          const set = setOf(globs.map((parts) => parts.join('')));
          for (const path of paths.filter((each) => set.includes(each))) {
            included++;
            const above = path.split('/').map((_, depth, steps) => steps.slice(0, depth).join('/'));
            expect(above.filter((folder) => !set.enters(folder))).toEqual([]);
          }
        },
      ),
      { seed: 1, numRuns: 1000 },
    );
    expect(included).toBeGreaterThan(1000);
  });
});
