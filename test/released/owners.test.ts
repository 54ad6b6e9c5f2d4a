import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import { expect, onTestFinished, test, vi } from 'vitest';
import { DataClaims } from '../../src/catalog/data/claims.js';
import { pathsOf } from '../../src/catalog/data/owners-file.js';
import { createCatalog } from '../../src/entries/catalog.js';
import { writeFiles } from '../catalog/catalogs.js';
import { startedHost } from '../support/hosts.js';
import { releasedHome, valueOf } from './home.js';

function setUp() {
  const released = releasedHome();
  const { root, workspaceRoot } = released;
  const { argv } = process;
  vi.stubEnv('PILLION_HOME', join(root, 'homes'));
  onTestFinished(() => {
    process.argv = argv;
    vi.unstubAllEnvs();
  });
  const catalog = createCatalog({ workspaceRoot, policy: { allow: ['installed'] } });
  return {
    ...released,
    catalog,
    application: (name: string) => join(writeFiles(join(root, name), { 'main.mjs': '' }), 'main.mjs'),
    become: (script: string) => (process.argv = [argv[0]!, script]),
    copyOf(this: void, folder: string, to: string) {
      cpSync(join(root, folder), join(root, to), { recursive: true });
      return join(root, to);
    },
    async ask(this: void, id: string, listed: string[] = [], value?: string) {
      const { host } = await startedHost(listed, { catalog, home: undefined });
      return valueOf(host, id, value).finally(() => host.stop());
    },
  };
}

test('what an install stored stays with its source, though no host ran before it was replaced', async () => {
  const { root, catalog, copyOf, ask } = setUp();
  await catalog.uninstall('installed');
  const stranger = copyOf('sources/installed', 'stranger');
  expect(await ask('installed', [copyOf('sources/installed', 'named')])).toBe('nothing');
  await (await catalog.prepareInstall(stranger)).commit();
  expect(await ask('installed')).toBe('nothing');
  await (await catalog.prepareInstall(join(root, 'sources/installed'))).commit();
  expect(await ask('installed')).toBe('installed 2');
});

test("a workspace's copy that is enabled later gets none of it, and a purge deletes it", async () => {
  const { home, catalog, copyOf, ask } = setUp();
  await (
    await catalog.prepareEnable(copyOf('sources/installed', 'workspace/.pillion/extensions/installed'))
  ).commit();
  expect(await ask('installed')).toBe('nothing');
  await catalog.uninstall('installed', { purge: true });
  expect(readdirSync(join(home, 'state')).filter((name) => /^installed.*json$/.test(name))).toEqual([]);
});

test('state whose source was never recorded is named, with the way to hand it over', async () => {
  const { root, home, catalog, ask } = setUp();
  const ledger = JSON.parse(readFileSync(join(home, 'catalog.json'), 'utf8'));
  // As the release's uninstall leaves it.
  writeFiles(home, { 'catalog.json': { ...ledger, installs: [], choices: {} } });
  await (await catalog.prepareInstall(join(root, 'sources/installed'))).commit();
  const { host, seen } = await startedHost([], { catalog, home: undefined });
  expect(await valueOf(host, 'installed')).toBe('nothing');
  const { error } = await seen('warning');
  await host.stop();
  for (const { from, to } of error.details!.copies as never[]) cpSync(from, to);
  expect(await ask('installed')).toBe('installed 2');
});

test.each(['listed', 'plugin'])(
  'applications that shared "%s" each go on from what it stored',
  async (id) => {
    const { root, application, become, ask } = setUp();
    const [a, b, listed] = [application('a'), application('b'), [join(root, id)]];
    become(a);
    expect(await ask(id, listed)).toBe(`${id} 1`);
    await ask(id, listed, 'A');
    become(b);
    expect(await ask(id, listed)).toBe(`${id} 1`);
    become(application('later'));
    expect(await ask(id, listed)).toBe('nothing');
  },
);

const built = (file: string) =>
  JSON.stringify(pathToFileURL(resolve(import.meta.dirname, '../../dist', file)));

/** Runs the script on a fresh copy of the home, killed at each of its changes in turn, and `check` after each. */
async function atEachStep(home: string, script: string, check: () => Promise<void>) {
  const saved = `${home}-saved`;
  cpSync(home, saved, { recursive: true });
  for (let step = 1; ; step++) {
    const preload = join(import.meta.dirname, 'killed-at.mjs');
    const env = { ...process.env, KILL_AT: String(step) };
    const { signal, stderr } = spawnSync(process.execPath, ['--import', preload, script], {
      env,
      encoding: 'utf8',
    });
    expect(stderr).toBe('');
    await check();
    if (signal === null) return step - 1;
    rmSync(home, { recursive: true });
    cpSync(saved, home, { recursive: true });
  }
}

async function storedFor(home: string, planned) {
  const { state, data } = pathsOf(
    home,
    await new DataClaims(home, false, (error) => expect.fail(error.message)).keyOf(planned),
  );
  return [state, join(data, 'value.txt')].map((file) => existsSync(file) && readFileSync(file, 'utf8'));
}

test.each([
  ['first', false],
  ['second', true],
])('the %s claim, killed at any step, loses nothing', async (_, isSecond) => {
  const { root, home, application, become } = setUp();
  const [a, b] = [application('a'), application('b')];
  const planned = { extension: { id: 'listed', folder: join(root, 'listed') } };
  writeFiles(home, { 'openclaw/state/listed/value.txt': 'data' });
  const whole = [expect.stringContaining('listed 1'), 'data'];
  await build({
    entryPoints: [resolve(import.meta.dirname, '../../src/catalog/data/claims.ts')],
    outfile: join(root, 'claims.mjs'),
    bundle: true,
    format: 'esm',
    platform: 'node',
    target: 'node20.19',
  });
  writeFiles(root, {
    'b/main.mjs': `import { DataClaims } from '../claims.mjs';
      await new DataClaims(${JSON.stringify(home)}, false, console.error).dataDirOf(${JSON.stringify(planned)});`,
  });
  become(a);
  if (isSecond) await storedFor(home, planned);

  const steps = await atEachStep(home, b, async () => {
    for (const script of [a, b]) {
      become(script);
      expect(await storedFor(home, planned)).toEqual(whole);
    }
  });
  expect(steps).toBeGreaterThan(8);
});

test('an uninstall, killed at any step, leaves the state to its source alone', async () => {
  const { root, home } = setUp();
  writeFiles(root, {
    'uninstall.mjs': `import { createCatalog } from ${built('entries/catalog.js')};
      await createCatalog().uninstall('installed');`,
  });
  const from = (source: string) => storedFor(home, { extension: { id: 'installed', folder: root }, source });
  const steps = await atEachStep(home, join(root, 'uninstall.mjs'), async () => {
    expect(await from('npm:stranger')).toEqual([false, false]);
    expect(await from(join(root, 'sources/installed'))).toEqual([
      expect.stringContaining('installed 2'),
      false,
    ]);
  });
  expect(steps).toBeGreaterThan(3);
});
