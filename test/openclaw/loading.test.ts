import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createCatalog } from '../../src/entries/catalog.js';
import { openclawHooks } from '../../src/entries/openclaw.js';
import { terminal } from '../cli/pillion.js';
import { isRunning, rejection, startedHost, testHost } from '../support/hosts.js';
import { logsOf, plugin, pluginFolder, tool, warningsOf } from './plugins.js';

const names = (list: readonly { id: string }[]) => list.map(({ id }) => id);

test('every form of entry loads, with the stand-in for the SDK', async () => {
  const forms = pluginFolder('forms', {
    'package.json': { type: 'module', openclaw: { extensions: ['a.ts', 'b.js', 'c.cjs', 'd.mjs'] } },
    'a.ts': `
      import { definePluginEntry } from 'openclaw/plugin-sdk/plugin-entry';
      import { emptyPluginConfigSchema, OpenClawPluginApi } from 'openclaw/plugin-sdk';
      import type { Anything } from 'openclaw/internal';
      import { Level } from './level.js';
      import 'dependency';
      const schema = emptyPluginConfigSchema();
      export default definePluginEntry({ id: 'forms', configSchema: schema, register(api: OpenClawPluginApi) {
        ${tool('ts', '[Level.High, schema.safeParse({}).success, schema.safeParse({ a: 1 }).success]')}
      } });`,
    'level.ts': 'export enum Level { Low, High }',
    'node_modules/dependency/package.json': { type: 'module', main: 'index.js' },
    'node_modules/dependency/index.js': `export { definePluginEntry } from 'openclaw/plugin-sdk';`,
    'node_modules/openclaw/package.json': { exports: {} },
    'b.js': `import * as sdk from 'openclaw/plugin-sdk/core';
      export function register(api) {
        ${tool('esm', "[sdk.toFormUrlEncoded({ a: 'b&c' }), require('path').basename(__filename)]")}
        ${tool('namespace', 'typeof sdk.DEFAULT_ACCOUNT_ID')}
        ${tool('dynamic', "typeof (await import('openclaw/plugin-sdk')).DEFAULT_ACCOUNT_ID")}
      }`,
    'c.cjs': `module.exports = { word: 'own', activate(api) {
      ${tool('cjs', "[this.word, require('openclaw/plugin-sdk').generatePkceVerifierChallenge().verifier.length]")} } };`,
    'd.mjs': `import { Level } from './level';
      const late = await Promise.resolve(Level.High); export default (api) => { ${tool('awaits', 'late')} };`,
  });
  const home = join(forms.path, 'home');
  const { host, report, next } = await startedHost([forms.path], { home, watch: true });
  expect(report).toMatchObject({ started: ['forms'], failed: [] });
  const details = async (name: string) => (await host.invoke('tools', name, {})).details;
  expect(await Promise.all(['ts', 'esm', 'cjs', 'awaits'].map(details))).toEqual([
    [1, true, false],
    ['a=b%26c', 'b.js'],
    ['own', 43],
    1,
  ]);
  expect(await Promise.all(['namespace', 'dynamic'].map(details))).toEqual(['undefined', 'undefined']);

  // Only what Node cannot run was compiled. That is no edit, and it does not outlast one.
  const compiled = readdirSync(join(home, 'openclaw/.cache/forms')).map((file) => /-(\w+)\./.exec(file)?.[1]);
  expect(new Set(compiled)).toEqual(new Set(['a', 'd', 'level']));
  expect((await host.reload()).status).toBe('unchanged');
  const isLive = next('generation.active');
  forms.write('level.ts', 'export enum Level { High, Low }');
  await isLive;
  expect(await details('ts')).toEqual([0, true, false]);
});

test.each(['index.mjs', 'index.cjs', 'index.ts'])(
  'a late import in %s finds what it would in OpenClaw',
  async (entry) => {
    const register = `(api) => { ${tool('late', "await import(params.file).then((it) => it.word ?? it.default, (error) => error.message.split('\\n')[0])")} }`;
    const { path } = pluginFolder('late', {
      [entry]: entry === 'index.cjs' ? `module.exports = ${register};` : `export default ${register};`,
      'package.json': { type: 'module' },
      'words.js': `export const word = 'bare ' + (globalThis.loads = (globalThis.loads ?? 0) + 1);`,
      'folder/index.js': `export const word = 'folder';`,
      'typed.ts': `enum Words { typed } export const word: string = Words[0];`,
      'nested.js': `export { word } from './folder';`,
      'data.json': { word: 'json' },
      'throws.js': `throw new Error('its own');`,
    });
    const { host } = await startedHost([path]);
    for (const [file, word] of Object.entries({
      './words': /^bare 1$/,
      './words.js': /^bare 1$/,
      './folder': /^folder$/,
      './typed': /^typed$/,
      './typed.js': /^typed$/,
      './nested.js': /^folder$/,
      './data.json': /^json$/,
      './throws.js': /^its own$/,
      './absent': /^Cannot find module .*absent/,
    }))
      expect((await host.invoke('tools', 'late', { file })).details).toMatch(word);
  },
);

test('the api says who the plugin is, and what is unsupported fails by name', async () => {
  const { path } = plugin(
    'curious',
    `api.logger.info('hello from %s', api.id);
     console.log('printed');
     api.on('before_install', () => {});
     api.on('message_sending', () => {});
     const { id, name, version, source, config, pluginConfig, runtime } = api;
     ${tool('who', "{ id, name, version, source, config, pluginConfig, loaded: runtime.config.loadConfig(), state: runtime.state.resolveStateDir(), path: api.resolvePath('a.txt') }")}
     runtime?.events?.onAgentEvent?.(() => {});
     const sdk = require('openclaw/plugin-sdk');
     ${tool('tests', "[typeof runtime.subagent, typeof runtime.config.current, 'tts' in runtime, typeof sdk.jsonResult, 'jsonResult' in sdk, api.resolvePath(' ')]")}
     ${tool('write', 'runtime.config.writeConfigFile({})')}
     ${tool('newer', 'api.registerWebSearch({})')}
     ${tool('late', "api.registerTool({ name: 'more' })")}
     ${tool('export', 'sdk.onDiagnosticEvent()')}
     ${tool('module', "require('openclaw/gateway')")}
     ${tool('imported', "await import('openclaw/config')")}
     ${tool('leaks', 'console.error(config.talk.apiKey)')}`,
    { name: 'Curious', version: '1.2.3' },
  );
  const config = { talk: { apiKey: 'canary-0123456789' } };
  const { host, events, seen } = await startedHost([{ path, config: { size: 1 } }], { openclaw: { config } });
  const { details } = await host.invoke('tools', 'who', {});
  expect(details).toEqual({
    id: 'curious',
    name: 'Curious',
    version: '1.2.3',
    source: join(path, 'index.cjs'),
    config,
    pluginConfig: { size: 1 },
    loaded: config,
    state: expect.toSatisfy((folder: string) => folder.endsWith('curious') && existsSync(folder)),
    path: join(process.cwd(), 'a.txt'),
  });
  expect((await host.invoke('tools', 'tests', {})).details).toEqual([
    'undefined',
    'undefined',
    false,
    'undefined',
    false,
    '',
  ]);
  for (const [name, named] of Object.entries({
    write: 'runtime.config.writeConfigFile is not a function',
    newer: 'api.registerWebSearch is not a function',
    late: 'api.registerTool was called after register had ended',
    export: 'sdk.onDiagnosticEvent is not a function',
    module: '"openclaw/gateway" is not supported',
    imported: '"openclaw/config" is not supported',
  }))
    expect((await rejection(host.invoke('tools', name, {}))).message).toContain(named);

  await host.invoke('tools', 'leaks', {});
  await seen('log', ({ message }) => /redacted/i.test(message));
  expect(logsOf(events)).toEqual(
    expect.arrayContaining([
      'hello from curious',
      'printed',
      expect.stringContaining('api.runtime.events is not supported'),
      expect.stringContaining('api.on("before_install") is ignored'),
    ]),
  );
  expect(warningsOf(events)).toMatchObject([
    { code: 'UNKNOWN_HOOK_POINT', message: expect.stringContaining('message_sending') },
  ]);
});

test('a plugin that cannot load is named with its cause, and leaves nothing', async () => {
  const broken = {
    halfway: plugin(
      'halfway',
      `${tool('half', '1')} api.on('before_model_resolve', () => ({ modelOverride: 'half' })); throw new Error('no licence key');`,
    ),
    imports: pluginFolder('imports', {
      'index.ts': `import { onDiagnosticEvent } from 'openclaw/plugin-sdk/otel'; export default () => () => onDiagnosticEvent();`,
    }),
    other: pluginFolder('other', { 'index.cjs': `module.exports = { id: 'another', register() {} };` }),
    empty: pluginFolder('empty', { 'index.cjs': 'module.exports = {};' }),
    unbuilt: pluginFolder('unbuilt', { 'package.json': { openclaw: { extensions: ['dist/index.js'] } } }),
  };
  const paths = [...Object.values(broken), plugin('fine', tool('whole', '1'))].map(({ path }) => path);
  const { host, report, pids, status } = await startedHost(paths, { hooks: openclawHooks });
  expect(Object.fromEntries(report.failed.map(({ id, error }) => [id, error.message]))).toEqual({
    halfway: expect.stringContaining('no licence key'),
    imports: expect.stringMatching(
      /onDiagnosticEvent from "openclaw\/plugin-sdk\/otel" is not supported[^]*index\.ts:1:/,
    ),
    other: expect.stringContaining('exports the id "another", and its manifest says "other"'),
    empty: expect.stringContaining('must export a function, or an object with a register function'),
    unbuilt: expect.stringContaining('index.js does not exist'),
  });
  expect(names(host.list('tools'))).toEqual(['whole']);
  expect((await host.intercept('before_model_resolve', { prompt: 'x' })).payload).toEqual({ prompt: 'x' });
  expect((await host.intercept('before_tool_call', { toolName: 'x' })).outcome).toBe('continue');
  expect(pids().filter(isRunning)).toEqual([status('fine').pid]);
});

test('config is validated before any of the code runs', async () => {
  const configSchema = { type: 'object', properties: { size: { type: 'number' } } };
  const { path } = pluginFolder(
    'strict',
    { 'index.cjs': `require('fs').writeFileSync(__dirname + '/ran', ''); module.exports = () => {};` },
    { configSchema },
  );
  const { report, pids } = await startedHost([{ path, config: { size: 'large' } }]);
  expect(report.failed).toMatchObject([
    { id: 'strict', error: { code: 'CONFIG_INVALID', message: expect.stringContaining('config.size') } },
  ]);
  expect([pids(), existsSync(join(path, 'ran'))]).toEqual([[], false]);
});

test('a plugin is isolated, restarted, reloaded and rolled back', async () => {
  const tools = (version: number) =>
    `${tool('version', `[${version}, process.pid]`)} ${tool('die', 'process.exit(3)')}`;
  const { path, rewrite } = plugin('fragile', tools(1));
  const { host, status, next } = await startedHost([path]);
  const version = async (on: Pick<typeof host, 'invoke'> = host) =>
    (await on.invoke('tools', 'version', {})).details;
  const first = status('fragile').pid;
  expect(await version()).toEqual([1, first]);

  const isBack = next('sidecar.state', ({ state }) => state === 'ready');
  expect((await rejection(host.invoke('tools', 'die', {}))).code).toBe('EXTENSION_EXITED');
  await isBack;
  const second = status('fragile').pid;
  expect([await version(), second === first]).toEqual([[1, second], false]);

  const turn = host.pin();
  rewrite(tools(2));
  expect((await host.reload()).status).toBe('committed');
  expect([await version(), await version(turn)]).toEqual([
    [2, status('fragile').pid],
    [1, second],
  ]);
  turn.release();

  rewrite(`${tool('extra', '0')} throw new Error('half an edit');`);
  expect((await host.reload()).status).toBe('rolled-back');
  expect([await version(), names(host.list('tools'))]).toEqual([
    [2, status('fragile').pid],
    ['version', 'die'],
  ]);
});

test('a host may say where the adapter is, and is told when it is not there', async () => {
  const { path } = plugin('a', tool('adapter', 'process.argv[1]'));
  const own = pluginFolder('app', { 'adapter.mjs': `import 'pillion/openclaw/adapter';` });
  const adapter = join(own.path, 'adapter.mjs');
  const { host } = await startedHost([path], { openclaw: { adapter } });
  expect((await host.invoke('tools', 'adapter', {})).details).toBe(adapter);

  const lost = testHost([{ path, required: true }], { openclaw: { adapter: `${adapter}.gone` } });
  expect(await rejection(lost.host.start())).toMatchObject({
    code: 'SPAWN_FAILED',
    hint: expect.stringContaining('openclaw.adapter'),
  });
});

test('the pillion command installs a plugin that a catalog then runs, and shows, calls and checks it', async () => {
  const { path } = plugin(
    'bouncer',
    `api.on('before_tool_call', ({ toolName }) => ({ block: toolName === 'rm' }));`,
  );
  const { run, home } = terminal();
  expect(await run('install', path, '--yes', '--home', home)).toMatchObject({ code: 0 });
  const { stdout: shown } = await run('show', 'bouncer', '--home', home);
  expect(shown).toMatch(/bouncer +enabled[^]*format +openclaw[^]*hooks +ANY/);
  expect(shown).not.toContain('warning');

  const { host } = await startedHost([], { home, catalog: createCatalog({ home }), hooks: openclawHooks });
  expect((await host.intercept('before_tool_call', { toolName: 'rm' })).by).toBe('bouncer');

  expect(await run('call', path, 'before_tool_call', '{"toolName":"rm"}')).toMatchObject({
    stdout: expect.stringContaining('block by bouncer'),
    stderr: '',
  });
  expect(await run('check', path)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('pass  before_tool_call'),
  });
});
