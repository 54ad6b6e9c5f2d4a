import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  appendFileSync,
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  symlinkSync,
} from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { describe, expect, it } from 'vitest';
import { appends, sdkExtension } from '../support/extensions.js';
import { rejection } from '../support/hosts.js';
import { testCatalog, writeExtension, writeFiles } from './catalogs.js';

describe('an install', () => {
  it('shows all that is agreed to, and a dry run leaves nothing', async () => {
    const { catalog, elsewhere, records, inHome } = testCatalog();
    const runtime = {
      intercepts: ['tool.before'],
      replaces: ['tool:bash'],
      capabilities: ['ui'],
      inheritEnv: ['KEY'],
      env: { A: '1' },
    };
    const source = writeExtension(elsewhere('a'), 'a', runtime);
    const pending = await catalog.prepareInstall(source);
    expect(pending.preview).toMatchObject({
      action: 'install',
      id: 'a',
      version: '1.0.0',
      origin: { type: 'folder', source },
      checksum: expect.stringMatching(/^sha256:[\da-f]{64}$/),
      commandLine: 'node index.mjs',
      hooks: ['tool.before'],
      slots: ['tool:bash'],
      capabilities: ['ui'],
      environment: { inherits: ['KEY'], sets: { A: '1' } },
      required: true,
      growth: [],
      needsConsent: true,
    });
    expect(JSON.parse(JSON.stringify(pending.preview))).toStrictEqual(pending.preview);
    await pending.discard();
    expect([await records(), inHome('staging'), inHome('installed')]).toEqual([[], [], []]);
    expect((await rejection(pending.commit())).message).toContain('was discarded');
  });

  it('is a copy of what was previewed, without history and with safe modes', async () => {
    const { catalog, elsewhere } = testCatalog();
    const source = writeFiles(writeExtension(elsewhere('a'), 'a'), {
      '.git/HEAD': '',
      '.npmrc': '',
      run: 'then',
    });
    chmodSync(join(source, 'run'), 0o777);
    const pending = await catalog.prepareInstall(source);
    writeFiles(source, { run: 'now' });

    const { folder, state } = await pending.commit();
    await pending.discard();
    expect([state, folder, readdirSync(folder)]).toEqual([
      'enabled',
      pending.preview.folder,
      ['index.mjs', 'pillion.json', 'run'],
    ]);
    expect([readFileSync(join(folder, 'run'), 'utf8'), statSync(join(folder, 'run')).mode & 0o122]).toEqual([
      'then',
      0o100,
    ]);
  });

  it('refuses a link that leaves the folder, but keeps the packages that npm linked', async () => {
    const { catalog, elsewhere, install } = testCatalog();
    const source = writeFiles(writeExtension(elsewhere('a'), 'a'), {
      'package.json': { dependencies: { lib: '1' } },
    });
    const lib = writeFiles(elsewhere('lib'), { 'cli.js': '' });
    mkdirSync(join(source, 'node_modules/.bin'), { recursive: true });
    symlinkSync('../../lib', join(source, 'node_modules/lib'));
    symlinkSync('../lib/cli.js', join(source, 'node_modules/.bin/lib'));
    expect(realpathSync(join((await install(source)).folder, 'node_modules/lib'))).toBe(lib);

    symlinkSync(lib, join(source, 'lib'));
    expect((await rejection(catalog.prepareUpdate('a'))).message).toContain('"lib" is a link that leads out');
  });

  it('keeps the SDK that a folder found in the project around it', async () => {
    const { catalog } = testCatalog();
    const pending = await catalog.prepareInstall(sdkExtension('a', appends('')).path);
    expect(pending.preview.warnings).toEqual([
      expect.stringContaining('"node_modules/pillion" is a link to'),
    ]);
    expect(existsSync(join((await pending.commit()).folder, 'node_modules/pillion/package.json'))).toBe(true);
  });

  it('does not copy a home that lies in the source', async () => {
    const { root, install } = testCatalog();
    expect(readdirSync((await install(writeExtension(root, 'a'))).folder)).not.toContain('home');
  });

  it('as a link runs the folder where it is, and an uninstall leaves that alone', async () => {
    const { catalog, elsewhere, install, records } = testCatalog();
    const source = writeExtension(elsewhere('all/a'), 'a');
    expect(await install(elsewhere('all'), { link: true, subfolder: 'a' })).toMatchObject({
      folder: source,
      origin: { type: 'link' },
    });
    expect((await catalog.uninstall('a')).files).toBe('linked');
    expect([await records(), existsSync(join(source, 'index.mjs'))]).toEqual([[], true]);
  });

  it('refuses what the policy or the host would never run, and warns of a slot that is taken', async () => {
    const { catalog, elsewhere, bundled } = testCatalog({ policy: { deny: ['a'] }, hostVersion: '1.0.0' });
    const codeFor = async (name: string, top = {}) =>
      (await rejection(catalog.prepareInstall(writeExtension(elsewhere(name), name, {}, top)))).code;
    expect([
      await codeFor('a'),
      await codeFor('b', { minHostVersion: '2' }),
      await codeFor('c', { configSchema: { type: 'text' } }),
    ]).toEqual(['POLICY_DENIED', 'HOST_TOO_OLD', 'MANIFEST_INVALID']);

    writeExtension(bundled('d'), 'd', { replaces: ['tool:bash'] });
    const { preview } = await catalog.prepareInstall(
      writeExtension(elsewhere('e'), 'e', { replaces: ['tool:bash'] }),
    );
    expect(preview.warnings).toEqual([expect.stringContaining('does not start while both are enabled')]);
  });

  it('reports its steps, and an abort changes nothing', async () => {
    const { catalog, elsewhere, records, inHome } = testCatalog();
    const controller = new AbortController();
    const steps: string[] = [];
    const options = {
      signal: controller.signal,
      onProgress: ({ step }: { step: string }) => void steps.push(step),
    };
    const pending = await catalog.prepareInstall(writeExtension(elsewhere('a'), 'a'), options);
    controller.abort();
    expect((await rejection(pending.commit())).code).toBe('ABORTED');
    expect([steps, await records(), inHome('staging')]).toEqual([['check'], [], []]);
  });
});

describe('an update', () => {
  async function installed() {
    const made = testCatalog();
    const source = writeExtension(made.elsewhere('a'), 'a');
    return { ...made, source, first: await made.install(source) };
  }

  it('asks only when more is wanted, keeps a disabled one so, and deletes the old copy', async () => {
    const { catalog, source, first, inHome } = await installed();
    const same = await catalog.prepareUpdate('a');
    expect([same.preview.unchanged, await same.commit()]).toEqual([true, first]);

    writeFiles(source, { '.build/more.mjs': '' });
    await catalog.disable('a');
    const newCode = await catalog.prepareUpdate('a');
    expect(newCode.preview).toMatchObject({
      unchanged: false,
      needsConsent: false,
      replaces: { folder: first.folder },
    });
    expect((await newCode.commit()).state).toBe('disabled');
    expect([existsSync(first.folder), inHome('installed').length]).toEqual([false, 1]);

    writeExtension(source, 'a', { capabilities: ['ui'] });
    expect((await catalog.prepareUpdate('a')).preview).toMatchObject({
      needsConsent: true,
      growth: ['It now has the capability "ui".'],
    });
  });

  it('restores files that were changed or lost', async () => {
    const { catalog, first, record } = await installed();
    rmSync(first.folder, { recursive: true });
    expect((await record('a')).state).toBe('failed');
    expect((await (await catalog.prepareUpdate('a')).commit()).state).toBe('enabled');
  });

  it('asks again for the same id from another place, and refuses another id from the same', async () => {
    const { catalog, source, elsewhere } = await installed();
    const { preview } = await catalog.prepareInstall(writeExtension(elsewhere('other'), 'a'));
    expect(preview).toMatchObject({
      needsConsent: true,
      growth: [expect.stringContaining('It now comes from')],
    });
    writeExtension(source, 'b');
    expect((await rejection(catalog.prepareUpdate('a'))).message).toBe('"a" now calls itself "b".');
  });

  it('that asked nobody does not undo an uninstall', async () => {
    const { catalog, source, records, inHome } = await installed();
    writeFiles(source, { 'index.mjs': '// 2' });
    const pending = await catalog.prepareUpdate('a');
    expect((await catalog.uninstall('a')).files).toBe('removed');
    expect((await rejection(pending.commit())).code).toBe('CONSENT_REQUIRED');
    expect([await records(), inHome('installed')]).toEqual([[], []]);
  });
});

describe('other processes', () => {
  /** Installs in a process of its own, which kills itself just before its nth change to the disk. */
  function installer(root: string) {
    const contents = `
      import { createCatalog } from './src/entries/catalog.ts';
      const [home, source] = process.argv.slice(2);
      createCatalog({ home, workspaceRoot: home }).prepareInstall(source).then((pending) => pending.commit());`;
    const js = `
      let changesLeft = Number(process.argv[4]);
      for (const name of ['mkdir', 'rename', 'rm']) {
        const real = require('node:fs/promises')[name];
        require('node:fs/promises')[name] = (...args) => {
          if (--changesLeft === 0) process.kill(process.pid, 'SIGKILL');
          return real(...args);
        };
      }`;
    const outfile = join(root, 'installer.cjs');
    const stdin = { contents, resolveDir: process.cwd() };
    const bundling = { bundle: true, external: ['ajv', 'tar'] };
    buildSync({ stdin, outfile, banner: { js }, ...bundling, platform: 'node', target: 'node20.19' });
    return async (source: string, dieAt = 0) => {
      const child = spawn(process.execPath, [outfile, join(root, 'home'), source, String(dieAt)], {
        stdio: 'inherit',
      });
      const [code, signal] = await once(child, 'exit');
      return signal ?? code;
    };
  }

  it('leave the old version or the new one, whole, wherever they are killed', async () => {
    const { root, elsewhere, install, record, catalog, inHome } = testCatalog();
    const run = installer(root);
    const write = (version: string) =>
      writeFiles(writeExtension(elsewhere('a'), 'a', {}, { version }), { 'lib/v': version });
    const outcomes = new Set<string | undefined>();
    for (let dieAt = 1, end = 'SIGKILL'; end === 'SIGKILL'; dieAt++) {
      // This also shows that the next install clears up after the last one's death.
      const old = await install(writeFiles(write('old'), { round: String(dieAt) }));
      appendFileSync(join(old.folder, 'notes.db'), '.');
      expect([inHome('staging'), inHome('installed').length]).toEqual([[], 1]);
      end = await run(write('new'), dieAt);
      const { version, state, folder } = await record('a');
      expect([state, readFileSync(join(folder, 'lib/v'), 'utf8'), await catalog.doctor()]).toEqual([
        'enabled',
        version,
        [],
      ]);
      expect([readFileSync(join(folder, 'notes.db'), 'utf8').length, inHome('kept')]).toEqual([dieAt, []]);
      outcomes.add(`${end} ${version}`);
    }
    expect([...outcomes]).toEqual(['SIGKILL old', 'SIGKILL new', '0 new']);
  }, 120_000);

  it('lose nothing when they install at once', async () => {
    const { root, elsewhere, states, inHome } = testCatalog();
    const run = installer(root);
    const sources = ['a', 'a', 'a', 'b', 'c', 'd'].map((id, index) =>
      writeExtension(elsewhere(`${index}`), id),
    );
    expect(await Promise.all(sources.map((source) => run(source)))).toEqual(sources.map(() => 0));
    expect(await states()).toEqual(['a', 'b', 'c', 'd'].map((id) => `${id} user enabled`));
    expect([inHome('staging'), inHome('installed').length]).toEqual([[], 4]);
  }, 60_000);

  it('lose no installed files with the catalog.json', async () => {
    const { home, elsewhere, install } = testCatalog();
    const { folder } = await install(writeExtension(elsewhere('a'), 'a'));
    rmSync(join(home, 'catalog.json'));
    await install(writeExtension(elsewhere('b'), 'b'));
    expect((await install(folder)).state).toBe('enabled');
  });
});
