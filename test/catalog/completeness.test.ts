import { execFileSync } from 'node:child_process';
import { existsSync, lstatSync, readdirSync, readFileSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { buildSync } from 'esbuild';
import { beforeEach, afterEach, describe, expect, it, vi } from 'vitest';
import { requirementsOf } from '../../src/catalog/install/requirements.js';
import { rejection, startedHost } from '../support/hosts.js';
import { needs } from '../support/programs.js';
import { manifest, testCatalog, writeExtension, writeFiles } from './catalogs.js';
import { descriptorWith, folderWith } from './helpers.js';
import { registry, repository } from './sources.js';

vi.setConfig({ testTimeout: 120_000 });
afterEach(() => void vi.unstubAllEnvs());

const read = (...path: string[]) => readFileSync(join(...path), 'utf8');
const messages = async (catalog) => (await catalog.doctor()).map(({ message }) => message);
const named = (name, more = {}) => ({ 'package.json': { name, version: '1.0.0', ...more } });

/** Commits a repository with these submodules, each as its path, its address and its commit. */
function commitWith({ git }, folder, submodules) {
  const sections = submodules.map(([path, url]) => `[submodule "${path}.x"]\npath = ${path}\nurl = ${url}\n`);
  writeFiles(folder, { '.gitmodules': sections.join('') });
  git('add', '-A');
  for (const [path, , commit] of submodules)
    git('update-index', '--add', '--cacheinfo', `160000,${commit},${path}`);
  git('commit', '-qm', 'Change');
  return git('rev-parse', 'HEAD');
}

describe('from git', () => {
  it('come nested submodules at their commits, ignored exports, and links to links', async () => {
    const { elsewhere, install, catalog } = testCatalog();
    const deep = repository(writeFiles(elsewhere('deep'), { v: 'pinned' }));
    const pinned = deep.commit();
    writeFiles(elsewhere('deep'), { v: 'later' });
    deep.commit();
    const lib = commitWith(repository(elsewhere('lib')), elsewhere('lib'), [['in ner', deep.url, pinned]]);
    const top = writeFiles(writeExtension(elsewhere('top'), 'top'), {
      '.gitattributes': 'data export-ignore',
      'data/words': 'words',
    });
    symlinkSync('data', join(top, 'a'));
    symlinkSync('a/words', join(top, 'b'));
    symlinkSync('b', join(top, 'c'));
    const outer = repository(top);
    commitWith(outer, top, [['vendor/lib', '../lib', lib]]);

    const { folder } = await install(outer.url);
    expect([read(folder, 'vendor/lib/in ner/v'), read(folder, 'c')]).toEqual(['pinned', 'words']);
    expect(await messages(catalog)).toEqual([]);
    expect((await install(outer.url, { subfolder: 'vendor/lib/packages/a' })).id).toBe('a');
  });

  it('comes a SHA-256 repository, in any language, with what its subfolder links to', async () => {
    const { elsewhere, install } = testCatalog();
    const { commit, url } = repository(
      writeFiles(elsewhere('r'), { 'real/x': 'x' }),
      '--object-format=sha256',
    );
    symlinkSync('real', elsewhere('r/shared'));
    symlinkSync('../../shared', elsewhere('r/packages/a/lib'));
    const resolved = commit();
    vi.stubEnv('LANGUAGE', 'de');
    const { origin, folder } = await install(url, { subfolder: 'packages/a' });
    expect([origin?.resolved, read(folder, 'lib/x')]).toEqual([resolved, 'x']);
  });

  it('all that is missing is named, and an update that loses a submodule asks', async () => {
    const { elsewhere, install, catalog } = testCatalog();
    const lib = repository(elsewhere('lib'));
    const top = writeFiles(writeExtension(elsewhere('top'), 'top'), {
      'model.bin': `version https://git-lfs.github.com/spec/v1\noid sha256:${'a'.repeat(64)}\nsize 9\n`,
      'package.json': { scripts: { prepare: 'tsc', test: 'x' } },
      'server/package.json': { dependencies: { lib: '1' } },
      'skills/pdf/requirements.txt': 'pypdf',
      'docs/requirements.txt': 'sphinx',
    });
    symlinkSync('nothing', join(top, 'dangling'));
    const outer = repository(top);
    const commit = lib.commit();
    commitWith(outer, top, [
      ['lib', lib.url, commit],
      ['odd', 'ext::true', commit],
    ]);
    const undone = [
      /"odd" is left out.*not an address/,
      /lead nowhere.*"dangling"/,
      /LFS.*"model.bin"/,
      /not run: "prepare"\./,
      /not installed: "server\/package.json", "skills\/pdf\/requirements.txt"\./,
    ].map((each) => expect.stringMatching(each));
    expect((await catalog.prepareInstall(outer.url)).preview.warnings).toEqual(undone);
    await install(outer.url);
    expect(await messages(catalog)).toEqual(undone);

    rmSync(elsewhere('lib'), { recursive: true });
    expect((await catalog.prepareUpdate('top')).preview).toMatchObject({
      needsConsent: true,
      growth: [expect.stringContaining('The submodule "lib" is left out')],
    });
    expect((await catalog.prepareInstall(top)).preview.warnings).toContain(
      'The submodule "lib" is left out: the source does not hold its files.',
    );
  });
});

describe('with npm', () => {
  it('workspaces and overrides by reference are installed, and a foreign lockfile is named', async () => {
    const { root, elsewhere, install } = testCatalog();
    const asked = await registry(root, { leaf: named('leaf'), lib: named('lib') });
    const source = writeFiles(writeExtension(elsewhere('a'), 'a'), {
      'package.json': {
        workspaces: ['./packages/*'],
        dependencies: { lib: 'workspace:*' },
        devDependencies: { leaf: '1.0.0' },
        overrides: { leaf: '$leaf' },
      },
      'packages/lib/package.json': { name: 'lib', dependencies: { leaf: '^9', util2: 'workspace:^' } },
      'packages/lib/index.js': 'own',
      'packages/util2/package.json': { name: 'util2', version: '2.0.0', devDependencies: { absent: '1' } },
      'yarn.lock': '',
    });
    const { folder, warnings } = await install(source);
    expect(read(folder, 'node_modules/lib/index.js')).toBe('own');
    expect(realpathSync(join(folder, 'node_modules/util2'))).toBe(join(folder, 'packages/util2'));
    expect([existsSync(join(folder, 'node_modules/leaf')), new Set(asked)]).toEqual([
      true,
      new Set(['leaf']),
    ]);
    expect(warnings).toEqual([expect.stringContaining('"yarn.lock" is not used')]);

    writeFiles(source, { 'package.json': { dependencies: { sibling: 'workspace:*' } } });
    expect((await rejection(install(source))).message).toContain('"sibling@workspace:*" lies outside');
  });

  it('a lockfile may record a linked folder, and tells the preview of scripts', async () => {
    const { root, elsewhere, catalog } = testCatalog();
    await registry(root, { leaf: named('leaf', { scripts: { postinstall: 'exit 1' } }) });
    const dependencies = { leaf: '1', own: 'file:vendor/own' };
    const packages = {
      '': { dependencies },
      'node_modules/leaf': { version: '1.0.0', hasInstallScript: true },
      'node_modules/own': { link: true, resolved: 'vendor/own' },
      'vendor/own': { version: '1.0.0' },
    };
    const pending = await catalog.prepareInstall(
      writeFiles(writeExtension(elsewhere('a'), 'a'), {
        'package.json': { dependencies },
        'package-lock.json': { lockfileVersion: 3, packages },
        'vendor/own/package.json': named('own')['package.json'],
      }),
    );
    const { folder, warnings } = await pending.commit();
    const undone = ['The install script of the dependency "leaf" is not run.'];
    expect([pending.preview.warnings, warnings]).toEqual([undone, undone]);
    expect(lstatSync(join(folder, 'node_modules/own')).isDirectory()).toBe(true);
  });

  it('an OpenClaw plugin gets no openclaw, also where a dependency names it', async () => {
    const { root, elsewhere, install, catalog } = testCatalog();
    const peer = { peerDependencies: { openclaw: '>=2026.1.0' } };
    const asked = await registry(root, { helper: named('helper', peer) });
    const plugin = (more) =>
      writeFiles(elsewhere('p'), {
        'openclaw.plugin.json': { id: 'p', configSchema: { type: 'object' } },
        'index.js': '',
        ...named('p', { openclaw: { extensions: ['./index.js'] }, ...peer, ...more }),
      });
    expect((await catalog.prepareInstall(plugin({}))).preview.dependencies).toEqual([]);
    const { folder } = await install(plugin({ dependencies: { helper: '1' } }));
    expect(readdirSync(join(folder, 'node_modules'))).toEqual(['.package-lock.json', 'helper']);
    expect(asked).not.toContain('openclaw');
  });

  it('a link installs nothing, and says so while that matters', async () => {
    const { elsewhere, catalog } = testCatalog();
    const source = writeFiles(
      writeExtension(elsewhere('a'), 'a'),
      named('a', { dependencies: { 'not-there': '1' } }),
    );
    const pending = await catalog.prepareInstall(source, { link: true });
    await pending.commit();
    const undone = ['Its npm dependencies are not installed: "not-there".'];
    expect([pending.preview.warnings, await messages(catalog)]).toEqual([undone, undone]);
    writeFiles(source, { 'node_modules/not-there/index.js': '' });
    expect(await messages(catalog)).toEqual([]);
  });
});

describe('Python requirements', () => {
  const of = (files) => requirementsOf(descriptorWith({ folder: folderWith(files) }));

  it('reach pip as packages and wheels, without its settings and without anything to build', async () => {
    const lines = [
      '\uFEFF# needs',
      'a[x, y] >= 1.0, <2 ; python_version < "4"  # why',
      'b==1 \\\r\n  --hash=sha256:0f',
      './wheels/c-1-py3-none-any.whl',
      '-r more/base.txt',
      '-c limits.txt',
      '-f wheels',
      '--extra-index-url https://example.com/simple',
      'e @ https://example.com/${TOKEN}/e-1-py3-none-any.whl',
      '-e git+https://example.com/f.git',
      'g-1.0.tar.gz',
      'h --config-settings=x',
      '-r ../outside.txt',
    ];
    expect(
      await of({
        'requirements.txt': lines.join('\r\n'),
        'more/base.txt': 'd\n-r ../requirements.txt',
        'limits.txt': 'd<3',
      }),
    ).toEqual({
      packages: [
        'a[x, y] >= 1.0, <2 ; python_version < "4"',
        'b==1 --hash=sha256:0f',
        './wheels/c-1-py3-none-any.whl',
        'd',
      ],
      constraints: ['d<3'],
      options: ['--find-links ./wheels'],
      undone: ['--extra-index-url', 'TOKEN', 'f.git', 'g-1.0', 'config-settings', 'outside.txt'].map((each) =>
        expect.stringContaining(each),
      ),
    });
  });

  it('come from pyproject.toml, and what is not read is named', async () => {
    expect(await of({ 'pyproject.toml': '[project]\ndependencies = ["a>=1"]', 'uv.lock': '' })).toMatchObject(
      {
        packages: ['a>=1'],
        undone: [expect.stringContaining('"uv.lock" is not read')],
      },
    );
    expect((await of({ 'pyproject.toml': '[tool.poetry.dependencies]\na = "1"' })).undone).toEqual([
      expect.stringContaining('[tool.poetry]'),
    ]);
  });
});

describe('with Python', () => {
  beforeEach(() => needs('python3-venv'));
  const python = (...args: string[]) => execFileSync('python3', args);
  function extension(folder, command = 'python3') {
    return writeFiles(folder, {
      'pillion.json': manifest('a', {
        command,
        args: ['main.py'],
        intercepts: ['input.receive', 'tool.before'],
      }),
      'sidecar.py': read('templates/python/sidecar.py'),
      'main.py': `import shout\n${read('templates/python/main.py').replaceAll('my-extension', 'a')}`,
    });
  }
  async function trims(catalog) {
    const { host } = await startedHost([], { catalog });
    expect((await host.intercept('input.receive', { text: ' hi ' })).payload.text).toBe('hi');
  }

  it('packages go into an environment of its own, after the consent', async () => {
    const { root, elsewhere, catalog } = testCatalog();
    const wheel = writeFiles(join(root, 'wheel'), {
      'shout.py': '',
      'shout-1.dist-info/METADATA': 'Metadata-Version: 2.1\nName: shout\nVersion: 1\n',
      'shout-1.dist-info/WHEEL': 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n',
      'shout-1.dist-info/RECORD': '',
    });
    const source = writeFiles(extension(elsewhere('a'), '.venv/bin/python'), {
      'requirements.txt': '--no-index\n-f wheels\nshout==1',
      'wheels/README': '',
    });
    const parts = ['shout.py', 'shout-1.dist-info'].map((each) => join(wheel, each));
    python('-m', 'zipfile', '-c', join(source, 'wheels/shout-1-py3-none-any.whl'), ...parts);
    vi.stubEnv('PIP_CONFIG_FILE', '/dev/null');

    const pending = await catalog.prepareInstall(source);
    expect(pending.preview).toMatchObject({ dependencies: ['shout==1'], warnings: [] });
    expect(await pending.commit()).toMatchObject({ state: 'enabled', warnings: [] });
    expect([await messages(catalog), (await catalog.prepareUpdate('a')).preview.unchanged]).toEqual([
      [],
      true,
    ]);
    await trims(catalog);
  });

  it('packages that cannot be installed are named, and an update tries again', async () => {
    const { root, elsewhere, catalog, install } = testCatalog();
    const source = writeFiles(extension(elsewhere('a')), { 'requirements.txt': 'shout' });
    vi.stubEnv('PATH', root);
    expect((await install(source)).warnings).toEqual([expect.stringContaining('could not be installed')]);
    vi.unstubAllEnvs();
    expect(await messages(catalog)).toContainEqual(expect.stringMatching(/no ".venv".*"shout"/));
    expect((await catalog.prepareUpdate('a')).preview.unchanged).toBe(false);
  });

  it.each(['a folder', 'git'])('a standard .venv comes along from %s', async (from) => {
    const { elsewhere, catalog, install } = testCatalog();
    const source = extension(elsewhere('a'));
    python('-m', 'venv', '--without-pip', join(source, '.venv'));
    const [version] = readdirSync(join(source, '.venv/lib'));
    writeFiles(source, { [`.venv/lib/${version}/site-packages/shout.py`]: '' });
    rmSync(join(source, '.venv/.gitignore'), { force: true });
    const git = from === 'git' ? repository(source) : undefined;
    git?.commit();
    expect((await install(git?.url ?? source)).warnings).toEqual([]);
    await trims(catalog);
  });
});

describe('what pillion init writes', () => {
  it('has no link and no path of its author, and a bundled host without npm installs it from git', () => {
    const { root, elsewhere, inHome, home } = testCatalog();
    const source = elsewhere('fresh');
    execFileSync(process.execPath, [resolve('dist/entries/cli.js'), 'init', source]);
    const { commit, url } = repository(source);
    commit();
    const contents = `
      import { createHost } from './dist/entries/index.js';
      import { createCatalog } from './dist/entries/catalog.js';
      const [home, url] = process.argv.slice(2);
      const catalog = createCatalog({ home });
      const pending = await catalog.prepareInstall(url);
      process.env.PATH = home;
      const { warnings } = await pending.commit();
      const host = createHost({ extensions: [], catalog, home, timeouts: { graceMs: 30_000 } });
      const { failed } = await host.start();
      const { payload, skipped } = await host.intercept('input.receive', { text: ' hi ' });
      await host.stop();
      console.log(JSON.stringify([...warnings, ...failed, ...skipped, payload.text]));`;
    const outfile = join(root, 'host.mjs');
    buildSync({
      stdin: { contents, resolveDir: resolve('.') },
      outfile,
      bundle: true,
      platform: 'node',
      format: 'esm',
    });
    const printed = execFileSync(process.execPath, [outfile, home, url], { cwd: root, encoding: 'utf8' });
    expect(JSON.parse(printed)).toEqual(['hi']);

    for (const place of [source, join(home, 'installed', inHome('installed')[0])]) {
      const paths = readdirSync(place, { recursive: true, encoding: 'utf8' }).map((each) =>
        join(place, each),
      );
      const isTied = (path) =>
        lstatSync(path).isSymbolicLink() ||
        (lstatSync(path).isFile() && read(path).includes(`${resolve('.')}/`));
      expect(paths.filter(isTied)).toEqual([]);
    }
  });
});
