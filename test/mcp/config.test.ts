import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readInlineEntry, readMcpConfig } from '../../src/dialects/mcp/config/read-config.js';
import { resolveServer } from '../../src/dialects/mcp/config/resolve.js';
import { allowsTool } from '../../src/dialects/mcp/config/tool-rules.js';
import { scratch } from '../support/extensions.js';

/** A project, a home, and an open workspace that is neither. */
function machine() {
  const root = scratch();
  const [project, userHome, workspaceRoot] = ['project', 'home', 'open'].map((name) => join(root, name));
  const textOf = (content) => (typeof content === 'string' ? content : JSON.stringify(content, null, 2));
  const pathOf = (name) => (name.startsWith('~') ? join(userHome, name.slice(1)) : join(project, name));
  const write = (name, content) => {
    mkdirSync(dirname(pathOf(name)), { recursive: true });
    writeFileSync(pathOf(name), textOf(content));
  };
  const read = (name, content) =>
    readMcpConfig({ path: pathOf(name), text: textOf(content) }, { workspaceRoot, userHome });
  const one = (entry, name = '.mcp.json') => read(name, { mcpServers: { a: entry } });
  return { project, userHome, workspaceRoot, write, read, one };
}

const resolved = (config, env = {}, index = 0) => resolveServer(config.servers[index], env).server;
const ids = (config) => config.servers.map(({ id }) => id);
const allowed = ({ entry }, ...tools) => tools.filter((tool) => allowsTool(entry, tool));

function thrownBy(work) {
  try {
    work();
  } catch (error) {
    return error;
  }
  throw new Error('Nothing was thrown.');
}

describe('Claude Code', () => {
  test('reads comments, variables and numbers without quotes', () => {
    const { read, project } = machine();
    const config = read(
      '.mcp.json',
      `{ // ours
        "mcpServers": {
          "_comment": "see the wiki",
          "db": { "command": "./bin/db", "args": ["\${MODE:-\${OTHER:-dev}}", 5, "$1 \${1} $$", "\${CLAUDE_PROJECT_DIR:-.}/x",],
                  "env": { "PORT": 80, "URL": "\${BASE}/v1" }, "timeout": 5000, },
        },
      }`,
    );
    expect(ids(config)).toEqual(['db']);
    expect(config.servers[0].entry.callTimeoutMs).toBe(5000);
    expect(resolved(config, { BASE: 'a${b}$$' })).toMatchObject({
      command: join(project, 'bin/db'),
      args: ['dev', '5', '$1 ${1} $$', `${project}/x`],
      env: { PORT: '80', URL: 'a${b}$$/v1' },
      cwd: project,
    });
  });

  test('takes a bare map, and switches servers off by the lists in other files', () => {
    const { read, write, project } = machine();
    write('.claude/settings.json', { disabledMcpjsonServers: ['a'] });
    write('.claude/settings.local.json', '\uFEFF{ "disabledMcpjsonServers": ["b"], }');
    write('~.claude.json', {
      projects: { [project]: { disabledMcpServers: ['c'] }, '/other': { disabledMcpServers: ['d'] } },
    });
    const entry = { command: 'x' };
    const config = read('.mcp.json', {
      $schema: 's',
      a: entry,
      b: entry,
      c: entry,
      d: entry,
      e: { type: 'http', url: '' },
    });
    expect([ids(config), config.disabled]).toEqual([['d'], ['a', 'b', 'c', 'e']]);
    expect(config.sideFiles).toContain(join(project, '.claude/settings.local.json'));
  });

  test("puts the open project's section over the user's, and keeps an entry equal through other edits", () => {
    const { read, workspaceRoot } = machine();
    const content = {
      mcpServers: { a: { command: 'user' }, b: { command: 'user' }, c: { command: 'user' } },
      projects: {
        '/other': { mcpServers: { d: { command: 'other' } } },
        [workspaceRoot]: { mcpServers: { b: { command: 'local' } }, disabledMcpServers: ['c'] },
      },
    };
    const before = read('~.claude.json', content);
    expect(before.servers.map(({ entry }) => [entry.server.command, entry.project])).toEqual([
      ['user', workspaceRoot],
      ['local', workspaceRoot],
    ]);
    const after = read('~.claude.json', {
      numStartups: 7,
      ...content,
      mcpServers: { a: { command: 'new' } },
    });
    expect(after.servers[1].entry).toEqual(before.servers[1].entry);
  });

  test('reads a remote server', () => {
    const { one } = machine();
    const oauth = { clientId: 'id', callbackPort: 8080, scopes: 'a b' };
    expect(
      resolved(
        one({
          type: 'streamable-http',
          url: 'https://me:p%40ss@x.test/mcp',
          oauth,
          headersHelper: 'echo ${T}',
        }),
      ),
    ).toEqual({
      kind: 'remote',
      transport: 'http',
      url: 'https://x.test/mcp',
      headers: { Authorization: `Basic ${btoa('me:p@ss')}` },
      headersHelper: 'echo ${T}',
      oauth: { clientId: 'id', scope: 'a b', redirectUri: 'http://localhost:8080/callback' },
    });
  });
});

test("Claude Desktop: any name makes an id, and mcp-remote expands the entry's variables itself", () => {
  const { read, workspaceRoot } = machine();
  const entry = {
    command: 'npx',
    args: ['mcp-remote', '--header', 'Authorization:${AUTH}'],
    env: { AUTH: 'Bearer abcdefgh' },
  };
  const names = ['Brave Search', '@acme/db', 'a b', 'a_b', '天气', '地图'];
  const config = read('~Claude/claude_desktop_config.json', {
    mcpServers: Object.fromEntries(names.map((name) => [name, entry])),
  });
  expect(ids(config).slice(0, 4)).toEqual([
    'Brave_Search',
    'acme_db',
    expect.stringMatching(/^a_b-\w{6}$/),
    'a_b',
  ]);
  expect(new Set(ids(config)).size).toBe(6);
  expect(resolved(config)).toMatchObject({ args: entry.args, cwd: workspaceRoot });
});

test('Cursor: editor variables, an envFile, a whole command line and a registered client', () => {
  const { one, write, project, userHome, workspaceRoot } = machine();
  write('.env', '# ours\r\n  \r\nexport A="from file"\rB=file\r\n');
  const entry = {
    command: 'node "my server.js" ${workspaceFolderBasename}${/}x ~/d',
    envFile: '.env',
    env: { B: '${env:X}' },
  };
  expect(resolveServer(one(entry, '.cursor/mcp.json').servers[0], { X: 'host' })).toMatchObject({
    server: {
      command: 'node',
      args: ['my server.js', 'project/x', `${userHome}/d`],
      env: { A: 'from file', B: 'host' },
      cwd: project,
    },
    valueFiles: [join(project, '.env')],
  });
  expect(resolved(one({ command: '/Program Files/My App/server' }, '~.cursor/mcp.json'))).toMatchObject({
    args: [],
    cwd: workspaceRoot,
  });
  expect(
    resolved(one({ url: 'https://x.test', auth: { CLIENT_ID: '${env:ID}', scopes: ['a', 'b'] } }), {
      ID: 'id',
    }).oauth,
  ).toEqual({
    clientId: 'id',
    scope: 'a b',
    redirectUri: 'http://localhost:8787/callback',
  });
});

test('VS Code: an input comes from a variable or its default, and else says what to do', () => {
  const { read } = machine();
  const section = {
    inputs: [
      { id: 'api-key', password: true },
      { id: 'region', default: 'eu' },
    ],
    servers: {
      a: {
        command: 'x',
        args: ['${input:region}'],
        env: { K: '${input:api-key}' },
        dev: { watch: '${workspaceFolder}/src/**' },
      },
    },
  };
  for (const config of [read('.vscode/mcp.json', section), read('.vscode/settings.json', { mcp: section })]) {
    expect(resolved(config, { PILLION_INPUT_API_KEY: 'k' })).toMatchObject({
      args: ['eu'],
      env: { K: 'k' },
      watch: ['src/**'],
    });
    expect(thrownBy(() => resolved(config)).hint).toContain('PILLION_INPUT_API_KEY');
  }
});

describe('opencode', () => {
  test('version 1', () => {
    const { read, write } = machine();
    write('key.txt', 'from-a-file\n');
    const config = read('opencode.jsonc', {
      mcp: {
        git: {
          type: 'local',
          command: ['sh', '-c', '${x} {env:A}'],
          environment: { TOKEN: '{file:./key.txt}' },
          timeout: 900,
        },
        far: { type: 'remote', url: 'https://x.test', oauth: false },
        off: { enabled: false },
      },
      tools: { 'git_*': false, git_log: true, '*_drop': false, bash: false },
    });
    expect(resolved(config, { A: 'a' })).toMatchObject({
      command: 'sh',
      args: ['-c', '${x} a'],
      env: { TOKEN: 'from-a-file' },
    });
    expect(config.servers[0].entry).toMatchObject({ startTimeoutMs: 900, callTimeoutMs: 900 });
    expect(config.servers.map((it) => allowed(it, 'log', 'push', 'drop', 'db_drop', 'bash'))).toEqual([
      ['log'],
      ['log', 'push', 'bash'],
    ]);
    expect([resolved(config, {}, 1).oauth, config.disabled]).toEqual([false, ['off']]);
  });

  test('version 2', () => {
    const config = machine().read('opencode.json', {
      mcp: {
        timeout: { startup: 1, request: 2 },
        servers: {
          a: { type: 'local', command: ['x'], timeout: { request: 3 } },
          off: { type: 'local', disabled: true },
        },
      },
    });
    expect(config).toMatchObject({
      servers: [{ entry: { startTimeoutMs: 1, callTimeoutMs: 3 } }],
      disabled: ['off'],
      broken: [],
    });
  });
});

test('Codex: variables go by name, and texts stay as they are', () => {
  const { read, project } = machine();
  const config = read(
    '.codex/config.toml',
    `model = "m"
[mcp_servers.a]
command = "x"
args = ["\${HOME}"]
cwd = "sub"
env_vars = ["SET", { name = "UNSET" }]
required = true
startup_timeout_sec = 1.5
tool_timeout_sec = 60
enabled_tools = ["read", "write"]
disabled_tools = ["write"]
[mcp_servers.a.tools.read]
approval_mode = "approve"
[mcp_servers.b]
url = "https://x.test"
bearer_token_env_var = "PAT"
http_headers = { X-Fixed = "1" }
env_http_headers = { X-Set = "SET", X-Unset = "UNSET" }
[mcp_servers.c]
enabled = false
`,
  );
  const env = { SET: 's', PAT: 'p' };
  expect(resolved(config, env)).toEqual({
    kind: 'local',
    command: 'x',
    args: ['${HOME}'],
    env: { SET: 's' },
    cwd: join(project, 'sub'),
    watch: [],
  });
  expect(config.servers[0].entry).toMatchObject({
    required: true,
    startTimeoutMs: 1500,
    callTimeoutMs: 60_000,
  });
  expect(allowed(config.servers[0], 'read', 'write', 'other')).toEqual(['read']);
  expect(resolved(config, env, 1).headers).toEqual({
    'X-Fixed': '1',
    'X-Set': 's',
    Authorization: 'Bearer p',
  });
  expect(thrownBy(() => resolved(config, {}, 1)).message).toContain(
    'config.toml:16:1: mcp_servers.b.bearer_token_env_var: The environment variable PAT',
  );
  expect(config.disabled).toEqual(['c']);
});

test('Gemini CLI: bare variables, filters, and both ways of switching off', () => {
  const { read, write } = machine();
  write('~.gemini/mcp-server-enablement.json', { c: { enabled: false } });
  const entry = {
    httpUrl: 'https://x.test',
    headers: { A: '$A-${A} 5$' },
    timeout: 500,
    includeTools: ['a(x)', 'b'],
    excludeTools: ['b'],
  };
  const config = read('.gemini/settings.json', {
    mcp: { excluded: ['b'] },
    mcpServers: { a: entry, b: entry, C: entry },
  });
  expect([ids(config), resolved(config, { A: '1' }).headers]).toEqual([['a'], { A: '1-1 5$' }]);
  expect([config.servers[0].entry.callTimeoutMs, allowed(config.servers[0], 'a', 'b', 'c')]).toEqual([
    500,
    ['a'],
  ]);
});

test('an inline entry is taken as it is', () => {
  const context = { workspaceRoot: scratch() };
  const listed = readInlineEntry(
    'fs',
    { command: 'node', args: ['-e', '`${x}$$`'], env: { A: undefined } },
    context,
  );
  expect(resolveServer(listed, {}).server).toMatchObject({
    args: ['-e', '`${x}$$`'],
    env: {},
    cwd: context.workspaceRoot,
  });
  expect(
    thrownBy(() => readInlineEntry('fs', { args: 'a' }, context, ['extensions', 2, 'mcp'])),
  ).toMatchObject({
    code: 'INVALID_OPTIONS',
    message: expect.stringContaining('extensions[2].mcp.args: Expected a list'),
  });
});

describe('a mistake', () => {
  test.each([
    [{ command: 'x', args: 'a' }, ':5:7: mcpServers.bad.args: Expected a list'],
    [{ comand: 'x' }, ':3:5: mcpServers.bad.command: Missing'],
    [{ type: 'ws', url: 'ws://x.test' }, ':4:7: mcpServers.bad.type: The transport "ws" is not supported'],
    [{ command: 'x', url: 'https://x.test' }, 'both "command" and "url"'],
    [{ command: '${config:python}' }, ':4:7: mcpServers.bad.command: Only the program'],
    [{ command: 'x', disabled: 'true' }, 'Write it without quotes'],
    [{ command: 'x', watch: '../up' }, 'Must stay inside'],
    [{ command: 'x', timeout: '5000' }, 'milliseconds, without quotes'],
    ['npx server', 'Expected an object'],
  ])('in %j costs only that entry', (bad, message) => {
    const config = machine().read('.mcp.json', { mcpServers: { bad, good: { command: 'x' } } });
    expect(ids(config)).toEqual(['good']);
    expect(config.broken).toMatchObject([
      { id: 'bad', required: false, error: { code: 'MANIFEST_INVALID', extension: 'bad' } },
    ]);
    expect(config.broken[0].error.message).toContain(message);
  });

  test.each([
    [
      { command: 'x', env: { A: '${TOKEN}' } },
      ':6:9: mcpServers.a.env.A: The environment variable TOKEN is not set',
    ],
    [{ command: 'x', args: ['${constructor}'] }, 'constructor is not set'],
    [{ command: 'x', envFile: '.env' }, 'mcpServers.a.envFile: There is no file'],
    [{ url: 'localhost:3000/mcp' }, 'mcpServers.a.url: Expected an address'],
    [
      { url: 'https://x.test', headers: { A: 'Bearer\u00a0b' } },
      'mcpServers.a.headers.A: This name or its value',
    ],
    [{ url: 'https://x.test', oauth: { redirectUri: 'https://x.test/back' } }, 'Must be on this machine'],
  ])('in %j shows when it is resolved', (entry, message) => {
    expect(thrownBy(() => resolved(machine().one(entry))).message).toContain(message);
  });

  test('in a name is warned of, and a required entry stays required', () => {
    const { one } = machine();
    expect(
      one({ command: 'x', arg: [], autoApprove: [], trust: true, description: '' }).servers[0].warnings,
    ).toEqual([expect.stringContaining('Did you mean "args"?')]);
    expect(one({ required: true }).broken[0].required).toBe(true);
  });

  test('in the file as a whole is thrown, and other kinds of file are passed over', () => {
    const { read } = machine();
    expect(thrownBy(() => read('.mcp.json', { mcpServers: [] })).message).toContain(
      ':2:3: mcpServers: Expected an object',
    );
    expect(thrownBy(() => read('.mcp.json', { mcpServer: { a: { command: 'x' } } })).message).toContain(
      'Did you mean "mcpServers"?',
    );
    expect(read('.mcp.json', {}).servers).toEqual([]);
    expect(
      read('.claude/settings.json', { hooks: {}, statusLine: { type: 'command', command: 'x' } }),
    ).toBeUndefined();
    expect(read('pillion.json', { name: 'a', runtime: { command: 'node' } })).toBeUndefined();
    expect(read('package.json', { name: 'a', repository: { url: 'https://x.test' } })).toBeUndefined();
  });
});

test('secrets stay out of the entry, and are reported', () => {
  const { one, write } = machine();
  write('.env', 'DB_PASSWORD=from-the-file');
  const entry = {
    command: 'x',
    args: ['--at=${MY_TOKEN}', '${FOLDER}'],
    env: { API_KEY: 'k-${GH}' },
    envFile: '.env',
  };
  const [listed] = one(entry).servers;
  const { secrets } = resolveServer(listed, {
    MY_TOKEN: 'first-secret',
    GH: 'second-secret',
    FOLDER: '/srv/data',
  });
  expect([...secrets].sort()).toEqual(['first-secret', 'from-the-file', 'k-second-secret', 'second-secret']);
  expect(JSON.stringify(listed)).not.toMatch(/-secret|from-the-file/);
});
