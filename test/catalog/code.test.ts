import { readFileSync, mkdirSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { linkToHost } from '../../src/ports/host-link.js';
import { appends, onInput, scratch } from '../support/extensions.js';
import { rejection, testHost } from '../support/hosts.js';
import { manifest, testCatalog, writeExtension, writeFiles } from './catalogs.js';

async function enabled() {
  const made = testCatalog();
  mkdirSync(made.home);
  const repo = join(made.root, 'repo');
  const folder = writeFiles(
    writeExtension(made.workspace('a'), 'a', {}, { files: ['index.mjs', '*.json'] }),
    {
      'index.mjs': `import '../../../shared/util.js'; import 'dep'; require('./lib');`,
      'lib.js': '',
      'rules.json': '[]',
      '.data/state.json': '1',
      'node_modules/own/index.js': '',
      '.build/main.js': '',
    },
  );
  writeFiles(repo, {
    'shared/util.js': '',
    'node_modules/dep/package.json': '\uFEFF{ "dependencies": { "deeper": "1" } }',
    'node_modules/deeper/index.js': '',
  });
  await made.enable('a');
  return { ...made, repo, folder };
}

describe('the consent to a workspace extension', () => {
  it.each([
    'index.mjs',
    'lib.js',
    'lib',
    'new.mjs',
    'rules.json',
    'package.json',
    '.build/main.js',
    'node_modules/own/index.js',
    '__pycache__/a.cpython-312.pyc',
    '../node_modules/dep/index.js',
    '../../../shared/util.js',
    '../../../node_modules/deeper/index.js',
  ])('does not cover another %s', async (path) => {
    const { folder, record, catalog } = await enabled();
    writeFiles(folder, { [path]: '// something else' });
    expect((await record('a')).state).toBe('needs-consent');
    const pending = await catalog.prepareEnable('a');
    expect(pending.preview).toMatchObject({
      needsConsent: true,
      growth: [expect.stringContaining('code has changed')],
    });
    expect((await pending.commit()).state).toBe('enabled');
  });

  it('outlasts what the extension stores, and the rest of the repository', async () => {
    const { folder, repo, record } = await enabled();
    const stored = ['notes.db', 'notes.json', 'run.log', '.data/state.json', 'node_modules/.cache/a'];
    writeFiles(folder, Object.fromEntries(stored.map((path) => [path, '2'])));
    writeFiles(folder, { '__pycache__/a.cpython-312.pyc': 'abcd\0\0\0\0' });
    writeFiles(repo, { 'src/main.js': '', 'node_modules/unrelated/index.js': '' });
    expect((await record('a')).state).toBe('enabled');
  });

  it('is to the code that was previewed, and is not renewed by a disable', async () => {
    const { folder, catalog } = await enabled();
    await catalog.disable('a');
    const pending = await catalog.prepareEnable('a');
    expect(pending.preview.needsConsent).toBe(false);
    rmSync(join(folder, 'rules.json'));
    expect((await pending.commit()).state).toBe('needs-consent');
  });

  it('that was stored without code holds for the code that is found first', async () => {
    const { home, folder, record } = await enabled();
    const { code: _, ...rest } = JSON.parse(readFileSync(join(home, 'catalog.json'), 'utf8'));
    writeFileSync(join(home, 'catalog.json'), JSON.stringify(rest));
    expect((await record('a')).state).toBe('enabled');
    writeFiles(folder, { 'lib.js': '// 2' });
    expect((await record('a')).state).toBe('needs-consent');
  });

  it('that was stored without code does not cover what was written after it', async () => {
    const { home, folder, record } = await enabled();
    const { code: _, ...rest } = JSON.parse(readFileSync(join(home, 'catalog.json'), 'utf8'));
    writeFileSync(join(home, 'catalog.json'), JSON.stringify(rest));
    utimesSync(join(folder, 'lib.js'), new Date(), new Date(Date.now() + 1000));
    expect((await record('a')).reason).toContain('"lib.js"');
  });

  it('holds at a reload, under watch, after a crash and at the start', async () => {
    const { catalog, workspace, enable } = testCatalog({}, scratch());
    const code = (tag) =>
      `import { serve } from 'pillion/sdk';\nserve({ name: 'a', version: '1', ${appends(tag)} });`;
    const folder = writeFiles(workspace('a'), {
      'pillion.json': manifest('a', { ...onInput, required: true }),
      'index.mjs': code('old'),
    });
    await enable('a');
    const { host, next, status } = testHost([], { catalog, watch: true });
    const after = async (change, is) => {
      const finished = next('reload.finished', is);
      await change();
      return (await finished).report;
    };
    const refused = { status: 'rolled-back', failed: [{ id: 'a', error: { code: 'CONSENT_REQUIRED' } }] };
    const text = async () => (await host.intercept('input.receive', { text: '' })).payload.text;
    await host.start();

    const pull = () => writeFiles(folder, { 'index.mjs': code('new') });
    expect(await after(pull, ({ report }) => report.status !== 'unchanged')).toMatchObject(refused);
    expect([await host.reload(), await text()]).toMatchObject([refused, 'old']);
    await after(
      () => enable('a'),
      ({ report }) => report.status === 'committed',
    );
    expect(await text()).toBe('new');

    writeFiles(folder, { 'node_modules/unwatched/index.js': '' });
    const crash = () => process.kill(status('a').pid!, 'SIGKILL');
    expect(await after(crash, ({ cause }) => cause === 'recovery')).toMatchObject(refused);
    expect((await rejection(testHost([], { catalog }).host.start())).code).toBe('CONSENT_REQUIRED');
  });
});

it('a guard whose new code waits for consent keeps its point closed', async () => {
  const { catalog, workspace, enable } = testCatalog();
  writeExtension(workspace('a'), 'a', { intercepts: ['tool.before'] });
  await enable('a');
  writeExtension(workspace('a'), 'a');
  const { host } = testHost([], { catalog });
  expect((await host.start()).failed).toMatchObject([{ id: 'a', error: { code: 'CONSENT_REQUIRED' } }]);
  const asked = host.intercept('tool.before', { name: 'bash', arguments: '{}' });
  expect((await rejection(asked)).message).toContain('"a"');
});

it('code that arrives after the catalog has looked is not started', async () => {
  const { catalog, workspace, enable } = testCatalog();
  writeExtension(workspace('a'), 'a');
  await enable('a');
  const link = catalog[linkToHost];
  catalog[linkToHost] = (view) => {
    const its = link(view);
    const select = its.select.bind(its);
    its.select = (isDryRun) =>
      select(isDryRun).finally(() => writeFiles(workspace('a'), { 'index.mjs': '// 2' }));
    return its;
  };
  const { host } = testHost([], { catalog, launcher: () => expect.unreachable() });
  expect((await host.start()).failed).toMatchObject([{ id: 'a', error: { code: 'CONSENT_REQUIRED' } }]);
});

it('a configured folder is held to its code; a link and a folder of the user follow edits', async () => {
  const { open, elsewhere, workspace, user, install } = testCatalog();
  const catalog = open({ folders: { configured: elsewhere('a') } });
  const folders = { a: elsewhere('a'), b: workspace('b'), c: user('c') };
  for (const [id, folder] of Object.entries(folders)) writeExtension(folder, id);
  for (const id of ['a', 'c']) await (await catalog.prepareEnable(id)).commit();
  await install(folders.b, { link: true });
  for (const folder of Object.values(folders)) writeFiles(folder, { 'index.mjs': '// 2' });
  expect((await catalog.discover()).records.map(({ state }) => state)).toEqual([
    'needs-consent',
    'enabled',
    'enabled',
  ]);
});

it("an installed extension runs a workspace's script only once that is agreed to", async () => {
  const { root, open, elsewhere, install, record } = testCatalog();
  const source = writeFiles(elsewhere('a'), {
    'reasonix-plugin.json': {
      apiVersion: 'reasonix.io/plugin/v2',
      name: 'a',
      version: '1.0.0',
      runtime: { command: process.execPath, args: ['tools/run.js'] },
    },
  });
  writeFiles(root, {
    'repo/tools/run.js': `require('./lib')`,
    'repo/tools/lib.js': '',
    'clone/tools/run.js': '',
  });
  await install(source);
  const clone = open({ workspaceRoot: join(root, 'clone') });
  expect((await clone.discover()).records).toMatchObject([{ state: 'needs-consent' }]);
  expect((await (await clone.prepareEnable('a')).commit()).state).toBe('enabled');
  expect((await record('a')).state).toBe('enabled');
  writeFiles(root, { 'repo/tools/lib.js': '// 2' });
  expect((await record('a')).state).toBe('needs-consent');
});
