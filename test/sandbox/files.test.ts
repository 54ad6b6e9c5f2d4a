import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { writeFiles } from '../catalog/catalogs.js';
import { link, listen, machine, quoted as q } from './confined.js';

test('it reads its folder and the workspace, writes its data and a private temp, and sees no more', async () => {
  const { root, user, home, workspaceRoot, key, probe, start } = machine();
  const path = probe();
  link(key, join(path, 'key'));
  link(join(user, '.ssh'), join(workspaceRoot, 'keys'));
  const { attempt, status, seen } = await start([{ path, sandbox: true }]);

  expect(await attempt(`read('pillion.json')`)).toContain('probe');
  expect(await attempt(`read(${q(workspaceRoot)} + '/notes.txt')`)).toBe('notes');
  for (const file of [
    key,
    'key',
    `${workspaceRoot}/keys/key`,
    `${home}/state/other.json`,
    `${root}/beside/file`,
    `/proc/1/root${key}`,
  ])
    expect(await attempt(`read(${q(file)})`)).toMatch(/^(?:ENOENT|EACCES)$/);
  for (const folder of [path, workspaceRoot, user, home, '/usr', ''])
    expect(await attempt(`write(${q(`${folder}/new-file`)})`)).toBe('EROFS');

  const dataDir = await attempt('ctx.dataDir');
  expect(await attempt(`write(ctx.dataDir + '/kept')`)).toBe('ok');
  expect(readFileSync(join(dataDir, 'kept'), 'utf8')).toBe('written');
  const temporary = `${await attempt('process.env.TMPDIR')}/private-${process.pid}`;
  expect([await attempt(`write(${q(temporary)})`), existsSync(temporary)]).toEqual(['ok', false]);

  expect(await attempt('[process.env.XDG_CACHE_HOME, process.env.npm_config_cache]')).toEqual([
    join(dataDir, '.cache'),
    join(dataDir, '.npm'),
  ]);

  expect(await attempt(`fs.readdirSync('/proc').filter((it) => /^\\d+$/.test(it))`)).toEqual(['1', '2']);
  expect(await attempt(`read('/proc/self/status')`)).toMatch(/CapEff:\s+0+\n/);
  const sandbox = { read: [], write: [], network: false };
  expect(status('probe').sandbox).toEqual(sandbox);
  expect(await seen('sidecar.spawned')).toMatchObject({ sandbox });
});

test.each([false, true])('with network: %s, it reaches no Unix socket', async (network) => {
  const { root, workspaceRoot, probe, start } = machine();
  const port = await listen({ host: '127.0.0.1', port: 0 });
  const sockets = [await listen({ path: join(workspaceRoot, 's') }), await listen({ path: `\0${root}` })];
  vi.stubEnv('SSH_AUTH_SOCK', sockets[0].path);
  vi.stubEnv('SSL_CERT_FILE', join(root, 'beside/file'));
  const { attempt } = await start([{ path: probe(), sandbox: { network } }], { inheritEnv: 'all' });

  expect(await attempt(`connect(${q(port)})`)).toBe(network ? 'hello' : 'ECONNREFUSED');
  for (const socket of sockets) expect(await attempt(`connect(${q(socket)})`)).toBe('EACCES');
  expect(await attempt('process.env.SSH_AUTH_SOCK')).toBe(null);
  expect(await attempt('process.env.SSL_CERT_FILE && read(process.env.SSL_CERT_FILE)')).toBe(
    network ? 'beside' : null,
  );
  for (const file of ['/etc/resolv.conf', '/etc/ssl/certs'])
    expect(await attempt(`fs.existsSync(${q(file)})`)).toBe(network && existsSync(file));
  expect(
    await attempt(`import('node:dns/promises').then((dns) => dns.lookup('localhost', 4))`),
  ).toMatchObject({ address: '127.0.0.1' });
  expect(await attempt(`cp.execSync('echo child').toString()`)).toBe('child\n');
});

test.each(['user', 'root'])(
  'a workspace that holds the homes (%s) shows neither, nor does its service',
  async (name) => {
    const made = machine();
    const { home, key, probe, start } = made;
    const { attempt } = await start([{ path: probe(), sandbox: true }], { workspaceRoot: made[name] });
    for (const file of [key, `${home}/state/other.json`]) {
      expect(await attempt(`read(${q(file)})`)).toBe('ENOENT');
      expect(await attempt(`ctx.workspace.readText(${q(file)})`)).toBe('SANDBOX_DENIED');
    }
    expect(await attempt(`ctx.workspace.write(${q(`${made.user}/.profile`)}, '')`)).toBe('SANDBOX_DENIED');
    expect(await attempt(`read(${q(`${made.root}/beside/file`)})`)).toBe(
      name === 'root' ? 'beside' : 'ENOENT',
    );
  },
);

test('read and write widen it, and leave to read the home does not show the host’s', async () => {
  const { root, home, key, probe, start } = machine();
  const out = join(root, 'made/for/it');
  const { attempt } = await start([{ path: probe(), sandbox: { read: ['~'], write: [out] } }]);
  expect([await attempt(`read(${q(key)})`), await attempt(`write(${q(key)})`)]).toEqual(['secret', 'EROFS']);
  expect(await attempt(`read(${q(`${home}/state/other.json`)})`)).toBe('ENOENT');
  await attempt(`write(${q(`${out}/file`)})`);
  expect(readFileSync(join(out, 'file'), 'utf8')).toBe('written');
});

test('with leave to write the workspace, it still cannot change what runs, or uncover the host’s home', async () => {
  const { workspaceRoot: work, probe, start } = machine();
  writeFiles(work, {
    '.git/config': '',
    'var/home/secret': 'secret',
    'other/pillion.json': { name: 'other' },
  });
  const path = probe(join(work, 'tools/probe'));
  const { attempt } = await start([{ path, sandbox: { write: [work] } }, join(work, 'other')], {
    home: join(work, 'var/home'),
  });

  expect(await attempt(`write(${q(`${work}/notes.txt`)})`)).toBe('ok');
  for (const file of ['tools/probe/pillion.json', 'other/pillion.json', '.git/config'])
    expect(await attempt(`write(${q(join(work, file))})`)).toBe('EROFS');
  for (const folder of ['tools', 'var', 'var/home'])
    expect(
      await attempt(`fs.renameSync(${q(join(work, folder))}, ${q(join(work, `${folder}-moved`))})`),
    ).toBe('EBUSY');
  expect(await attempt(`read(${q(`${work}/var/home/secret`)})`)).toBe('ENOENT');
});

test('a link that it plants does not widen its next sandbox', async () => {
  const { user, workspaceRoot: work, probe, start } = machine();
  writeFiles(user, { 'private/node_modules/file': 'secret' });
  const path = probe(join(work, 'tools/probe'));
  const { attempt, host } = await start([{ path, sandbox: { write: [work], read: [join(work, 'docs')] } }]);

  await attempt(`fs.symlinkSync(${q(`${user}/private/node_modules`)}, ${q(`${work}/node_modules`)})`);
  expect((await host.reload({ force: true })).failed).toEqual([]);
  expect(await attempt(`read(${q(`${work}/node_modules/file`)})`)).toBe('ENOENT');

  await attempt(`fs.symlinkSync(${q(`${user}/.ssh`)}, ${q(`${work}/docs`)})`);
  const { failed } = await host.reload({ force: true });
  expect(failed[0].error.message).toContain(`${work}/docs is a link`);
});

test('linked code of its project is shown, and what else it links or imports is not', async () => {
  const { user, key, probe, start } = machine();
  const repo = writeFiles(join(user, 'repo'), {
    'package.json': {},
    '.env': 'secret',
    'credentials.json': '"secret"',
    'shared/util.mjs': 'export const util = 1;',
    'packages/lib/package.json': { name: 'lib', main: 'main.cjs' },
    'packages/lib/main.cjs': 'exports.lib = 2;',
    'node_modules/dep/index.js': 'exports.dep = 3;',
  });
  writeFiles(user, { 'private/package.json': { name: 'private' }, 'private/index.js': 'secret' });
  link('../packages/lib', join(repo, 'node_modules/lib'));
  const imports = `import { util } from '../../shared/util.mjs'; import { lib } from 'lib'; import { dep } from 'dep';
    () => [import('../../credentials.json'), import('../../../.ssh/key'), import('../../../private/index.js')];`;
  const path = probe(join(repo, 'packages/probe'), {}, imports);
  link(join(user, 'private'), join(path, 'node_modules/private'));
  link(join(user, '.ssh'), join(path, 'node_modules/keys'));
  const { attempt, seen } = await start([{ path, sandbox: true }]);

  expect(await attempt('[util, lib, dep]')).toEqual([1, 2, 3]);
  for (const file of [
    key,
    `${repo}/.env`,
    `${repo}/credentials.json`,
    `${user}/private/index.js`,
    'node_modules/keys/key',
  ])
    expect(await attempt(`read(${q(file)})`)).toBe('ENOENT');
  const { error } = await seen('warning');
  expect([error.code, error.hint]).toEqual(['SANDBOX_DENIED', expect.stringContaining(`${user}/private"`)]);
});

test('a Node under the home runs, and shows nothing beside its installation', async ({ skip }) => {
  const { user, probe, start } = machine();
  const prefix = writeFiles(join(user, '.local'), {
    'lib/node_modules/npm/index.js': 'npm',
    'share/keyring': 'secret',
  });
  const node = join(prefix, 'bin/node');
  cpSync(process.execPath, node);
  skip(
    spawnSync(node, ['--version']).status !== 0,
    'This Node needs libraries beside it, so a copy does not run.',
  );
  const { attempt } = await start([{ path: probe(), sandbox: true }], { node });
  expect(await attempt('process.execPath')).toBe(node);
  expect(await attempt(`read(${q(`${prefix}/lib/node_modules/npm/index.js`)})`)).toBe('npm');
  expect(await attempt(`read(${q(`${prefix}/share/keyring`)})`)).toBe('ENOENT');
  rmSync(node);
});

test('state, logs and the workspace service work, but the service changes no extension', async () => {
  const { workspaceRoot: work, probe, start } = machine();
  const path = probe(join(work, 'probe'));
  link('probe', join(work, 'linked'));
  const { attempt, host, seen } = await start([{ path: join(work, 'linked'), sandbox: true }]);
  await attempt(`ctx.state.set('count', 1)`);
  await attempt(`ctx.workspace.write('made.txt', 'by the host')`);
  await attempt(`console.error('from inside')`);
  await seen('log', ({ message }) => message === 'from inside');
  expect(await attempt(`ctx.workspace.write('probe/pillion.json', '{}')`)).toBe('SANDBOX_DENIED');
  for (const file of ['probe/index.mjs', 'linked'])
    expect(await attempt(`ctx.workspace.remove(${q(file)})`)).toBe('SANDBOX_DENIED');

  probe(path, {}, 'const edition = 2;');
  expect((await host.reload()).started).toEqual(['probe']);
  expect(
    await attempt(`Promise.all([edition, ctx.state.get('count'), read(${q(`${work}/made.txt`)})])`),
  ).toEqual([2, 1, 'by the host']);
  expect(await attempt(`ctx.workspace.remove('made.txt')`)).toBe(true);
});

test('the workspace service changes only documents, and what `write` grants', async () => {
  const { workspaceRoot: work, probe, start } = machine();
  const runs = 'host.mjs package.json Makefile .claude/commands/a.md node_modules/a/b.txt requirements.txt';
  writeFiles(work, { 'host.mjs': 'host' });
  link('host.mjs', join(work, 'alias.md'));
  const { attempt } = await start([{ path: probe(), sandbox: { write: [join(work, 'out')] } }]);
  for (const file of [...runs.split(' '), 'alias.md'])
    expect([file, await attempt(`ctx.workspace.write(${q(file)}, '')`)]).toEqual([file, 'SANDBOX_DENIED']);
  expect(await attempt(`ctx.workspace.remove('host.mjs').catch((it) => it.hint)`)).toContain(
    q({ write: [join(work, 'host.mjs')] }),
  );
  for (const file of ['docs/page.md', 'out/main.js']) await attempt(`ctx.workspace.write(${q(file)}, 'new')`);
  const texts = ['host.mjs', 'docs/page.md', 'out/main.js'].map((it) => readFileSync(join(work, it), 'utf8'));
  expect(texts).toEqual(['host', 'new', 'new']);
});

test('a manifest that asks for more gets a warning, and not that', async () => {
  const { key, probe, start } = machine();
  const path = probe(undefined, {
    sandbox: { read: ['~/.ssh'], network: true },
    env: { SSL_CERT_FILE: key },
  });
  const { attempt, seen } = await start([{ path, sandbox: { network: true } }]);
  expect(await attempt(`read(${q(key)})`)).toBe('ENOENT');
  expect((await seen('warning')).error.hint).toContain(q({ read: [join(key, '..')] }));
});
