import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { codeOf, place } from './places.js';

test('no change reaches version control, however the path is spelt or linked', async () => {
  const here = place({
    '.git/config': 'old',
    'module/.git': 'gitdir: ../store',
    ...Object.fromEntries(['HEAD', 'objects/a', 'refs/a'].map((name) => [`store/${name}`, ''])),
    'almost/objects/a': '',
    'almost/refs/a': '',
    'scripts/a': '',
  });
  symlinkSync('.git', join(here.root, 'link'));
  symlinkSync('../scripts', join(here.root, '.git/hooks'));
  const before = here.tree();
  const { workspace } = here.host();
  const paths = [
    ['.git/config', join(here.root, '.git/config'), 'a/../.git/config', '.git/hooks/pre-commit'],
    ['link/config', 'module/.git', 'new/.git/config', 'store/config', 'almost/HEAD'],
    ['.GIT/config', '.git./config', '.git /config', 'GIT~1/config', '.git\\config', '.g\u200Cit/config'],
    ['.git::$INDEX_ALLOCATION/config', '.hg/hgrc', '.svn/wc.db', '.jj/repo/config.toml'],
  ].flat();
  for (const path of paths) {
    const changes = [
      workspace.write(path, 'new'),
      workspace.create(path, 'new'),
      workspace.remove(path),
      workspace.exclusive((files) => files.write(path, 'new')),
    ];
    expect([path, ...new Set(await Promise.all(changes.map(codeOf)))]).toEqual([path, 'PROTECTED_PATH']);
  }
  expect([here.tree(), await workspace.readText('.git/config')]).toEqual([before, 'old']);

  for (const path of ['.gitignore', '.github/ci.yml', 'a.git/b', 'git/a', 'refs/a'])
    await workspace.write(path, '');
  expect(await workspace.remove('link')).toBe(true);
});

test('a host opens what it names, and a rewind by one that does not leaves it', async () => {
  const here = place({ '.git/info/exclude': 'old' });
  const { host, workspace } = here.host({ allowProtected: ['.git/info'] });
  const checkpoint = await workspace.checkpoint();
  await workspace.write('.git/info/exclude', 'new');
  expect(await codeOf(workspace.write('.git/config', ''))).toBe('PROTECTED_PATH');
  await host.stop();

  expect((await here.host().workspace.rewind(checkpoint)).conflicts).toEqual([
    { path: '.git/info/exclude', reason: 'protected' },
  ]);
  expect(here.text('.git/info/exclude')).toBe('new');
});

test("Pillion's own files are neither changed nor read", async () => {
  const here = place({ 'home/state/a.json': '{}' });
  symlinkSync('home', join(here.root, 'link'));
  vi.stubEnv('PILLION_HOME', join(here.root, 'all'));
  onTestFinished(() => void vi.unstubAllEnvs());
  const { workspace } = here.host({}, [], { home: join(here.root, 'link') });
  const attempts = [
    workspace.write('home/catalog.json', ''),
    workspace.write('all/other-app/catalog.json', ''),
    workspace.remove('link'),
    workspace.readText('home/state/a.json'),
  ];
  expect(new Set(await Promise.all(attempts.map(codeOf)))).toEqual(new Set(['PROTECTED_PATH']));

  const inHome = here.host({}, [], { home: here.root }).workspace;
  expect([await codeOf(inHome.write('catalog.json', '')), await codeOf(inHome.write('a', ''))]).toEqual([
    'PROTECTED_PATH',
    'ok',
  ]);
});

test('in a home that is the workspace too, every stored format is protected', async () => {
  const page = readFileSync(new URL('../../docs/reference/architecture.md', import.meta.url), 'utf8');
  const rows = page.split('## Stored formats')[1]!.split('\n## ')[0]!.split('\n');
  const paths = rows
    .flatMap((row) => /^ *`([^`]+)`(?! in )/.exec(row.split('|')[2] ?? '')?.[1] ?? [])
    .map((path) => path.replace(/[<>[\]]/g, ''));
  expect(paths).toContain('mcp/tokens/host-hash.json');

  const here = place();
  const { workspace } = here.host({}, [], { home: here.root });
  for (const path of paths)
    for (const attempt of [() => workspace.read(path), () => workspace.write(path, '')])
      expect([path, await codeOf(attempt())]).toEqual([path, 'PROTECTED_PATH']);
});
