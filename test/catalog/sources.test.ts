import { existsSync, readFileSync, realpathSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { parseSource } from '../../src/catalog/install/source.js';
import { appends, onInput, scratch } from '../support/extensions.js';
import { rejection, startedHost } from '../support/hosts.js';
import { needs } from '../support/programs.js';
import { manifest, testCatalog, writeExtension, writeFiles } from './catalogs.js';
import { listen, packed, registry, repository, tarball, type Entry } from './sources.js';

afterEach(() => void vi.unstubAllEnvs());
// As if the `pillion` command were the program that installs.
process.argv[1] = 'dist/entries/cli.js';

const plainFiles = packed({ 'pillion.json': manifest('a'), 'index.mjs': '' });

describe('a source', () => {
  it.each([
    ['github:owner/repo#v1', { type: 'git', source: 'https://github.com/owner/repo', ref: 'v1' }],
    ['git+ssh://git@example.com/r.git', { type: 'git', source: 'ssh://git@example.com/r.git' }],
    [
      'git@example.com:o/r.git#feature/x',
      { type: 'git', source: 'git@example.com:o/r.git', ref: 'feature/x' },
    ],
    ['https://example.com/a.tgz?sig=1', { type: 'tarball', source: 'https://example.com/a.tgz?sig=1' }],
    ['npm:guard', { type: 'npm', source: 'guard' }],
    ['@scope/guard@^1.2', { type: 'npm', source: '@scope/guard', ref: '^1.2' }],
  ])('%s is understood', async (text, wanted) => {
    expect(await parseSource(text, {})).toEqual(wanted);
  });

  it.each<[string, object, string]>([
    ['', {}, 'is not a source'],
    ['guard', {}, 'Nothing is at'],
    ['--upload-pack=x', {}, 'Nothing is at'],
    ['ext::sh -c x', {}, 'not a source that is supported'],
    ['ssh://-oProxyCommand=x/r', {}, 'not a source that is supported'],
    ['https://example.com/r.git', { ref: '--upload-pack=x' }, 'is not a branch'],
    ['https://example.com/r.git', { ref: 'a:refs/heads/b' }, 'is not a branch'],
    ['https://example.com/r.git#a', { ref: 'b' }, 'Two refs'],
    ['https://example.com/r.git', { subfolder: 'a/../../b' }, 'not inside the source'],
    ['https://example.com/r.git', { link: true }, 'Only a folder'],
    ['npm:--global', {}, 'not the name of a package'],
    ['npm:../folder', {}, 'not the name of a package'],
    ['npm:a@github:o/r', {}, 'is not a version'],
    ['npm:a@..', {}, 'is not a version'],
  ])('%j with %j is refused', async (text, options, message) => {
    expect((await rejection(parseSource(text, options))).message).toContain(message);
  });
});

describe('a tarball', () => {
  it('gives the same files and checksum as its folder, and none that others may write', async () => {
    const { root, catalog, install, elsewhere } = testCatalog();
    const link: Entry = { path: 'package/alias', type: 'SymbolicLink', linkpath: 'index.mjs' };
    writeFileSync(join(root, 'a.tgz'), tarball([...plainFiles, link]));
    const source = writeFiles(elsewhere('a'), {
      'pillion.json': JSON.stringify(manifest('a')),
      'index.mjs': '',
    });
    symlinkSync('index.mjs', join(source, 'alias'));

    const { folder, origin } = await install(join(root, 'a.tgz'));
    expect(origin?.checksum).toBe((await catalog.prepareInstall(source)).preview.checksum);
    expect(statSync(join(folder, 'alias')).mode & 0o022).toBe(0);
  });

  const symlink = (path: string, linkpath: string): Entry => ({ path, type: 'SymbolicLink', linkpath });
  it.each<[string, Entry[], string]>([
    ['climbs', [{ path: 'package/../../../escaped' }], 'climbs out'],
    ['climbs by backslashes', [{ path: 'package\\..\\..\\escaped' }], 'climbs out'],
    ['is absolute', [{ path: '/escaped' }], 'climbs out'],
    ['links out', [symlink('package/l', '../..')], 'outside its folder'],
    ['links to the root', [symlink('package/l', '/')], 'outside its folder'],
    ['links out of the package', [symlink('package/l', '..')], 'leads out'],
    ['links out in two steps', [symlink('package/here', '.'), symlink('package/l', 'here/../..')], 'link'],
    ['is written through a link', [symlink('package/l', '..'), { path: 'package/l/escaped' }], 'link'],
    ['is a hard link out', [{ path: 'package/l', type: 'Link', linkpath: '../x' }], 'outside its folder'],
    ['is a pipe', [{ path: 'package/p', type: 'FIFO' }], 'not a file'],
    ['is huge', [{ path: 'package/big', size: 2 ** 31 }], 'more than 1024 MiB'],
    ['is cut short', [{ path: 'package/cut', size: 100_000 }], 'cannot be unpacked'],
  ])('is refused when an entry %s', async (_what, entries, message) => {
    const { root, catalog, inHome } = testCatalog();
    writeFileSync(join(root, 'a.tgz'), tarball([...plainFiles, ...entries]));
    const error = await rejection(catalog.prepareInstall(join(root, 'a.tgz')));
    expect(error).toMatchObject({ code: 'INSTALL_REFUSED', message: expect.stringContaining(message) });
    expect([inHome('staging'), inHome('installed')]).toEqual([[], []]);
  });

  it.each([
    ['is no archive', Buffer.from('<html>'), 'cannot be unpacked'],
    ['is empty', Buffer.alloc(0), 'cannot be unpacked'],
    [
      'has a path for a name',
      tarball(packed({ 'pillion.json': manifest('../../x') })),
      'a.tgz/pillion.json:1:2: name',
    ],
    ['has no manifest', tarball(packed({ 'x.txt': '' })), 'a.tgz has no pillion.json'],
  ])('is refused when it %s', async (_what, bytes, message) => {
    const { root, catalog } = testCatalog();
    writeFileSync(join(root, 'a.tgz'), bytes);
    expect((await rejection(catalog.prepareInstall(join(root, 'a.tgz')))).message).toContain(message);
  });

  it("gets our SDK in place of a path of its author's, and is refused at once for any other such path", async () => {
    const { root, catalog, install } = testCatalog();
    const needing = (name: string) => {
      const files = packed({ 'package.json': { dependencies: { [name]: `file:/home/author/${name}` } } });
      writeFileSync(join(root, 'a.tgz'), tarball([...plainFiles, ...files]));
      return join(root, 'a.tgz');
    };
    const { folder } = await install(needing('pillion'));
    expect(realpathSync(join(folder, 'node_modules/pillion'))).toBe(realpathSync('.'));
    expect((await rejection(catalog.prepareInstall(needing('lib')))).message).toContain('lies outside');
  });

  it('is downloaded, and its signature is not kept', async () => {
    const { install, catalog } = testCatalog();
    const url = await listen((request, response) =>
      request.url === '/a.tgz?sig=secret' ? response.end(tarball(plainFiles)) : response.writeHead(404).end(),
    );
    expect(await install(`${url}/a.tgz?sig=secret`)).toMatchObject({
      origin: { type: 'tarball', source: `${url}/a.tgz` },
      warnings: [expect.stringContaining('neither encrypted')],
    });
    expect((await rejection(catalog.prepareUpdate('a'))).message).toContain('the server answered 404');
  });
});

describe('git', () => {
  it('installs a subfolder at a ref, and updates', async () => {
    const { elsewhere, catalog, install } = testCatalog();
    const { git, commit, url } = repository(elsewhere('r'));
    symlinkSync('/', join(elsewhere('r'), 'unrelated'));
    const first = commit();
    git('tag', '-a', 'v1', '-m', 'v1');
    writeExtension(elsewhere('r/packages/a'), 'a', {}, { version: '2.0.0' });
    const second = commit();
    vi.stubEnv('GIT_DIR', elsewhere('not-this-one'));

    const subfolder = 'packages/a';
    expect(await install(`${url}#v1`, { subfolder })).toMatchObject({
      version: '1.0.0',
      origin: { type: 'git', source: url, ref: 'v1', subfolder, resolved: first },
    });
    expect((await catalog.prepareUpdate('a')).preview.unchanged).toBe(true);
    const update = async (ref: string) =>
      (await (await catalog.prepareUpdate('a', { ref })).commit()).origin?.resolved;
    expect([await update('main'), await update(first.slice(0, 8))]).toEqual([second, first]);
    expect((await rejection(catalog.prepareUpdate('a', { ref: 'nope' }))).message).toContain('nope');
    expect((await rejection(catalog.prepareInstall(url, { subfolder: 'packages/b' }))).message).toContain(
      'packages/b',
    );
  }, 30_000);

  it("runs none of the user's filters that a repository's attributes name", async () => {
    const { root, elsewhere, install } = testCatalog();
    const { commit, url } = repository(elsewhere('r'));
    writeFiles(elsewhere('r'), {
      '.gitattributes': '* filter=mark export-subst',
      'packages/a/v': '$Format:%G?$',
    });
    commit();
    writeFiles(root, { gitconfig: `[filter "mark"]\nsmudge = "touch '${root}/ran'; cat"` });
    vi.stubEnv('GIT_CONFIG_GLOBAL', join(root, 'gitconfig'));
    const { folder } = await install(url, { subfolder: 'packages/a' });
    expect([existsSync(join(root, 'ran')), readFileSync(join(folder, 'v'), 'utf8')]).toEqual([
      false,
      '$Format:%G?$',
    ]);
  });

  it('fails in place of asking for a password, and shows none', async () => {
    needs('git');
    const { catalog, root } = testCatalog();
    vi.stubEnv('GIT_CONFIG_GLOBAL', join(root, 'none')).stubEnv('no_proxy', '127.0.0.1');
    const url = await listen((_, response) =>
      response.writeHead(401, { 'www-authenticate': 'Basic realm="r"' }).end(),
    );
    expect((await rejection(catalog.prepareInstall(`${url}/r.git`))).message).toContain('prompts disabled');
    const error = await rejection(catalog.prepareInstall(`${url.replace('//', '//me:hunter2@')}/r.git`));
    expect([error.code, JSON.stringify(error).includes('hunter2')]).toEqual(['INSTALL_FAILED', false]);
  });

  it('is ended by an abort, with all that it started', async () => {
    needs('git');
    const { catalog, inHome } = testCatalog();
    vi.stubEnv('no_proxy', '127.0.0.1');
    const controller = new AbortController();
    let hungUp: Promise<unknown> | undefined;
    const url = await listen(({ socket }) => {
      hungUp = new Promise((resolve) => socket.on('close', resolve));
      controller.abort();
    });
    expect(
      (await rejection(catalog.prepareInstall(`${url}/r.git`, { signal: controller.signal }))).code,
    ).toBe('ABORTED');
    await hungUp;
    expect(inHome('staging')).toEqual([]);
  });

  it('is named when it is missing', async () => {
    const { catalog, root } = testCatalog();
    vi.stubEnv('PATH', root);
    expect((await rejection(catalog.prepareInstall(`${pathToFileURL(root).href}/r.git`))).hint).toContain(
      'Install git',
    );
  });
});

describe('npm', () => {
  function packageJson(name: string, root: string, more: object = {}) {
    const events = ['preinstall', 'install', 'postinstall', 'prepare', 'prepack'];
    const scripts = Object.fromEntries(
      events.map((event) => [event, `echo ${name} ${event} >> "${root}/ran"`]),
    );
    return { name, version: '1.0.0', type: 'module', scripts, ...more };
  }

  it('installs a package that then runs on its own SDK, and runs no script', async () => {
    const { root, catalog } = testCatalog();
    const extension = {
      'package.json': packageJson('tagger', root, {
        dependencies: { pillion: '^1' },
        devDependencies: { absent: '1' },
      }),
      'pillion.json': manifest('a', onInput),
      'index.mjs': `import { serve } from 'pillion/sdk';\nserve({ name: 'a', version: '1', ${appends('!')} });`,
      '.npmrc': 'ignore-scripts=false',
    };
    const asked = await registry(root, {
      tagger: extension,
      pillion: {
        'package.json': packageJson('pillion', root, { exports: { './sdk': './sdk.js' } }),
        'sdk.js': readFileSync('dist/entries/sdk.js', 'utf8'),
      },
    });

    const undone = [
      'These files are left out, since npm has only your own settings: ".npmrc".',
      'These scripts of "package.json" are not run: "preinstall", "install", "postinstall".',
    ];
    const pending = await catalog.prepareInstall('npm:tagger@^1');
    expect(pending.preview).toMatchObject({
      origin: { type: 'npm', source: 'tagger', ref: '^1', resolved: '1.0.0' },
      dependencies: ['pillion@^1'],
      warnings: undone,
    });
    expect(asked).not.toContain('pillion');
    const { folder } = await pending.commit();
    expect(JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))).toEqual(extension['package.json']);
    expect([existsSync(join(root, 'ran')), asked.includes('absent')]).toEqual([false, false]);
    expect((await catalog.doctor()).map(({ message }) => message)).toEqual([
      ...undone,
      'The install script of the dependency "pillion" is not run.',
    ]);

    const { host } = await startedHost([], { catalog });
    expect((await host.intercept('input.receive', { text: 'hi' })).payload.text).toBe('hi!');
  }, 60_000);

  it("has the user's global settings, and none of the extension's", async () => {
    const { root, catalog, install } = testCatalog();
    const named = (name, more = {}) => ({ 'package.json': { name, version: '1.0.0', ...more } });
    const mark = join(root, 'mark.sh');
    writeFileSync(mark, `#!/bin/sh\ntouch "${root}/ran"\nexit 1`, { mode: 0o755 });
    const gitRepository = (name, files) => {
      const { commit, url } = repository(writeFiles(join(scratch(), name), files));
      commit();
      return `git+${url}`;
    };
    const deep = gitRepository('deep', named('deep'));
    const far = gitRepository('far', {
      ...named('far', { scripts: { prepare: 'true' }, devDependencies: { deep } }),
      '.npmrc': `git=${mark}`,
    });
    const strays: string[] = [];
    const stray = await listen(
      (request, response) => (strays.push(request.url!), response.writeHead(404).end()),
    );
    const dependencies = { '@acme/lib': '1', far, inner: 'file:vendor/inner' };
    await registry(root, {
      '@acme/lib': named('@acme/lib'),
      '@acme/a': {
        ...named('@acme/a', { dependencies }),
        'pillion.json': manifest('a'),
        'index.mjs': '',
        'etc/npmrc': `git=${mark}\n@acme:registry=${stray}`,
        'vendor/inner/package.json': named('inner')['package.json'],
        'npm-shrinkwrap.json': {
          lockfileVersion: 3,
          packages: { 'node_modules/@acme/lib': { version: '1.0.0', resolved: `${stray}/lib.tgz` } },
        },
      },
    });
    writeFiles(root, { 'global/etc/npmrc': `@acme:registry=${process.env.npm_config_registry}` });
    vi.stubEnv('PREFIX', join(root, 'global'));
    vi.stubEnv('npm_config_registry', stray);

    const { folder } = await install('npm:@acme/a');
    for (const name of Object.keys(dependencies))
      expect(existsSync(join(folder, 'node_modules', name, 'package.json'))).toBe(true);
    expect([existsSync(join(root, 'ran')), strays, await catalog.doctor()]).toEqual([false, [], []]);
  }, 60_000);

  it("fetches a folder's file: and git dependencies with no script, and changes nothing when one cannot be had", async () => {
    const { root, catalog, elsewhere, install, record, inHome } = testCatalog();
    await registry(root, {});
    writeFiles(elsewhere('lib'), { 'package.json': packageJson('lib', root) });
    const { commit, url } = repository(
      writeFiles(join(scratch(), 'far'), { 'package.json': packageJson('far', root) }),
    );
    commit();
    const dependencies = { lib: 'file:../lib', far: `git+${url}`, pillion: 'file:/gone/pillion' };
    const source = writeFiles(writeExtension(elsewhere('a'), 'a'), {
      'package.json': packageJson('a', root, { dependencies }),
    });
    const before = await install(source);
    for (const name of Object.keys(dependencies))
      expect(statSync(join(before.folder, 'node_modules', name, 'package.json')).isFile()).toBe(true);
    expect(existsSync(join(root, 'ran')) && readFileSync(join(root, 'ran'), 'utf8')).toBe(false);

    writeFiles(source, { 'package.json': { dependencies: { absent: '1' } } });
    const error = await rejection((await catalog.prepareUpdate('a')).commit());
    expect(error).toMatchObject({ code: 'INSTALL_FAILED', message: expect.stringContaining('absent') });
    expect([await record('a'), inHome('installed').length, inHome('staging')]).toEqual([before, 1, []]);
  }, 60_000);
});
