import { cpSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createCatalog } from '../../src/entries/catalog.js';
import { findWorkspaceRoot, productizeHooks } from '../../src/entries/productize.js';
import { terminal } from '../cli/pillion.js';
import { scratch } from '../support/extensions.js';
import { folder, manifest } from './driver.js';
import { productizeExtension, startedProductizeHost } from './peer.js';

function machine() {
  const { root, write, tree } = folder(scratch());
  const workspaceRoot = folder(join(root, 'repo')).root;
  const homes = { home: join(root, '.productize'), compozyHome: join(root, '.compozy') };
  const catalog = createCatalog({
    home: join(root, 'app'),
    workspaceRoot,
    hooks: productizeHooks,
    productize: homes,
  });
  return {
    ...{ root, write, tree, workspaceRoot, homes, catalog },
    enableHere: (names: object, dot = '.productize') =>
      write(`${dot}/state/workspace-extensions.json`, {
        workspaces: { [workspaceRoot]: names, '/other': { off: true } },
      }),
    states: async () =>
      (await catalog.discover()).records.map(({ id, source, state }) => `${id} ${source} ${state}`),
  };
}

test('what is enabled by name in a workspace is held to the code that a host first ran', async () => {
  const { root, write, enableHere, states, catalog } = machine();
  write(
    'repo/.productize/extensions/x/extension.toml',
    '[extension]\nname = "a"\nversion = "1.0.0"\ndescription = "A"\nmin_productize_version = "0.0.1"\n[security]\ncapabilities = []',
  );
  enableHere({ a: true });
  await startedProductizeHost([], { catalog });
  write('repo/.productize/extensions/x/main.js', '');
  expect(await states()).toEqual(['a workspace needs-consent']);
  await (await catalog.prepareEnable('a')).commit();
  expect(await states()).toEqual(['a workspace enabled']);
  renameSync(join(root, 'repo/.productize/extensions/x'), join(root, 'repo/.productize/extensions/y'));
  write('repo/.productize/extensions/y/main.js', '// 2');
  expect(await states()).toEqual(['a workspace needs-consent']);
});

test('both families of folders are found, and run only as the records in the home say', async () => {
  const { root, write, tree, enableHere, states, catalog } = machine();
  for (const flavor of ['productize', 'compozy']) {
    write(`.${flavor}/extensions/a-folder/extension.toml`, manifest(`${flavor}-user`, {}, flavor));
    write(`.${flavor}/extensions/${flavor}-user/.${flavor}-state.json`, { enabled: true });
    write(`repo/.${flavor}/extensions/x/extension.toml`, manifest(`${flavor}-work`, {}, flavor));
    enableHere({ [`${flavor}-work`]: true, both: true, linked: true }, `.${flavor}`);
  }
  write('.productize/extensions/both/extension.toml', manifest('both'));
  write('.productize/extensions/both/.productize-state.json', { enabled: true });
  write('repo/.productize/extensions/both/extension.toml', manifest('both'));
  write('.productize/extensions/idle/extension.toml', manifest('idle'));
  write('repo/.productize/extensions/off/extension.toml', manifest('off'));
  write('repo/.productize/extensions/off/.productize-state.json', { enabled: true });
  write('repo/.productize/extensions/broken/extension.toml', '[extension');
  write('elsewhere/extension.toml', manifest('linked'));
  symlinkSync(join(root, 'elsewhere'), join(root, 'repo/.productize/extensions/linked'));

  const before = tree();
  expect(await states()).toEqual([
    'both workspace enabled',
    'both user overridden',
    'broken workspace failed',
    'compozy-user user enabled',
    'compozy-work workspace enabled',
    'idle user disabled',
    'off workspace disabled',
    'productize-user user enabled',
    'productize-work workspace enabled',
  ]);
  expect(tree()).toEqual(before);

  await (await catalog.prepareEnable('off')).commit();
  await catalog.disable('compozy-user');
  expect(await states()).toEqual(
    expect.arrayContaining(['off workspace enabled', 'compozy-user user disabled']),
  );

  rmSync(join(root, 'repo/.compozy/extensions'), { recursive: true });
  write('shelf/x/extension.toml', manifest('linked'));
  symlinkSync(join(root, 'shelf'), join(root, 'repo/.compozy/extensions'));
  expect((await states()).join()).not.toContain('linked');
});

test('origins, providers, skills and agents are listed', async () => {
  const { root, write, catalog } = machine();
  const pack = '.productize/extensions/pack';
  const providers = {
    ide: [{ name: 'editor', command: 'editor --acp' }],
    review: [{ name: 'forge', target: 'other' }],
    model: [{ name: 'quick', target: 'model-1' }],
  };
  write(
    `${pack}/extension.toml`,
    manifest('pack', { providers, resources: { skills: ['skills/*'], agents: ['agents/*'] } }),
  );
  write(`${pack}/skills/plan/SKILL.md`, '');
  write(`${pack}/agents/critic/AGENT.md`, '');
  write(`${pack}/.productize-state.json`, { enabled: true });
  const at = '2025-01-31T12:00:00Z';
  write(`${pack}/.productize-origin.json`, {
    remote: 'github',
    ref: 'v1',
    resolved_source: 'a/b@v1',
    installed_at: at,
  });

  const found = await catalog.discover();
  expect(found.records).toMatchObject([
    {
      origin: { type: 'git', source: 'a/b@v1', ref: 'v1', installedAt: at },
      trust: { by: 'import' },
      warnings: [],
    },
  ]);
  expect(found.providers.map(({ kind, name }) => `${kind} ${name}`)).toEqual([
    'ide editor',
    'review forge',
    'model quick',
  ]);
  expect(found.assets).toEqual([
    { extension: 'pack', kind: 'agents', path: join(root, pack, 'agents/critic') },
    { extension: 'pack', kind: 'skills', path: join(root, pack, 'skills/plan') },
  ]);

  write(`${pack}/.productize-origin.json`, '{');
  expect((await catalog.discover()).records).toMatchObject([
    { state: 'enabled', warnings: [expect.stringContaining('.productize-origin.json')] },
  ]);
});

test('a host runs what is enabled, and takes neither a broken manifest nor a broken record for a removal', async () => {
  const { root, write, enableHere, catalog, workspaceRoot } = machine();
  const source = productizeExtension('guard', '', { hooks: ['prompt.post_build'] });
  const place = 'repo/.productize/extensions/another-name';
  const restore = () => cpSync(source.path, join(root, place), { recursive: true });
  restore();
  enableHere({ guard: true });
  const { host, status } = await startedProductizeHost([], { catalog, workspaceRoot });
  const { pid } = status('guard');
  expect(pid).toBeTypeOf('number');

  write(`${place}/extension.toml`, '[exte');
  expect((await host.reload()).status).toBe('rolled-back');
  restore();
  write('.productize/state/workspace-extensions.json', '{"workspaces": 1}');
  const { status: outcome, failed } = await host.reload();
  expect([outcome, failed[0].error.message]).toEqual([
    'rolled-back',
    expect.stringContaining('workspace-extensions.json'),
  ]);
  expect(status('guard').pid).toBe(pid);

  enableHere({ guard: false });
  expect(await host.reload()).toMatchObject({ status: 'committed', stopped: ['guard'] });
});

test("the workspace is the nearest folder with a .productize or .compozy that is not the home's", () => {
  const { root, write, homes } = machine();
  for (const path of ['.productize/a', 'repo/.compozy/a', 'repo/src/.productize', 'loose/a']) write(path, '');
  expect(findWorkspaceRoot(join(root, 'repo/src'), homes)).toBe(join(root, 'repo'));
  expect(findWorkspaceRoot(join(root, 'loose'), homes)).toBe(join(root, 'loose'));
});

test('the command finds them with --productize, and enables one', async () => {
  const { root, write, workspaceRoot } = machine();
  write('repo/.compozy/extensions/x/extension.toml', manifest('found', {}, 'compozy'));
  const { json } = terminal(workspaceRoot);
  const withHome = (...args: string[]) => (vi.stubEnv('HOME', root), json(...args));
  onTestFinished(() => void vi.unstubAllEnvs());
  expect((await withHome('list')).records).toEqual([]);
  expect(await withHome('enable', 'found', '--productize', '--yes')).toMatchObject({ code: 0 });
  expect((await withHome('list', '--productize')).records).toMatchObject([{ id: 'found', state: 'enabled' }]);
});
