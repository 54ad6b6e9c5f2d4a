import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { describe as describeManifest, pillionFormat } from '../../src/dialects/native/pillion-manifest.js';
import { features } from '../../src/protocol/v2/features.js';
import { errorOf, folderWith } from '../catalog/helpers.js';

const running = (fields) => ({ runtime: { command: 'node', ...fields } });
const search = { namespace: 'plugin/a', kind: 'provider', id: 'search', version: '1.2' };

function read(fields, folder = '/ext') {
  const text = JSON.stringify({ name: 'guard', ...fields }, null, 2);
  return describeManifest({ folder, path: 'pillion.json', text });
}

function launch(runtime, { folder = '/ext', hostEnv = {}, env = {} } = {}) {
  const extension = read({ version: '1.0.0', ...running(runtime) }, folder);
  return pillionFormat.command!(
    { ...extension, runtime: extension.runtime! },
    { workspaceRoot: '/work', hostEnv, env },
  );
}

describe('pillion.json', () => {
  it('needs only a name', () => {
    expect(read({})).toEqual({
      id: 'guard',
      dialect: 'pillion',
      folder: '/ext',
      manifestPath: 'pillion.json',
      required: false,
      subscriptions: [],
      slots: [],
      capabilities: [],
      provides: [],
      requires: [],
      stopFirst: false,
    });
  });

  it('carries every field into the descriptor', () => {
    const requirement = { ...search, id: 'other', versionRange: '>=1, <2', optional: true };
    const runtime = { command: 'python3', args: ['main.py'], env: { Mode: 'fast' }, inheritEnv: ['TOKEN'] };
    const shared = {
      version: '2.0.0',
      description: 'Guards',
      provides: [search],
      requires: [requirement],
      files: ['src'],
    };
    const policies = { required: true, stopFirst: true, restart: { maxRestarts: 0, jitter: 0.5 } };
    const claims = { replaces: ['notes:index'], capabilities: ['notes'] };
    expect(
      read({ manifestVersion: 1, ...shared, runtime: { ...runtime, ...policies, ...claims } }),
    ).toMatchObject({
      ...shared,
      ...policies,
      runtime,
      slots: [{ name: 'notes:index' }],
      capabilities: [{ name: 'notes' }],
    });
    expect(read(running({ restart: 'never' })).restart).toEqual({ policy: 'never' });
  });

  it("lets a subscription override the runtime's priority and timeout", () => {
    const intercepts = [
      'note.save',
      { Point: 'note.open', priority: 0, required: true, timeoutMillis: 90_000 },
      { point: 'note.list', timeoutMillis: 0 },
    ];
    expect(read(running({ priority: 7, timeoutMillis: 200, intercepts })).subscriptions).toEqual([
      { name: 'note.save', where: 'pillion.json:8:7: runtime.intercepts[0]', priority: 7, timeoutMs: 200 },
      {
        name: 'note.open',
        where: 'pillion.json:9:7: runtime.intercepts[1]',
        priority: 0,
        required: true,
        timeoutMs: 60_000,
      },
      { name: 'note.list', where: 'pillion.json:15:7: runtime.intercepts[2]', priority: 7 },
    ]);
  });

  it.each([
    [{ name: '../guard' }, 'name: Must be 1 to 64'],
    [
      { version: 1.5 },
      'version: Expected a string, but found a number with a fraction. Put it in double quotes.',
    ],
    [running({ command: ' ' }), 'runtime.command: Must not be blank.'],
    [
      running({ args: 'index.js' }),
      'runtime.args: Expected a list, but found a string. Put it in square brackets.',
    ],
    [running({ args: ['a\0'] }), 'runtime.args[0]: Must not contain a NUL'],
    [running({ env: { 'A=B': 'c' } }), 'runtime.env."A=B": A variable\'s name must not contain "=".'],
    [running({ inheritEnv: ['AWS_*'] }), 'runtime.inheritEnv[0]: Name each variable'],
    [running({ intercepts: ['a', { point: 'a' }] }), 'runtime.intercepts[1]: "a" is listed twice.'],
    [
      running({ intercepts: [{ point: 'a', require: true }] }),
      'runtime.intercepts[0].require: Unknown field. Did you mean "required"?',
    ],
    [
      running({ intercepts: [{ point: 'a', priority: 'high' }] }),
      'runtime.intercepts[0].priority: Expected a number',
    ],
    [running({ intercepts: [{}] }), 'runtime.intercepts[0].point: Missing.'],
    [running({ intercepts: [5] }), 'runtime.intercepts[0]: Expected the name of a hook point'],
    [running({ intercepts: ['a\u200b'] }), 'runtime.intercepts[0]: "a\\u200b" has an invisible character.'],
    [running({ replaces: ['a', 'a'] }), 'runtime.replaces[1]: "a" is listed twice.'],
    [running({ capabilities: ['ui', 'ui'] }), 'runtime.capabilities[1]: "ui" is listed twice.'],
    [running({ stop_first: true }), 'runtime.stop_first: Unknown field. Did you mean "stopFirst"?'],
    [
      running({ restart: 'On_Failure' }),
      'runtime.restart: Unknown value "On_Failure". Did you mean "on-failure"?',
    ],
    [
      running({ restart: { policy: 'nevr' } }),
      'runtime.restart.policy: Unknown value "nevr". Did you mean "never"?',
    ],
    [
      running({ restart: false }),
      'runtime.restart: Expected "on-failure", "on-reload", "never", or an object.',
    ],
    [running({ restart: { backoffMs: 2 ** 31 } }), 'runtime.restart.backoffMs: Must be at most'],
    [{ provides: [search, search] }, 'provides[1]: "plugin/a/provider/search" is listed twice.'],
    [{ provides: [{ ...search, version: 'latest' }] }, 'provides[0].version: "latest" is not a version'],
    [{ requires: [{ ...search, version: '^1.2' }] }, 'A range belongs in "versionRange"'],
    [{ requires: [{ ...search, versionRange: '^1.2' }] }, 'Did you mean ">=1.2.0, <2.0.0-0"?'],
    [
      { requires: [{ ...search, versionRange: '>=1,' }] },
      'requires[0].versionRange: ">=1," is not a list of comparisons',
    ],
    [{ files: ['src\\**'] }, 'files[0]: Separate folders with "/"'],
    [{ files: ['src/{a,b'] }, 'files[0]: This is not a valid glob.'],
    ...['../x', 'src/../../x', '!..', '/etc/**', 'C:/x', '~/x', '{src,..}/x', '{src,/etc}/x'].map((glob) => [
      { files: [glob] },
      "files[0]: Must stay inside the extension's folder",
    ]),
  ])('refuses %j', async (fields, expected) => {
    expect((await errorOf(() => read(fields))).message).toContain(expected);
  });

  it('says only that the format is newer, when it is', async () => {
    const { message } = await errorOf(() => read({ manifestVersion: 2, sandbox: true }));
    expect(message).toBe('pillion.json:3:3: manifestVersion: Expected 1, but found 2.');
  });
});

describe('the command line', () => {
  it.each([
    ['node', process.execPath],
    ['python3', 'python3'],
    ['./run', '/ext/run'],
    ['bin\\run', '/ext/bin/run'],
    ['${REASONIX_PLUGIN_ROOT}/bin/run', '/ext/bin/run'],
    ['/usr/bin/node', '/usr/bin/node'],
  ])('runs %s as %s', (command, expected) => {
    expect(launch({ command, args: ['$HOME'] })).toMatchObject({
      id: 'guard',
      command: expected,
      args: ['$HOME'],
      cwd: '/ext',
    });
  });

  it('has Electron act as Node, for a bare node only', () => {
    expect(launch({}).env.ELECTRON_RUN_AS_NODE).toBeUndefined();
    process.versions.electron = '33.0.0';
    onTestFinished(() => {
      delete process.versions.electron;
    });
    expect(launch({}).env.ELECTRON_RUN_AS_NODE).toBe('1');
    expect(launch({ command: 'python3' }).env.ELECTRON_RUN_AS_NODE).toBeUndefined();
  });

  it('gives a real process the minimal set and what is asked for, each layer over the last', () => {
    const folder = folderWith({ 'main.mjs': 'console.log(JSON.stringify(process.env))' });
    const { command, args, cwd, env } = launch(
      { args: ['main.mjs'], inheritEnv: ['ASKED', 'A', 'UNSET'], env: { A: 'manifest', B: 'manifest' } },
      {
        folder,
        hostEnv: {
          PATH: '/bin',
          LC_ALL: 'C',
          CANARY: 'secret',
          LC_TOKEN: 'secret',
          asked: 'secret',
          ASKED: 'host',
          A: 'host',
        },
        env: { B: 'options', REASONIX_PLUGIN_NAME: 'other', PILLION_FEATURES: '' },
      },
    );
    const expected = {
      PATH: '/bin',
      LC_ALL: 'C',
      ASKED: 'host',
      A: 'manifest',
      B: 'options',
      REASONIX_PLUGIN_ROOT: folder,
      REASONIX_PLUGIN_NAME: 'guard',
      REASONIX_PLUGIN_VERSION: '1.0.0',
      PILLION_FEATURES: Object.keys(features).join(','),
    };
    expect(env).toStrictEqual(expected);
    expect(JSON.parse(execFileSync(command, args, { cwd, env, encoding: 'utf8' }))).toMatchObject(expected);
  });

  it('takes names in any case on Windows, and passes each once', () => {
    const platform = vi.spyOn(process, 'platform', 'get').mockReturnValue('win32');
    onTestFinished(() => platform.mockRestore());
    const hostEnv = { Path: 'host', SystemRoot: 'C:\\Windows', Token: 'asked', Canary: 'secret' };
    const { env } = launch({ inheritEnv: ['TOKEN'], env: { PATH: 'manifest' } }, { hostEnv });
    expect(Object.entries(env).filter(([name]) => !name.includes('_'))).toEqual([
      ['PATH', 'manifest'],
      ['SystemRoot', 'C:\\Windows'],
      ['Token', 'asked'],
    ]);
  });
});

describe('the JSON Schema', () => {
  const published = JSON.parse(
    readFileSync(new URL('../../schema/pillion.schema.json', import.meta.url), 'utf8'),
  );

  it('describes every field', () => {
    const fieldsIn = (node) =>
      typeof node === 'object'
        ? [...Object.entries(node.properties ?? {}), ...Object.values(node).flatMap(fieldsIn)]
        : [];
    const fields = fieldsIn(published);
    expect(fields.map(([name]) => name)).toEqual(
      expect.arrayContaining(['name', 'point', 'jitter', 'versionRange']),
    );
    expect(fields.filter(([, field]) => !field.description)).toEqual([]);
  });
});
