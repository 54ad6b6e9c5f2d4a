import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createCatalog } from '../../src/entries/catalog.js';
import { scratch, sdkExtension } from '../support/extensions.js';
import { startedHost } from '../support/hosts.js';
import { ids, node, plain, project, run } from './projects.js';

const server = (word) => plain(`import { word } from './${word}-word.mjs'; serve({ say: () => word });`);
const files = {
  'a.mjs': server('a'),
  'a-word.mjs': "export const word = 'a';",
  'b.mjs': server('b'),
  'b-word.mjs': "export const word = 'b';",
};
const servers = { a: node('a.mjs'), b: node('b.mjs') };

function workspace(mcpServers, more = {}, options = {}) {
  const made = project({ ...files, '.mcp.json': { mcpServers }, ...more });
  const places = { home: scratch(), workspaceRoot: made.folder };
  const catalog = createCatalog({ ...places, ...options });
  const enable = async () => (await catalog.prepareEnable('mcp.json')).commit();
  const record = async () => (await catalog.discover()).records[0];
  return { ...made, catalog, enable, record, options: { ...places, catalog } };
}

test("a workspace's servers run only once enabled, and each only as it was agreed to", async () => {
  const other = { '.gemini/settings.json': { theme: 'dark' }, '.codex': '' };
  const { catalog, enable, record, write, options } = workspace(servers, other);
  const { host } = await startedHost([], options);
  expect((await catalog.discover()).records).toMatchObject([{ id: 'mcp.json', state: 'disabled' }]);
  expect(ids(host)).toEqual([]);

  await enable();
  await host.reload();
  await expect.poll(() => ids(host), { timeout: 20_000 }).toEqual(['a__say', 'b__say']);
  expect(await record()).toMatchObject({ state: 'running' });

  write('notes.js', '// Nothing that a server loads.');
  expect((await host.reload()).failed).toEqual([]);

  write('a-word.mjs', "export const word = 'changed';");
  expect((await host.reload()).failed).toMatchObject([{ id: 'a', error: { code: 'CONSENT_REQUIRED' } }]);
  expect(await run(host, 'a__say')).toBe('a');
  expect(await record()).toMatchObject({
    state: 'needs-consent',
    reason: expect.stringContaining('a-word.mjs'),
  });
  await enable();
  await host.reload();
  expect(await run(host, 'a__say')).toBe('changed');

  write('.mcp.json', { mcpServers: { ...servers, c: node('b.mjs') } });
  const later = await startedHost([], options);
  expect(later.report.failed).toMatchObject([{ id: 'c', error: { code: 'CONSENT_REQUIRED' } }]);
  await expect.poll(() => ids(later.host), { timeout: 20_000 }).toEqual(['a__say', 'b__say']);
});

test('a watching host follows the consent, and a config file that goes and comes back', async () => {
  const { config, enable, write, options } = workspace({ a: servers.a });
  const { host } = await startedHost([], { ...options, watch: true });
  const offered = () => expect.poll(() => ids(host), { timeout: 20_000 });
  await enable();
  await offered().toEqual(['a__say']);
  rmSync(config);
  await offered().toEqual([]);
  write('.mcp.json', { mcpServers: { a: servers.a } });
  await offered().toEqual(['a__say']);
});

test('the preview shows all that decides what runs, and a change to any of it needs a new consent', async () => {
  const url = 'http://127.0.0.1:1/mcp';
  const agreed = {
    a: { command: 'npm', args: ['run', 'serve'], env: { MODE: 'x' } },
    far: { url, headers: { Authorization: 'Bearer typed-secret' } },
  };
  const scripts = (serve) => ({ scripts: { serve } });
  const more = {
    'package.json': scripts('node a.mjs'),
    vars: 'A=1',
    'sub/package.json': scripts('node ../a.mjs'),
  };
  const { catalog, enable, record, write } = workspace(agreed, more);
  expect((await catalog.prepareEnable('mcp.json')).preview).toMatchObject({
    needsConsent: true,
    commands: [
      'a: npm run serve',
      'a: (sets) "MODE" to "x"',
      'a: (runs) "node a.mjs"',
      'far: pillion/mcp/relay',
      `far: (connects to) "${url}"`,
      'far: (sends) "Authorization: …"',
    ],
  });
  await enable();
  for (const [id, change] of [
    ['a', { args: ['run', 'serve', '--', '-x'] }],
    ['a', { env: { MODE: '${PATH}' } }],
    ['a', { cwd: 'sub' }],
    ['a', { envFile: 'vars' }],
    ['far', { url: `${url}2` }],
    ['far', { headers: { Authorization: '${PATH}' } }],
    ['far', { headersHelper: 'true' }],
  ]) {
    write('.mcp.json', { mcpServers: { ...agreed, [id]: { ...agreed[id], ...change } } });
    expect([change, (await record()).state]).toEqual([change, 'needs-consent']);
  }
  write('.mcp.json', { mcpServers: { a: agreed.a } });
  expect((await record()).state).toBe('enabled');
  write('package.json', scripts('node a.mjs; true'));
  expect((await record()).state).toBe('needs-consent');
});

test("a server takes no listed extension's id, and the deny list names servers too", async () => {
  const { enable, options } = workspace(servers, {}, { policy: { deny: ['b'] } });
  await enable();
  const own = sdkExtension('a', 'tools: { own: { run() {} } }', { top: { contributes: { tools: '*' } } });
  const { host, report } = await startedHost([own], options);
  expect(report.failed).toMatchObject([{ id: 'b', error: { code: 'POLICY_DENIED' } }]);
  expect(ids(host)).toEqual(['own']);
});
