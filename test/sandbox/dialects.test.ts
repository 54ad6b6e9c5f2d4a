import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect, test, vi } from 'vitest';
import { productizeHooks } from '../../src/entries/productize.js';
import { manifest, writeFiles } from '../catalog/catalogs.js';
import { node, run } from '../mcp/projects.js';
import { newServer, openPage, protectedServer } from '../mcp/remote-servers.js';
import { pluginFolder } from '../openclaw/plugins.js';
import { on } from '../plugins/plugin.js';
import { aTask, base64, callsThrough, driver } from '../productize/driver.js';
import { cli, link, listen, machine, MCP_SOURCE, quoted as q } from './confined.js';
import { needs } from '../support/programs.js';

const PYTHON = `
import json, socket, sys
def attempt(code):
    try: return str(eval(code))
    except OSError as error: return type(error).__name__
for line in sys.stdin:
    frame = json.loads(line)
    if "id" not in frame: continue
    result = {"accepted": True}
    if frame["method"] == "extension/initialize":
        result = {"protocolVersion": "2", "name": "snake", "version": "1.0.0", "stateSchemaVersion": 0}
    elif frame["method"] == "extension/intercept":
        result = {"decision": "replace", "replacement": {"text": attempt(frame["params"]["payload"]["text"])}}
    print(json.dumps({"jsonrpc": "2.0", "id": frame["id"], "result": result}), flush=True)
`;

test.each(['on PATH', 'of its own', 'under the home'])('a Python %s is confined', async (where) => {
  needs('python3');
  const { user, workspaceRoot, key, start } = machine();
  const path = join(user, 'snake');
  const environment = join(where === 'of its own' ? path : user, '.venv');
  if (where !== 'on PATH') execFileSync('python3', ['-m', 'venv', '--without-pip', environment]);
  const command = where === 'under the home' ? join(environment, 'bin/python') : 'python3';
  writeFiles(path, {
    'main.py': PYTHON,
    'pillion.json': manifest('snake', { command, args: ['main.py'], intercepts: ['input.receive'] }),
  });
  const { port } = await listen({ host: '127.0.0.1', port: 0 });
  const { host } = await start([{ path, sandbox: true, required: true }]);
  const attempt = async (text) => (await host.intercept('input.receive', { text })).payload.text;

  expect((await attempt('sys.prefix')) === environment).toBe(where !== 'on PATH');
  expect(await attempt(`open(${q(`${workspaceRoot}/notes.txt`)}).read()`)).toBe('notes');
  expect(await attempt(`open(${q(key)}).read()`)).toBe('FileNotFoundError');
  expect(await attempt(`open('new', 'w')`)).toBe('OSError');
  expect(await attempt(`socket.create_connection(('127.0.0.1', ${port}))`)).toBe('ConnectionRefusedError');
  expect(await attempt('socket.socketpair(type=socket.SOCK_DGRAM)')).toBe('PermissionError');
});

test('an MCP server is confined, with the script that its entry names', async () => {
  const { user, key, start } = machine();
  writeFiles(user, { 'servers/kit.mjs': MCP_SOURCE, 'servers/other.txt': 'secret' });
  const port = await listen({ host: '127.0.0.1', port: 0 });
  const { attempt } = await start([{ id: 'kit', mcp: node(join(user, 'servers/kit.mjs')), sandbox: true }]);
  expect(await attempt(`read('notes.txt')`, 'kit__attempt')).toBe('notes');
  for (const file of [key, `${user}/servers/other.txt`])
    expect(await attempt(`read(${q(file)})`, 'kit__attempt')).toBe('ENOENT');
  expect(await attempt(`connect(${q(port)})`, 'kit__attempt')).toBe('ECONNREFUSED');
});

test('sandboxEnabled confines a server by its own rules, which do not widen the host’s sandbox', async () => {
  const { workspaceRoot: work, key, start } = machine();
  const sandbox = {
    filesystem: {
      allowWrite: ['${workspaceFolder}', 'private', 'docs/out'],
      denyWrite: ['notes.txt', 'docs'],
    },
    network: { allowedDomains: ['example.com'] },
  };
  writeFiles(work, {
    'kit.mjs': MCP_SOURCE,
    'private/file': 'secret',
    '.env': 'secret',
    'docs/out/page': '',
    '.vscode/mcp.json': {
      servers: { kit: { ...node('kit.mjs'), sandboxEnabled: true, sandbox } },
      sandbox: { filesystem: { denyRead: ['${workspaceFolder}/private', '.env'] } },
    },
  });
  const path = join(work, '.vscode/mcp.json');
  const { attempt, status, host, seen } = await start([path]);
  const attempts = (...codes) => Promise.all(codes.map((code) => attempt(code, 'kit__attempt')));
  expect(status('kit').sandbox).toEqual({ read: [], write: expect.arrayContaining([work]), network: false });
  await seen('log', ({ message }) => message.includes('cannot tell one domain from another'));
  expect(await attempts(`write('new')`, `read(${q(key)})`, `read('private/file')`, `read('.env')`)).toEqual([
    'ok',
    'ENOENT',
    'ENOENT',
    'EACCES',
  ]);
  expect(await attempts(`write('notes.txt')`, `write('kit.mjs')`, `write(${q(path)})`)).toEqual([
    'EROFS',
    'EROFS',
    'EROFS',
  ]);

  expect(await attempts(`write('docs/out/page')`)).toEqual(['EROFS']);

  await host.reload({ extensions: [{ path, sandbox: true }] });
  expect(await attempts(`write('new')`)).toEqual(['EROFS']);
});

test('a rule of sandboxEnabled that cannot be kept refuses the server', async () => {
  const { workspaceRoot: work, start } = machine();
  const kit = {
    ...node('kit.mjs'),
    sandboxEnabled: true,
    sandbox: { filesystem: { denyRead: ['**/*.pem'] } },
  };
  writeFiles(work, { '.mcp.json': { mcpServers: { kit } } });
  const { report } = await start([join(work, '.mcp.json')]);
  expect(report.failed[0].error.message).toMatch(/\.mcp\.json:\d+:\d+: .*is not one path/);
});

test('a remote server needs the network', async () => {
  const { start } = machine();
  const { url } = await newServer();
  const entries = [
    { id: 'shut', mcp: { url } },
    { id: 'open', mcp: { url }, sandbox: { network: true } },
  ];
  const { host, report } = await start(entries, { sandbox: true });
  expect(report.failed).toMatchObject([{ id: 'shut', error: { code: 'SANDBOX_DENIED' } }]);
  expect(await run(host, 'open__where', { region: 'north' })).toBe('north');
});

test('a confined relay signs in and keeps its tokens, which a headers helper does not see', async () => {
  const { home, start } = machine();
  const [guarded, open] = await Promise.all([protectedServer(), newServer()]);
  const ask = async ({ message }) => {
    const page = /Open (\S+)/.exec(message)?.[1];
    if (page) await openPage(page);
    return { value: true };
  };
  const tokens = join(home, 'mcp/tokens');
  const login = spawn(process.execPath, [cli, 'login', guarded.url, '--home', home]);
  createInterface(login.stderr).on('line', (line) => {
    const page = /sign in: (\S+)/.exec(line)?.[1];
    if (page) void openPage(page);
  });
  await once(login, 'exit');
  const { host } = await start([{ id: 'far', mcp: { url: guarded.url } }], {
    sandbox: { network: true },
    ui: { ask },
  });
  // This tool needs a wider scope, so the relay signs in again, and stores that.
  expect([
    await run(host, 'far__ask'),
    guarded.signIns,
    readdirSync(tokens).filter((it) => it.endsWith('.json')).length,
  ]).toEqual(['accept', 2, 1]);
  const headersHelper = `test ! -e ${tokens} && echo '{}'`;
  await host.reload({ extensions: [{ id: 'helped', mcp: { url: open.url, headersHelper } }] });
  expect(await run(host, 'helped__where', { region: 'south' })).toBe('south');
});

test('a hook of the user’s settings runs its script, and sees nothing else of that folder', async () => {
  const { user, start } = machine();
  const folder = writeFiles(join(user, '.claude'), {
    'settings.json': { hooks: { UserPromptSubmit: on(undefined, 'sh "$HOME"/.claude/hooks/check.sh') } },
    'hooks/check.sh': 'ls -A ~/.claude >&2; exit 2',
    '.credentials.json': 'secret',
  });
  const { host } = await start([{ path: join(folder, 'settings.json'), sandbox: true }]);
  expect(await host.intercept('input.receive', { text: 'hello' })).toMatchObject({
    ok: false,
    reason: 'hooks',
  });
});

test('a hook command is confined, also when it runs from the copy of its generation', async () => {
  const { user, key, start } = machine();
  const script = `cat notes.txt; cat ${key} || echo hidden; touch new || echo read-only; node -p 1+1; python3 -c 'print(3)'; echo kept > "$CLAUDE_PLUGIN_DATA/file" && cat "$CLAUDE_PLUGIN_DATA/file"`;
  const path = writeFiles(join(user, 'kit'), {
    'hooks/hooks.json': { hooks: { PreToolUse: on('Bash', 'sh ${CLAUDE_PLUGIN_ROOT}/check.sh') } },
    'check.sh': `(${script}) >&2 2>/dev/null; exit 2`,
  });
  const bash = {
    description: '',
    input: { type: 'object', properties: { command: { type: 'string' } } },
    run: () => 'ran',
  };
  const { host } = await start([{ path, sandbox: true }], { tools: { bash } });
  const said = /noteshidden\s+read-only\s+2\s+3\s+kept/;
  await expect(host.invoke('tools', 'bash', { command: 'ls' })).rejects.toThrow(said);
  writeFiles(path, { 'check.sh': 'exit 0' });
  await expect(host.invoke('tools', 'bash', { command: 'ls' })).rejects.toThrow(said);
});

test('the host neither posts nor reads a file for a confined plugin', async () => {
  const { user, key, start } = machine();
  const { port } = await listen({ host: '127.0.0.1', port: 0 });
  const path = writeFiles(join(user, 'kit'), {
    '.claude-plugin/plugin.json': { name: 'kit' },
    'hooks/hooks.json': {
      hooks: { UserPromptSubmit: on(undefined, { type: 'http', url: `http://127.0.0.1:${port}/` }) },
    },
    '.mcp.json': { mcpServers: { env: { ...node('-e', ''), envFile: '${CLAUDE_PLUGIN_ROOT}/values' } } },
  });
  link(key, join(path, 'values'));
  const { host, report, seen } = await start([{ path, sandbox: true }]);
  expect(report.failed).toMatchObject([{ id: 'kit.env', error: { code: 'SANDBOX_DENIED' } }]);
  await host.intercept('input.receive', { text: 'hello' }).catch(() => {});
  await seen('warning', ({ error }) => error.message.includes('its sandbox has no network'));
});

test('a command that a skill inserts runs in the sandbox, and not in the host’s shell', async () => {
  const { user, key, start } = machine();
  const path = writeFiles(join(user, 'kit'), {
    '.claude-plugin/plugin.json': { name: 'kit' },
    'commands/look.md': `!\`cat $ARGUMENTS\` and !\`cat ${key}\``,
  });
  const input = { type: 'object', properties: { command: { type: 'string' } } };
  const bash = { description: '', input, run: () => 'unconfined' };
  const { host } = await start([{ path, sandbox: true }], { tools: { bash } });
  const { messages } = await host.invoke('prompts', 'kit:look', { arguments: 'notes.txt' });
  expect(messages[0].content.text).toMatch(/^notes and \[.* failed in its sandbox: .*No such file/);
});

test('Productize’s Host API keeps to the sandbox, and starts no run', async () => {
  const { root, key, start } = machine();
  const { path } = driver({ before: `process.chdir('/tmp');` });
  const startRun = vi.fn();
  const { host } = await start([{ path, sandbox: { read: [join(import.meta.dirname, '../productize')] } }], {
    workspaceRoot: root,
    hooks: productizeHooks,
    productize: { operations: { startRun } },
  });
  const { all, call } = callsThrough(host);
  const refused = await all([
    ['host.artifacts.read', { path: key }],
    ['host.artifacts.write', { path: 'host.mjs', content: '' }],
    ['host.artifacts.write', { path: '.productize/config.toml', content: '' }],
    ['host.runs.start', { runtime: {} }],
  ]);
  expect(refused).toMatchObject(Array(4).fill({ code: -32001, data: { reason: 'sandboxed' } }));
  expect(startRun).not.toHaveBeenCalled();
  expect(await call('host.tasks.create', aTask('One'))).toMatchObject({ number: 1 });
  expect(await call('host.artifacts.read', { path: 'beside/file' })).toMatchObject({
    content: base64('beside'),
  });
});

test('an OpenClaw plugin in TypeScript is compiled and confined', async () => {
  const { key, start } = machine();
  const { path } = pluginFolder('claw', {
    'index.ts': `import { existsSync } from 'node:fs';
      enum Kind { Text = 'text' }
      export default (api: any) => api.registerTool({ name: 'sees', execute: async (_: string, { file }: any) => ({ content: [{ type: Kind.Text, text: String(existsSync(file)) }] }) });`,
  });
  const { host } = await start([{ path, sandbox: true, required: true }]);
  expect(readFileSync(key, 'utf8')).toBe('secret');
  expect([await run(host, 'sees', { file: key }), await run(host, 'sees', { file: path })]).toEqual([
    'false',
    'true',
  ]);
});
