import { join } from 'node:path';
import { expect, test } from 'vitest';
import { testCatalog, writeExtension, writeFiles } from '../catalog/catalogs.js';
import { terminal } from '../cli/pillion.js';
import { sdkExtension } from '../support/extensions.js';
import { testHost } from '../support/hosts.js';

const configSchema = { type: 'object', properties: { token: { type: 'string' } } };
const uiHints = { token: { label: 'Token', sensitive: true } };

test('a record has the config schema, the hints and the declared contributions, in every format that has them', async () => {
  const { root, catalog } = testCatalog();
  const contributes = { tools: { add: { description: 'Adds' }, sub: {} }, commands: ['hi'], services: '*' };
  writeExtension(join(root, 'bundled/math'), 'math', {}, { configSchema, uiHints, contributes });
  writeFiles(join(root, 'bundled/plugin'), {
    'openclaw.plugin.json': {
      id: 'plugin',
      configSchema,
      uiHints: { token: { ...uiHints.token, order: 1 }, bad: 7 },
    },
    'index.js': '',
  });
  const [math, plugin] = (await catalog.discover()).records;
  expect(math).toMatchObject({ state: 'enabled', configSchema, uiHints });
  expect(math?.contributions).toEqual([
    { kind: 'tools', id: 'add', descriptor: { description: 'Adds' } },
    { kind: 'tools', id: 'sub', descriptor: {} },
    { kind: 'commands', id: 'hi' },
    { kind: 'services', id: '*' },
  ]);
  expect(plugin).toMatchObject({ state: 'enabled', configSchema });
  expect(plugin?.uiHints).toEqual({ ...uiHints, bad: {} });
});

test.each([
  [
    { tools: { add: { description: 7 } } },
    'error',
    /contributes\.tools: tools\["add"\]\.description: expected string/,
  ],
  [
    { tools: { add: { parameters: { required: 'a' } } } },
    'error',
    /parameters: This JSON Schema cannot be used/,
  ],
  [{ tools: { '*': {} } }, 'error', /in place of this whole object/],
  [{ tools: ['add', 'add'] }, 'error', /contributes\.tools\[1\]/],
  [{ tools: 'add' }, 'error', /Expected.*"\*"/],
  [['add'], 'error', /contributes: Expected an object/],
  [{ tool: ['add'] }, 'warning', /no kind "tool". Did you mean "tools"\?/],
])('%j is found without running anything', async (contributes, level, message) => {
  const { root, catalog } = testCatalog();
  const path = writeExtension(join(root, 'bundled/math'), 'math', {}, { contributes });
  expect(await catalog.doctor([path])).toMatchObject([{ level, message: expect.stringMatching(message) }]);
  const { host, events } = testHost([{ path, required: true }]);
  await expect(host.start()).rejects.toThrow(message);
  expect(events.filter(({ type }) => type === 'sidecar.spawned')).toEqual([]);
});

test('a new contribution needs a new consent, unless any of its kind was agreed to', async () => {
  const { home, catalog, records } = testCatalog();
  const declare = (contributes: object) =>
    writeExtension(join(home, 'extensions/math'), 'math', {}, { contributes });
  declare({ tools: ['add'], commands: '*' });
  const pending = await catalog.prepareEnable('math');
  expect(pending.preview.contributes).toEqual(['tools/add', 'commands/*']);
  await pending.commit();

  declare({ commands: ['hi'] });
  expect(await records()).toMatchObject([{ state: 'enabled' }]);
  declare({ tools: '*', httpRoutes: ['/hook'] });
  expect(await records()).toMatchObject([
    { state: 'needs-consent', trust: { growth: ['It now contributes "tools/*", "httpRoutes//hook".'] } },
  ]);
});

test('show lists what a folder declares, call invokes it, and check misses what is only declared', async () => {
  const math = sdkExtension(
    'math',
    `tools: { add: { optional: true, run: ({ a, b }) => a + b } },
    intercept: { 'tool.before': (call) => call.arguments === '{}' ? { decision: 'block' } : undefined }`,
    {
      runtime: { intercepts: ['tool.before'] },
      top: {
        contributes: { tools: { add: { description: 'Adds\n\u001b[2Jtwo' }, subtract: {} } },
        configSchema: { properties: { token: {}, digits: {} } },
        uiHints: { token: { label: 'API token', sensitive: true } },
      },
    },
  );
  const { run, json } = terminal();
  const { stdout } = await run('show', math.path);
  for (const row of [
    /contributes +tools\/add, tools\/subtract\n/,
    /config +token \(sensitive\): API token\n +config +digits\n/,
    /tools +add: Adds two\n/,
  ])
    expect(stdout).toMatch(row);

  expect(await json('call', math.path, 'tools/add#run', '{"a":1,"b":2}')).toMatchObject({
    code: 0,
    structuredContent: 3,
  });
  expect(await json('call', math.path, 'tools/add')).toMatchObject({
    code: 3,
    error: { code: 'CALL_BLOCKED' },
  });

  const { checks } = await json('check', math.path);
  expect(checks.filter(({ status }) => status === 'failed')).toMatchObject([
    {
      name: 'contributions',
      error: { message: expect.stringContaining('"subtract" is declared, but is not on offer') },
    },
  ]);
}, 120_000);

test("call streams an operation of a host's own kind, which --contract names", async () => {
  const counter = sdkExtension(
    'counter',
    `contributes: { counters: { up: { async *count({ to }) { for (let n = 1; n <= to; n++) yield { n }; } } } }`,
    { top: { contributes: { counters: ['up'] } } },
  );
  counter.write(
    'contract.mjs',
    `const any = { '~standard': { version: 1, vendor: 'own', validate: (value) => ({ value }) } };
    const count = { input: any, output: any, streams: true };
    export const kinds = { counters: { descriptor: any, operations: { count }, defaultOperation: 'count' } };`,
  );
  const { run } = terminal();
  const call = ['call', counter.path, 'counters/up', '{"to":2}'];
  expect(await run(...call, '--contract', join(counter.path, 'contract.mjs'))).toMatchObject({
    code: 0,
    stdout: '{"n":1}\n{"n":2}\n',
  });
  expect((await run(...call)).stderr).toContain('this host has no kind "counters"');
}, 120_000);
