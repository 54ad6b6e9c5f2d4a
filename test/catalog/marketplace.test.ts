import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { terminal } from '../cli/pillion.js';
import { rejection, startedHost } from '../support/hosts.js';
import { testCatalog, writeFiles } from './catalogs.js';
import { listen, registry, repository } from './sources.js';

vi.setConfig({ testTimeout: 120_000 });
afterEach(() => void vi.unstubAllEnvs());

const CLAUDE = '.claude-plugin/marketplace.json';
const skill = (name, body = 'Do it.') => `---\nname: ${name}\ndescription: About ${name}\n---\n${body}\n`;
const hooks = (command) => ({ PreToolUse: [{ matcher: 'Bash', hooks: [{ type: 'command', command }] }] });
const plugin = (name, prefix = '') => ({
  [`${prefix}.claude-plugin/plugin.json`]: { name, version: '1.0.0' },
  [`${prefix}skills/s/SKILL.md`]: skill('s'),
});
const skillsOf = async (catalog) =>
  (await startedHost([], { catalog })).host.list('skills').map(({ id }) => id);

describe('an agent plugin', () => {
  it('shows every command, runs on that consent, and asks again for a new one', async () => {
    const { elsewhere, catalog } = testCatalog();
    const source = writeFiles(elsewhere('guard'), {
      'hooks/hooks.json': { hooks: hooks('echo never >&2; exit 2') },
      'commands/status.md': 'Status: !`git status`',
      '.mcp.json': {
        db: { command: 'node', args: ['${CLAUDE_PLUGIN_ROOT}/server.mjs', '${CLAUDE_PLUGIN_DATA}'] },
      },
      'server.mjs': readFileSync('test/mcp/plain-server.mjs', 'utf8'),
    });
    const pending = await catalog.prepareInstall(source);
    expect(pending.preview.commands).toEqual(
      expect.arrayContaining(
        ['echo never', 'git status', 'server.mjs'].map((each) => expect.stringContaining(each)),
      ),
    );
    expect(JSON.stringify(pending.preview)).not.toContain('staging');
    expect(await pending.commit()).toMatchObject({ id: 'guard', state: 'enabled' });
    const { host } = await startedHost([], { catalog });
    expect(
      await host.intercept('tool.before', { name: 'bash', arguments: '{"command":"ls"}' }),
    ).toMatchObject({
      ok: false,
      reason: expect.stringContaining('never'),
    });
    expect((await catalog.prepareUpdate('guard')).preview.unchanged).toBe(true);

    writeFiles(source, { 'commands/status.md': 'Status: !`git push`' });
    expect((await catalog.prepareUpdate('guard')).preview).toMatchObject({
      needsConsent: true,
      growth: [expect.stringContaining('git push')],
    });
  });

  it('without a manifest is named after its repository, and is what its folder would be', async () => {
    const { elsewhere, catalog, install } = testCatalog();
    const { commit, url } = repository(
      writeFiles(elsewhere('kit'), {
        'skills/s/SKILL.md': skill('s'),
        '.claude/settings.json': { hooks: hooks('./check') },
      }),
    );
    commit();
    expect((await catalog.prepareInstall(url)).preview.id).toBe('kit');
    expect((await catalog.prepareInstall(url, { subfolder: '.claude' })).preview).toMatchObject({
      id: 'kit-claude',
      commands: [expect.stringContaining('./check')],
    });
    expect((await install(url, { subfolder: 'skills' })).id).toBe('kit-skills');
    expect(await skillsOf(catalog)).toEqual(['s']);
  });
});

describe('a marketplace', () => {
  it('in git gives a plugin by name, and an update follows its entry', async () => {
    const { elsewhere, catalog, install } = testCatalog();
    const market = writeFiles(elsewhere('market'), {
      [CLAUDE]: { metadata: { pluginRoot: './plugins' }, plugins: [{ name: 'one', source: 'one' }, 7] },
      ...plugin('one', 'plugins/one/'),
      'shared/SKILL.md': skill('shared'),
    });
    symlinkSync('../../../shared', join(market, 'plugins/one/skills/shared'));
    symlinkSync('/', join(market, 'unrelated'));
    const { commit, url } = repository(market);
    commit();
    expect((await install(url, { plugin: 'one' })).origin).toMatchObject({
      type: 'git',
      subfolder: 'plugins/one',
      marketplace: { source: url, plugin: 'one' },
    });
    expect(await skillsOf(catalog)).toEqual(['one:s', 'one:shared']);
    expect((await catalog.prepareUpdate('one')).preview.unchanged).toBe(true);

    const far = repository(writeFiles(elsewhere('far'), plugin('one', 'sub/')));
    const sha = far.commit();
    writeFiles(elsewhere('far'), { 'sub/later': '' });
    far.commit();
    const source = { source: 'git-subdir', url: far.url, path: 'sub', ref: 'main', sha };
    writeFiles(market, { [CLAUDE]: { plugins: [{ name: 'one', source }] } });
    commit();
    expect((await catalog.prepareUpdate('one')).preview).toMatchObject({
      origin: { source: far.url, resolved: sha },
      growth: [expect.stringContaining('It now comes from')],
    });
  });

  it("of Codex's gives a local plugin and an npm package, also on the command line", async () => {
    const { root, elsewhere, install, home } = testCatalog();
    await registry(root, {
      '@acme/two': { ...plugin('two'), 'package.json': { name: '@acme/two', version: '1.0.0' } },
    });
    const from = process.env.npm_config_registry;
    await registry(root, {});
    const plugins = [
      { name: 'one', source: { source: 'local', path: './one' }, policy: { installation: 'AVAILABLE' } },
      { name: 'two', source: { source: 'npm', package: '@acme/two', version: '^1', registry: from } },
    ];
    const market = writeFiles(elsewhere('market'), {
      '.agents/plugins/marketplace.json': `\uFEFF${JSON.stringify({ plugins })}`,
      'one/.codex-plugin/plugin.json': { name: 'one' },
      'one/hooks/hooks.json': { hooks: hooks('./check --all') },
    });
    expect(await install(join(market, '.agents/plugins/marketplace.json'), { plugin: 'two' })).toMatchObject({
      origin: { type: 'npm', registry: from, resolved: '1.0.0' },
    });
    expect(await terminal().run('install', market, '--plugin', 'one', '--yes', '--home', home)).toMatchObject(
      {
        code: 0,
        stdout: expect.stringContaining('./check --all'),
      },
    );
  });

  it('may say all of a plugin in its entry, or add to its manifest', async () => {
    const { elsewhere, catalog, install } = testCatalog();
    const list = (command) => ({
      plugins: [
        { name: 'docs', version: '2.0.0', source: './', strict: false, skills: ['./skills/pdf'] },
        { name: 'more', source: './more', hooks: hooks(command) },
      ],
    });
    const market = writeFiles(elsewhere('market'), {
      [CLAUDE]: list('added'),
      'skills/pdf/SKILL.md': skill('pdf'),
      'skills/art/SKILL.md': skill('art'),
      'more/.claude-plugin/plugin.json': { name: 'more', hooks: hooks('own') },
    });
    expect(await install(market, { plugin: 'docs' })).toMatchObject({ id: 'docs', version: '2.0.0' });
    expect([await skillsOf(catalog), existsSync(join(market, 'skills/art'))]).toEqual([['docs:pdf'], true]);
    expect((await install(market, { plugin: 'more' })).permissions?.commands).toEqual(
      ['own', 'added'].map((each) => expect.stringContaining(each)),
    );
    writeFiles(market, { [CLAUDE]: list('changed') });
    expect((await catalog.prepareUpdate('more')).preview.growth).toEqual([
      expect.stringContaining('changed'),
    ]);
  });

  it.each([
    [undefined, './a', 'is a marketplace'],
    ['aa', './a', 'has no plugin "aa"'],
    ['a', '../a', 'lies outside the marketplace'],
    ['a', { source: 'command', command: 'x' }, 'of the kind "command"'],
    ['a', { source: 'github' }, 'has no "repo"'],
    ['a', { source: 'url', url: 'ext::x' }, 'may not name'],
    ['a', 7, 'marketplace.json:5:7'],
  ])('with the name %s and the source %j is refused', async (name, source, message) => {
    const { elsewhere, catalog } = testCatalog();
    const market = writeFiles(elsewhere('market'), { [CLAUDE]: { plugins: [{ name: 'a', source }] } });
    expect((await rejection(catalog.prepareInstall(market, { plugin: name }))).message).toContain(message);
  });

  it('names its plugins when none is chosen, and a preview says what a hook inherits', async () => {
    const { elsewhere, catalog } = testCatalog();
    const market = writeFiles(elsewhere('market'), {
      [CLAUDE]: { plugins: [{ name: 'a', source: './a' }] },
      'a/hooks/hooks.json': { hooks: { Stop: [{ hooks: [{ type: 'command', command: 'true' }] }] } },
    });
    expect((await rejection(catalog.prepareInstall(market))).hint).toContain('It lists "a".');
    const pending = await catalog.prepareInstall(market, { plugin: 'a' });
    await pending.discard();
    expect(JSON.stringify(pending.preview)).toContain('"inheritsNonSecret":true');
  });

  it('from elsewhere names no repository on this machine', async () => {
    const { catalog, root } = testCatalog();
    const plugins = [{ name: 'a', source: { source: 'url', url: `file://${root}` } }];
    const url = await listen((_, response) => response.end(JSON.stringify({ plugins })));
    const error = await rejection(catalog.prepareInstall(`${url}/marketplace.json`, { plugin: 'a' }));
    expect(error.message).toContain('may not name');
  });
});
