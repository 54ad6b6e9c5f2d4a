import { chmodSync, mkdirSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { build } from 'esbuild';
import { describe, expect, it, vi } from 'vitest';
import { createCatalog } from '../../src/entries/catalog.js';
import { rejection } from '../support/hosts.js';
import { manifest, testCatalog, writeExtension, writeFiles } from './catalogs.js';

describe('discovery', () => {
  it('gives every candidate a record, and creates nothing', async () => {
    const { catalog, bundled, workspace, inHome } = testCatalog();
    writeExtension(bundled('x'), 'shipped');
    writeExtension(workspace('y'), 'cloned');
    writeFiles(workspace('broken'), { 'pillion.json': '{ "name": "broken", "runtme": {} }' });
    writeFiles(workspace('empty'), { 'notes.txt': '' });
    writeFiles(workspace(''), { 'README.md': '', '.hidden/pillion.json': '' });

    const discovery = await catalog.discover();
    expect(discovery.records).toMatchObject([
      { id: workspace('empty'), stage: 'discover', state: 'failed', error: { code: 'MANIFEST_NOT_FOUND' } },
      { id: 'broken', state: 'failed', reason: expect.stringContaining('Did you mean "runtime"?') },
      { id: 'cloned', source: 'workspace', stage: 'policy', state: 'disabled' },
      { id: 'shipped', version: '1.0.0', dialect: 'pillion', state: 'enabled', trust: { by: 'host' } },
    ]);
    expect(JSON.parse(JSON.stringify(discovery))).toStrictEqual(discovery);
    expect(inHome('.')).toEqual([]);
  });

  it('orders the enabled copies of an id, and records each override', async () => {
    const { open, bundled, user, workspace, elsewhere } = testCatalog();
    const folders = [elsewhere('a'), workspace('a'), user('a'), bundled('a')];
    for (const folder of folders) writeExtension(folder, folder === user('a') ? 'A' : 'a');
    const catalog = open({ folders: { bundled: bundled(''), configured: elsewhere('a') } });
    const winner = async () =>
      (await catalog.discover()).records.find(({ state }) => state === 'enabled')?.source;
    expect(await winner()).toBe('bundled');

    for (const folder of folders) await (await catalog.prepareEnable(folder)).commit();
    expect(
      (await catalog.discover()).overrides.map((each) => [each.winner.source, each.loser.source]),
    ).toEqual([
      ['configured', 'workspace'],
      ['configured', 'user'],
      ['configured', 'bundled'],
    ]);
    await catalog.disable(elsewhere('a'));
    expect(await winner()).toBe('workspace');
    expect(await catalog.disable('a')).toHaveLength(4);
    expect(await winner()).toBeUndefined();
  });

  it('scans a configured folder that is no extension, and names one that is missing', async () => {
    const { open, elsewhere, root } = testCatalog();
    writeExtension(elsewhere('a'), 'a');
    const { records } = await open({
      folders: { configured: [elsewhere(''), join(root, 'typo')] },
    }).discover();
    expect(records).toMatchObject([
      { state: 'failed', reason: expect.stringContaining('does not exist') },
      { id: 'a', source: 'configured', state: 'disabled' },
    ]);
  });

  it('goes on past a root that cannot be listed', async () => {
    const { records, bundled, workspace } = testCatalog();
    writeExtension(bundled('a'), 'a');
    writeFiles(dirname(workspace('')), { extensions: 'a file' });
    expect(await records()).toMatchObject([{ stage: 'preflight', state: 'failed' }, { state: 'enabled' }]);
  });

  it('lists the assets and providers of what may run', async () => {
    const { catalog, bundled, workspace } = testCatalog();
    const offers = {
      assets: { skills: 'skills/*', themes: ['dark.json', 'gone.json'] },
      providers: [{ name: 'fake/echo' }, { name: 'lint', kind: 'review', path: 'dark.json' }],
    };
    const files = { 'skills/one/SKILL.md': '', 'dark.json': '' };
    const folder = writeFiles(writeExtension(bundled('a'), 'a', {}, offers), files);
    writeFiles(writeExtension(workspace('b'), 'b', {}, offers), files);

    const { assets, providers, records } = await catalog.discover();
    expect(assets).toEqual([
      { extension: 'a', kind: 'skills', path: join(folder, 'skills/one') },
      { extension: 'a', kind: 'themes', path: join(folder, 'dark.json') },
    ]);
    expect(providers).toEqual([
      { extension: 'a', folder, kind: 'model', name: 'fake/echo' },
      { extension: 'a', folder, kind: 'review', name: 'lint', path: join(folder, 'dark.json') },
    ]);
    expect(records[0]?.warnings).toEqual([
      expect.stringContaining('assets.themes[1]: Nothing is at "gone.json"'),
    ]);
  });

  it.each([
    ['../other', 'stays inside'],
    ['*/*/*/*/*/*/*/*/*', 'more than 20000 names'],
    ['*a*a*a*a*b', 'more than 3 stars'],
  ])('refuses the asset path %s', async (skills, problem) => {
    const { record, workspace } = testCatalog();
    const folder = writeExtension(workspace('a'), 'a', {}, { assets: { skills } });
    for (const name of 'abcdefgh') symlinkSync('.', join(folder, name));
    expect((await record('a')).reason).toContain(problem);
  });

  it("reads Reasonix's list of packages, with its choices", async () => {
    const { open, root } = testCatalog();
    const reasonix = join(root, 'reasonix');
    const plugins = ['on', 'off'].map((name) => ({
      name,
      root: `plugins/${name}`,
      Enabled: name === 'on',
      commit: '',
    }));
    for (const { name, root: folder } of plugins)
      writeFiles(join(reasonix, folder), {
        'reasonix-plugin.json': { apiVersion: 'reasonix.io/plugin/v2', name },
      });
    writeFiles(reasonix, { 'plugin-packages.json': `\uFEFF${JSON.stringify({ version: 1, plugins })}` });
    const catalog = open({ reasonixPackages: reasonix });
    expect((await catalog.discover()).records).toMatchObject([
      { id: 'off', source: 'imported', state: 'disabled' },
      { id: 'on', dialect: 'reasonix', state: 'enabled', trust: { by: 'import' } },
    ]);
    expect(await catalog.disable('on')).toMatchObject([{ state: 'disabled' }]);

    writeFiles(reasonix, { 'plugin-packages.json': '{ "version": 2 }' });
    expect((await catalog.discover()).records).toMatchObject([
      { stage: 'preflight', reason: expect.stringContaining('plugin-packages.json:1:3: version') },
    ]);
  });

  it('loads nothing of the runtime, and the heavy libraries only on demand', async () => {
    const options = {
      bundle: true,
      write: false,
      metafile: true,
      packages: 'external',
      platform: 'node',
    } as const;
    const { inputs } = (await build({ entryPoints: ['src/entries/catalog.ts'], ...options })).metafile;
    const loaded = new Set(['src/entries/catalog.ts']);
    for (const file of loaded)
      for (const { path, kind } of inputs[file]?.imports ?? [])
        if (kind !== 'dynamic-import') loaded.add(path);
    expect(loaded).toContain('zod/mini');
    expect(
      [...loaded].filter((name) => /^(?:xstate|rxjs|vscode-jsonrpc|ajv|tar|cross-spawn|chokidar)/.test(name)),
    ).toEqual([]);
  });
});

describe('policy', () => {
  it('applies the lists whatever the case, and allows nothing by them', async () => {
    const { states, bundled, workspace, catalog } = testCatalog({
      policy: { allow: ['a', 'b', 'w'], deny: ['b'] },
    });
    for (const name of ['a', 'B', 'c']) writeExtension(bundled(name), name);
    writeExtension(workspace('w'), 'w');
    expect(await states()).toEqual([
      'a bundled enabled',
      'B bundled denied',
      'c bundled denied',
      'w workspace disabled',
    ]);
    expect((await rejection(catalog.prepareEnable('c'))).code).toBe('POLICY_DENIED');
  });

  it('lets one extension of a kind run', async () => {
    const { open, catalog, bundled, user, enable } = testCatalog();
    const memory = { kind: 'memory' };
    writeExtension(bundled('core'), 'core', {}, { kind: 'Memory' });
    for (const name of ['z', 'a']) writeExtension(user(name), name, {}, memory);
    const running = async (slots = {}) =>
      (await open({ policy: { slots } }).discover()).records.flatMap(({ id, state }) =>
        state === 'enabled' ? id : [],
      );

    expect(await running()).toEqual(['core']);
    await enable('z');
    expect((await catalog.prepareEnable('a')).preview.warnings).toContainEqual(
      expect.stringContaining('"z" is of the kind'),
    );
    await enable('a');
    expect([await running(), await running({ memory: 'a' }), await running({ memory: false })]).toEqual([
      ['z'],
      ['a'],
      [],
    ]);
    writeFiles(user('z'), { 'pillion.json': '{' });
    expect(await running()).toEqual([]);
  });

  it.each([
    ['2.1.0', 'enabled'],
    ['2.1.0-beta.1', 'failed'],
    ['1.10', 'failed'],
  ])('on host %s has one that needs 2.1 %s', async (hostVersion, state) => {
    const { record, bundled } = testCatalog({ hostVersion });
    writeExtension(bundled('a'), 'a', {}, { minHostVersion: '2.1' });
    expect((await record('a')).state).toBe(state);
  });

  const link = (name: string) => (folder: string) => {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    symlinkSync(process.execPath, join(folder, name));
  };
  const open = (name: string) => (folder: string) => chmodSync(join(folder, name), 0o777);
  it.each<[string, object, (folder: string) => void, string]>([
    ['an argument that climbs', { args: ['../b/index.mjs'] }, () => {}, 'leads out'],
    ['an option that climbs', { args: ['--import=../x.mjs'] }, () => {}, 'leads out'],
    ['a command that climbs', { command: '../run' }, () => {}, 'leads out'],
    ['a link that leaves', {}, link('lib/x.mjs'), 'leads out'],
    ['a command that is such a link', { command: '.bin/run' }, link('.bin/run'), 'leads out'],
    ['a file that all may write', {}, open('index.mjs'), 'Every user'],
    ['a folder that all may write', {}, open('.'), 'Every user'],
    ['a parent that all may write', {}, open('..'), 'Every user'],
  ])('refuses %s', async (_what, runtime, spoil, reason) => {
    const { record, bundled } = testCatalog();
    spoil(writeExtension(bundled('a'), 'a', runtime));
    expect(await record('a')).toMatchObject({
      stage: 'validate',
      error: { code: 'UNSAFE_FILES' },
      reason: expect.stringContaining(reason),
    });
  });

  it('accepts links that stay inside, linked packages and a program named outright', async () => {
    const { record, bundled } = testCatalog();
    const folder = writeExtension(bundled('a'), 'a', { command: process.execPath });
    symlinkSync('index.mjs', join(folder, 'alias.mjs'));
    link('node_modules/linked')(folder);
    expect((await record('a')).state).toBe('enabled');
  });
});

describe('config schemas', () => {
  const reasonFor = async (configSchema: object, config: unknown) => {
    const { record, bundled } = testCatalog({ config: { a: config } });
    writeExtension(bundled('a'), 'a', {}, { configSchema });
    return (await record('a')).reason;
  };
  const properties = { level: { enum: ['low', { a: 1 }] }, token: { type: 'number' } };

  it('name each field, with the nearest, and never a value', async () => {
    const reason = await reasonFor(
      { properties, additionalProperties: false },
      { levle: 1, level: {}, token: 'hunter2' },
    );
    expect(reason).toContain('config.levle: Unknown field. Did you mean "level"?');
    expect(reason).toContain('config.level: Must be one of ["low",{"a":1}].');
    expect(reason).not.toContain('hunter2');
  });

  it.each([
    [
      { $schema: 'https://json-schema.org/draft/2020-12/schema', prefixItems: [{ type: 'string' }] },
      [1],
      'config[0]: Must be string.',
    ],
    [{ $async: true, required: ['x'] }, {}, 'config.x: Missing.'],
    [{ const: null }, {}, 'Must be equal to constant'],
    [{ type: 'text' }, {}, 'configSchema: This JSON Schema cannot be used'],
    [{ $ref: 'other.json' }, {}, "can't resolve reference"],
    [{ pattern: '^(a+)+$' }, `${'a'.repeat(60)}!`, 'took more than 250 ms'],
  ])(
    'as %j refuse %j',
    async (schema, config, reason) => {
      expect(await reasonFor(schema, config)).toContain(reason);
    },
    20_000,
  );
});

describe('consent', () => {
  const agreed = {
    intercepts: ['input.receive', 'tool.before'],
    capabilities: ['ui'],
    inheritEnv: ['A'],
    env: { TOKEN: 'hunter2' },
  };
  async function enabled() {
    const made = testCatalog();
    writeExtension(made.workspace('a'), 'a', agreed);
    await made.enable('a');
    return made;
  }

  it.each<[object, object, string]>([
    [{ command: 'python3' }, {}, 'It now runs python3 index.mjs, and ran node index.mjs.'],
    [
      { args: ['index.mjs', 'a b\u001b[2K'] },
      {},
      'It now runs node index.mjs "a b\\u001b[2K", and ran node index.mjs.',
    ],
    [{ intercepts: ['tool.after'] }, {}, 'It now subscribes to "tool.after".'],
    [{ replaces: ['tool:bash'] }, {}, 'It now claims the slot "tool:bash".'],
    [{ capabilities: ['state'] }, {}, 'It now has the capability "state".'],
    [{ inheritEnv: ['B'] }, {}, 'It now reads the variable "B".'],
    [{ env: { TOKEN: 'other' } }, {}, 'It sets a new value for the variable "TOKEN".'],
    [{ required: true }, {}, 'It is now required: its failure fails the host.'],
    [{}, { kind: 'memory' }, 'Its kind is now "memory".'],
    [{}, { name: 'b' }, 'Its id is now "b", and was "a".'],
  ])('is asked again for %j %j', async (runtime, top, sentence) => {
    const { catalog, workspace, record } = await enabled();
    writeExtension(workspace('a'), 'a', { ...agreed, ...runtime }, top);
    expect(await record('a')).toMatchObject({
      state: 'needs-consent',
      reason: expect.stringContaining(sentence),
    });
    const pending = await catalog.prepareEnable('a');
    expect(pending.preview).toMatchObject({ needsConsent: true, growth: expect.arrayContaining([sentence]) });
    expect((await pending.commit()).state).toBe('enabled');
  });

  it('is asked again for another format, which inherits more variables', async () => {
    const { workspace, record } = await enabled();
    rmSync(join(workspace('a'), 'pillion.json'));
    const foreign = { apiVersion: 'reasonix.io/plugin/v2', ...manifest('a') };
    writeFiles(workspace('a'), { 'reasonix-plugin.json': foreign });
    expect((await record('a')).trust?.growth).toEqual(['Its format is now reasonix, and was pillion.']);
  });

  it("to a user's folder outlasts asking for less and being disabled, and stores no value", async () => {
    const { catalog, user, enable, record, home } = testCatalog();
    writeExtension(user('a'), 'a', agreed);
    await enable('a');
    writeExtension(user('a'), 'a', { intercepts: ['tool.before'] }, { version: '2.0.0' });
    expect((await record('a')).state).toBe('enabled');
    await catalog.disable('a');
    expect((await catalog.prepareEnable('a')).preview).toMatchObject({
      needsConsent: false,
      unchanged: false,
    });
    expect(readFileSync(join(home, 'catalog.json'), 'utf8')).not.toContain('hunter2');
  });

  it('covers what the preview showed, and not what came after it', async () => {
    const { catalog, workspace } = testCatalog();
    writeExtension(workspace('a'), 'a');
    const pending = await catalog.prepareEnable('a');
    writeExtension(workspace('a'), 'a', { command: 'other' });
    expect((await pending.commit()).state).toBe('needs-consent');
  });

  it('does not go with a copy of the repository', async () => {
    const { open, root } = await enabled();
    renameSync(join(root, 'repo'), join(root, 'clone'));
    expect((await open({ workspaceRoot: join(root, 'clone') }).discover()).records).toMatchObject([
      { state: 'disabled' },
    ]);
  });

  it.each(['.pillion', '.pillion/extensions', '.pillion/extensions/a'])(
    'is not borrowed by a repository that links its %s',
    async (path) => {
      const { open, root } = await enabled();
      mkdirSync(dirname(join(root, 'clone', path)), { recursive: true });
      symlinkSync(join(root, 'repo', path), join(root, 'clone', path));
      const { records } = await open({ workspaceRoot: join(root, 'clone') }).discover();
      expect(records).toMatchObject([{ stage: 'preflight', error: { code: 'UNSAFE_FILES' } }]);
    },
  );

  it("never goes to a workspace's copy by an id that the user's has too", async () => {
    const { catalog, user, workspace, enable } = testCatalog();
    writeExtension(user('a'), 'a');
    await enable('a');
    writeExtension(workspace('a'), 'a');
    expect(await rejection(catalog.prepareEnable('a'))).toMatchObject({
      code: 'DUPLICATE_EXTENSION',
      message: expect.stringContaining(workspace('a')),
    });
    expect((await catalog.prepareEnable(workspace('a'))).preview).toMatchObject({
      needsConsent: true,
      overrides: [{ source: 'user' }],
    });
  });
});

describe('bad input', () => {
  it.each(['', '{"formatVersion":1,"installs":[],"choices":{},"retired":["../.."]}'])(
    'a catalog.json of %j is named and kept',
    async (content) => {
      const { catalog, home, elsewhere, inHome } = testCatalog();
      const file = join(writeFiles(home, { 'catalog.json': content }), 'catalog.json');
      const source = writeExtension(elsewhere('a'), 'a');
      for (const use of [
        () => catalog.discover(),
        () => catalog.prepareInstall(source),
        () => catalog.disable('a'),
      ])
        expect(await rejection(use())).toMatchObject({
          code: 'STATE_CORRUPT',
          message: expect.stringContaining(file),
        });
      expect(await catalog.doctor()).toMatchObject([
        { level: 'error', message: expect.stringContaining(file) },
      ]);
      expect([readFileSync(file, 'utf8'), inHome('.')]).toEqual([content, ['catalog.json']]);
    },
  );

  it('an unknown id is answered with the nearest', async () => {
    const { catalog, bundled } = testCatalog();
    writeExtension(bundled('guard'), 'guard');
    expect((await rejection(catalog.disable('gaurd'))).message).toContain('Did you mean "guard"?');
    expect((await rejection(catalog.uninstall('../guard'))).code).toBe('UNKNOWN_EXTENSION');
    expect((await rejection(catalog.uninstall('guard'))).message).toContain('it is a bundled extension');
  });

  it.each([
    [{ polcy: {} }, 'options.polcy: Unknown field. Did you mean "policy"?'],
    [{ name: '../x' }, 'options.name: Must be usable'],
    [{ policy: { deny: 'a' } }, 'options.policy.deny: Expected a list'],
    [{ hostVersion: 'latest' }, 'options.hostVersion: Expected a version'],
  ])('the options %j are refused', (options, message) => {
    expect(() => createCatalog(options as never)).toThrow(message);
  });

  it('the home is the one of a host with the same name', () => {
    vi.stubEnv('PILLION_HOME', '/base');
    const homes = [createCatalog().home, createCatalog({ name: 'app' }).home];
    vi.unstubAllEnvs();
    expect(homes).toEqual(['/base/default', '/base/app']);
  });
});

describe('doctor', () => {
  it('checks named folders', async () => {
    const { catalog, elsewhere } = testCatalog();
    const folders = [
      writeExtension(elsewhere('a'), 'a', {
        command: 'no-such-program',
        args: ['dist/main.js'],
        intercepts: ['input.recieve'],
      }),
      writeExtension(elsewhere('b'), 'b', {}, { configSchema: { requried: [] } }),
      writeFiles(writeExtension(elsewhere('c'), 'c'), {
        'index.mjs': "import { serve } from 'pillion/sdk';",
      }),
      elsewhere('missing'),
    ];
    const findings = await catalog.doctor(folders);
    expect(findings.map(({ level, id, message }) => `${level} ${id} ${message}`)).toEqual([
      expect.stringMatching(/^error undefined .*does not exist/),
      expect.stringMatching(/^warning a .*Did you mean "input.receive"/),
      expect.stringMatching(/^warning a .*"no-such-program"/),
      expect.stringMatching(/^warning a .*"dist\/main.js" does not exist/),
      expect.stringMatching(/^warning b .*"requried".*Did you mean "required"/),
      expect.stringMatching(/^warning c .*imports pillion\/sdk/),
    ]);
    expect(await catalog.doctor([writeExtension(elsewhere('sound'), 'sound')])).toEqual([]);
  });

  it('suggests no priorities to plugins, which cannot have one', async () => {
    const { catalog, bundled } = testCatalog();
    const hooks = { PreToolUse: [{ hooks: [{ type: 'command', command: 'true' }] }] };
    const folders = ['a', 'b'].map((name) =>
      writeFiles(bundled(name), { '.claude-plugin/plugin.json': { name }, 'hooks/hooks.json': { hooks } }),
    );
    expect((await catalog.discover()).records).toMatchObject([{ state: 'enabled' }, { state: 'enabled' }]);
    expect([await catalog.doctor(), await catalog.doctor(folders)]).toEqual([[], []]);
  });

  it('checks the catalog as a whole', async () => {
    const { catalog, bundled, workspace, elsewhere, install, home } = testCatalog({
      policy: { deny: ['edted'] },
    });
    const claims = { replaces: ['tool:bash'], intercepts: ['tool.before'] };
    writeExtension(bundled('a'), 'a', claims);
    writeExtension(bundled('b'), 'b', claims, { requires: [{ namespace: 'n', kind: 'k', id: 'i' }] });
    writeExtension(workspace('a'), 'a');
    const { folder } = await install(writeExtension(elsewhere('edited'), 'edited'));
    writeFileSync(join(folder, 'index.mjs'), '// edited');
    writeExtension(join(home, 'installed', 'lost-0123456789ab'), 'lost');

    expect((await catalog.doctor()).map(({ level, message }) => `${level} ${message}`)).toEqual([
      expect.stringMatching(/^error The slot "tool:bash"/),
      expect.stringMatching(/^error .*n\/k\/i/),
      expect.stringMatching(/^warning .*changed since they were installed/),
      expect.stringMatching(/^warning policy.deny names "edted"/),
      expect.stringMatching(/^warning .*lost-0123456789ab was installed/),
      expect.stringMatching(/^note The workspace copy .* is not used/),
      'note "a", "b" share the priority 0 at "tool.before".',
    ]);
  });
});
