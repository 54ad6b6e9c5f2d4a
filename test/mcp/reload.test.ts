import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startTestHost } from '../../src/entries/testing.js';
import { isRunning, rejection, startedHost, testHost } from '../support/hosts.js';
import { hostOf, ids, node, plain, project, run } from './projects.js';

const says = (word) => plain(`serve({ say: () => ${word} });`);
const SAYS_ARGUMENT = says('process.argv[2]');

test.each([
  ['.cursor/mcp.json', { mcpServers: { kit: node('kit.mjs', '${workspaceFolderBasename}') } }],
  ['.vscode/mcp.json', `// Ours\n${JSON.stringify({ servers: { kit: node('kit.mjs', 'x') } })}`],
  ['.gemini/settings.json', { mcpServers: { kit: node('kit.mjs', 'x') } }],
  ['claude_desktop_config.json', { mcpServers: { kit: node('kit.mjs', 'x') } }],
  ['opencode.jsonc', { mcp: { kit: { type: 'local', command: [process.execPath, 'kit.mjs', 'x'] } } }],
  ['.codex/config.toml', `[mcp_servers.kit]\ncommand = '${process.execPath}'\nargs = ["kit.mjs", "x"]`],
  [
    '.claude.json',
    { history: Array(60_000).fill('a'.repeat(100)), mcpServers: { kit: node('kit.mjs', 'x') } },
  ],
])('runs the servers of %s in their project', async (name, content) => {
  const { folder } = project({ [name]: content, 'kit.mjs': says('process.cwd()') });
  const { host } = await startedHost([join(folder, name)], { workspaceRoot: folder });
  expect(await run(host, 'kit__say')).toBe(folder);
});

test('an entry in code is a server, and an entry of a file applies to each of its servers', async () => {
  const mcpServers = { one: node('one.mjs'), two: node('two.mjs', '${TONE}') };
  const { folder, config } = project({
    '.mcp.json': { mcpServers },
    'one.mjs': plain('serve({ tone: () => process.env.TONE });'),
    'two.mjs': SAYS_ARGUMENT,
  });
  const inline = (word) => ({ id: 'own', mcp: { ...node('two.mjs', word), cwd: folder } });
  const file = { path: config, prefix: false, env: { TONE: 'warm' } };
  const { host } = await startedHost([file, inline('${as is}')]);
  expect(await Promise.all(ids(host).map((id) => run(host, id)))).toEqual(['warm', 'warm', '${as is}']);
  expect(ids(host)).toEqual(['tone', 'say', 'own__say']);
  expect((await host.reload({ extensions: [file, inline('new')] })).started).toEqual(['own']);
});

test('a bad entry costs only itself, unless it is required', async () => {
  const servers = (more) => ({
    mcpServers: { kit: node('kit.mjs'), bad: { ...node('${NO_SUCH_VARIABLE}'), ...more } },
  });
  const { config, write } = project({ '.mcp.json': servers(), 'kit.mjs': says(1) });
  const { report } = await startedHost([config, { id: 'empty', mcp: {} }]);
  expect(report.started).toEqual(['kit']);
  expect(report.failed.map(({ error }) => error.message)).toEqual([
    expect.stringMatching(/\.mcp\.json:\d+:\d+: .*NO_SUCH_VARIABLE/),
    expect.stringContaining('extensions.empty.mcp.command: Missing'),
  ]);
  write('.mcp.json', servers({ required: true }));
  expect((await rejection(testHost([config]).host.start())).message).toContain('NO_SUCH_VARIABLE');
});

test('a test host takes an entry in code', async () => {
  const { folder } = project({ 'kit.mjs': says(1) });
  const host = await startTestHost({ extensions: [{ id: 'kit', mcp: { ...node('kit.mjs'), cwd: folder } }] });
  expect(await run(host, 'kit__say').finally(() => host.stop())).toBe('1');
});

test('of two files that name one server, the first has it, and their other servers run', async () => {
  const { folder, config } = project({
    '.mcp.json': { mcpServers: { kit: node('kit.mjs', 'first') } },
    '.cursor/mcp.json': { mcpServers: { kit: node('kit.mjs', 'second'), more: node('kit.mjs', 'more') } },
    'kit.mjs': SAYS_ARGUMENT,
  });
  const { host, report } = await startedHost([config, join(folder, '.cursor/mcp.json')]);
  expect(report.failed).toMatchObject([{ error: { code: 'DUPLICATE_EXTENSION' } }]);
  expect([await run(host, 'kit__say'), await run(host, 'more__say')]).toEqual(['first', 'more']);
  expect((await host.reload()).status).toBe('unchanged');
});

test('an edit restarts one server, a call ends on the old process, and a broken edit rolls back', async () => {
  const two = { ...node('two.mjs'), comand: 'a slip, which is warned of with its line' };
  const servers = (...args) => ({ mcpServers: { one: node('one.mjs', ...args), two } });
  const one = plain(`import { existsSync } from 'node:fs';
    serve({ async say() {
      while (!existsSync('go')) await new Promise((resolve) => setTimeout(resolve, 10));
      return process.argv[2];
    } });`);
  const { config, write } = project({ '.mcp.json': servers('old'), 'one.mjs': one, 'two.mjs': says(2) });
  const { host, status } = await startedHost([config]);
  const { pid } = status('one');
  const inFlight = run(host, 'one__say');
  write('.mcp.json', servers('new', 'and one more line'));
  expect(await host.reload()).toMatchObject({ status: 'committed', started: ['one'], stopped: ['one'] });
  write('go', '');
  expect([await inFlight, await run(host, 'one__say')]).toEqual(['old', 'new']);
  await expect.poll(() => isRunning(pid), { timeout: 10_000 }).toBe(false);

  for (const [file, broken] of [
    ['one.mjs', 'throw new Error("oops")'],
    ['.mcp.json', '{ "mcpServers": {'],
  ]) {
    write(file, broken);
    expect((await host.reload()).status).toBe('rolled-back');
    expect([await run(host, 'one__say'), await run(host, 'two__say')]).toEqual(['new', '2']);
  }
});

test("under watch, only a server's own code, values and listed files restart it", async () => {
  const word = (value) => `export const word = ${value};`;
  const { config, write } = project({
    '.mcp.json': {
      mcpServers: {
        kit: { ...node('tools/kit.mjs', 'data'), envFile: '.env', watch: ['prompts', '!**/draft.md'] },
        other: node('tools/other.mjs'),
      },
    },
    '.env': 'WORD=a',
    'lib/word.mjs': word('"first"'),
    'tools/other.mjs': says(0),
    'tools/kit.mjs': plain(`import { word } from '../lib/word.mjs'; import { writeFileSync } from 'node:fs';
      serve({ say: () => (writeFileSync('tools/memory.json', String(Math.random())), word) });`),
  });
  const { host, next } = await startedHost([config], { watch: true });
  const after = async (file, content) => {
    const finished = next('reload.finished', ({ report }) => report.status !== 'unchanged');
    write(file, content);
    const { status, started } = (await finished).report;
    return [status, started, await run(host, 'kit__say')];
  };
  await run(host, 'kit__say');
  for (const file of ['data/rows.js', 'README.md', 'prompts/draft.md', 'src/app.ts', 'tools/unused.mjs'])
    write(file, '1');
  expect((await host.reload()).status).toBe('unchanged');

  expect(await after('lib/word.mjs', word('process.env.WORD'))).toEqual(['committed', ['kit'], 'a']);
  expect(await after('.env', 'WORD=b')).toEqual(['committed', ['kit'], 'b']);
  expect(await after('prompts/new.md', 'Hi')).toEqual(['committed', ['kit'], 'b']);
  expect(await after('lib/word.mjs', `export * from './next.mjs';`)).toEqual(['rolled-back', [], 'b']);
  expect(await after('lib/next.mjs', word('"c"'))).toEqual(['committed', ['kit'], 'c']);
  const off = { disabledMcpjsonServers: ['other'] };
  expect(await after('.claude/settings.local.json', off)).toEqual(['committed', [], 'c']);
  expect(ids(host)).toEqual(['kit__say']);
});

test('a changed list is a cutover, a pin keeps its list, and a crash may bring another', async () => {
  const { host, status, next } = await hostOf(`
    const tools = { crash: () => process.exit(1), grow() {
      tools.more = () => 'more';
      notify('tools/list_changed');
      return 'ok';
    } };
    serve(tools);`);
  const { pid } = status('kit');
  {
    using pin = host.pin();
    const [{ report }] = await Promise.all([next('reload.finished'), run(pin, 'kit__grow')]);
    expect(report).toMatchObject({ status: 'committed', started: [], stopped: [] });
    expect([ids(pin).length, await run(host, 'kit__more'), status('kit').pid]).toEqual([2, 'more', pid]);
  }
  const recovered = next('reload.finished');
  expect((await rejection(run(host, 'kit__crash'))).code).toBe('EXTENSION_EXITED');
  await recovered;
  expect([ids(host), await run(host, 'kit__grow')]).toEqual([['kit__crash', 'kit__grow'], 'ok']);
});

test('a slow server joins late, within the time that its entry gives it', async () => {
  const { host, write, next } = await hostOf(
    `import { existsSync } from 'node:fs';
    await new Promise((resolve) => setTimeout(resolve, 2100));
    while (!existsSync('go')) await new Promise((resolve) => setTimeout(resolve, 10));
    serve({ say: () => 'here' });`,
    { timeouts: { graceMs: 10, startMs: 2000 } },
    { startup_timeout_sec: 60 },
  );
  expect(ids(host)).toEqual([]);
  const joined = next('reload.finished');
  write('go', '');
  expect(await joined).toMatchObject({ cause: 'join', report: { started: ['kit'] } });
  expect(await run(host, 'kit__say')).toBe('here');
});

test('a server that never answers is given up at the time that its entry gives it', async () => {
  const { report } = await hostOf('setInterval(() => {}, 1000);', {}, { startup_timeout_ms: 1000 });
  expect(report.failed[0].error).toMatchObject({
    code: 'START_TIMEOUT',
    message: expect.stringContaining('of 1000 ms'),
  });
});

test.skipIf(process.platform === 'win32')('nothing below npx outlives a kill or the host', async () => {
  const { config } = project({
    '.mcp.json': { mcpServers: { kit: { command: 'npx', args: ['--offline', '-c', 'node kit.mjs'] } } },
    'package.json': {},
    'kit.mjs': plain(`process.on('SIGTERM', () => {}); setInterval(() => {}, 1000);
      serve({ pid: () => process.pid });`),
  });
  const { host, status, next } = await startedHost([config]);
  const first = Number(await run(host, 'kit__pid'));
  expect(first).not.toBe(status('kit').pid);
  const back = next('sidecar.state', ({ state }) => state === 'ready');
  process.kill(status('kit').pid, 'SIGKILL');
  await back;
  const second = Number(await run(host, 'kit__pid'));
  await host.stop();
  expect([first, second].filter(isRunning)).toEqual([]);
});
