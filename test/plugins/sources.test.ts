import { execFile } from 'node:child_process';
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { runCommand } from '../../src/entries/index.js';
import { testCatalog } from '../catalog/catalogs.js';
import { overStdio } from '../serve/clients.js';
import { rejection } from '../support/hosts.js';
import { folderWith, hostWith, on, RECORD, skill } from './plugin.js';

const SERVER = `import { createInterface } from 'node:readline';
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  const where = JSON.stringify({ cwd: process.cwd(), data: process.env.CLAUDE_PLUGIN_DATA, args: process.argv.slice(2) });
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 's', version: '1' } },
    'tools/list': { tools: [{ name: 'where', inputSchema: { type: 'object' } }] },
    'tools/call': { content: [{ type: 'text', text: where }] },
  }[method];
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...(result ? { result } : { error: { code: -32601, message: 'no' } }) }));
}`;
const server = (root = 'CLAUDE_PLUGIN_ROOT', ...args: string[]) => ({
  command: process.execPath,
  args: [`\${${root}}/s.mjs`, ...args],
});
const where = async (host, id = 'kit__where') =>
  JSON.parse((await host.invoke('tools', id, {})).content[0].text);
const idsOf = (host, kind: string) => host.list(kind).map(({ id }) => id);
const greet = { 'skills/greet/SKILL.md': skill('description: Greets') };
const deny = { PreToolUse: on('Bash', 'exit 2') };

test.each([
  ['Claude Code', { '.claude-plugin/plugin.json': { name: 'named' }, ...greet }, 'named:greet'],
  ['Codex', { '.codex-plugin/plugin.json': { name: 'named', skills: './skills/' }, ...greet }, 'named:greet'],
  ['Agent Plugins', { 'plugin.json': { $schema: 'x', name: 'named' }, ...greet }, 'named:greet'],
  ['no manifest', greet, 'kit:greet'],
  ['a folder of skills', { 'greet/SKILL.md': skill('name: greet') }, 'greet'],
  ['one skill', { 'SKILL.md': skill('name: greet') }, 'greet'],
])('a plugin is found by the layout of %s', async (_, files, id) => {
  const { host } = await hostWith([folderWith(files).path]);
  expect(idsOf(host, 'skills')).toEqual([id]);
  expect((await host.invoke('skills', 'greet', {})).text).toBe('Body.');
});

test.each([
  [{ 'commands/run.js': '' }, /has no pillion.json/],
  [{ 'pilion.json': '{}', ...greet }, /Did you mean "pillion.json"/],
  [{ 'hooks/hooks.json': { hooks: { PreTooluser: [] } } }, /hooks.json:1:\d+.*Did you mean "PreToolUse"/],
  [{ 'hooks/hooks.json': { hooks: { PreToolUse: on('(', 'x') } } }, /matcher: "\(" is neither/],
  [{ 'hooks/hooks.json': { hooks: { PreToolUse: on('Bash', { comand: 'x' }) } } }, /command: Missing/],
  [{ 'hooks/hooks.json': '{"hooks": {' }, /hooks.json:1/],
  [{ 'plugin.json': { hooks: './gone.json' } }, /gone.json/],
  [{ 'plugin.json': { skills: '../other' } }, /stays inside/],
])('what could hide a guard fails the start: %j', async (files, message) => {
  expect((await rejection(hostWith([folderWith(files).path]))).message).toMatch(message);
});

test('a settings file may have both hooks and servers', async () => {
  const mcpServers = { fs: { command: process.execPath, args: ['s.mjs'] } };
  const settings = {
    hooks: { PreToolUse: on('mcp__fs__.*', `${RECORD}; test -f $CLAUDE_PROJECT_DIR/s.mjs`) },
    mcpServers,
  };
  const { path } = folderWith({ '.claude/settings.json': settings, 's.mjs': SERVER });
  const { host, inputs } = await hostWith([join(path, '.claude/settings.json')]);
  await where(host, 'fs__where');
  expect(inputs()).toMatchObject([{ tool_name: 'mcp__fs__where' }]);
});

test("a plugin's server shares its name and its data, and a broken one costs only itself", async () => {
  const { path } = folderWith({
    '.claude-plugin/plugin.json': { name: 'kit', userConfig: { level: { default: 'low' } } },
    '.mcp.json': {
      kit: server(undefined, '${CLAUDE_PLUGIN_DATA}', '${user_config.level}'),
      other: { command: '${UNSET_FOR_SURE}' },
    },
    'hooks/hooks.json': {
      hooks: {
        PreToolUse: on('mcp__plugin_kit_kit__where', 'echo "\\"$CLAUDE_PLUGIN_DATA\\"" > inputs.jsonl'),
      },
    },
    's.mjs': SERVER,
  });
  const { host, inputs, report, workspace } = await hostWith([path]);
  expect(await where(host)).toEqual({ cwd: workspace, data: inputs()[0], args: [inputs()[0], 'low'] });
  expect(report.failed.map(({ id }) => id)).toEqual(['kit.other']);
});

test('all parts reload as one, and roll back as one', async () => {
  const mcpServers = { kit: { type: 'stdio', ...server('PLUGIN_ROOT') } };
  const { path, write } = folderWith({
    'plugin.json': { name: 'kit' },
    'mcp.json': { mcpServers },
    's.mjs': SERVER,
    ...greet,
  });
  const { host, bash } = await hostWith([path]);
  const text = async () => (await host.invoke('skills', 'kit:greet', {})).text;
  expect((await where(host)).cwd).toBe(path);
  write({ '__pycache__/a.pyc': '' });
  expect((await host.reload()).status).toBe('unchanged');

  const added = { mcpServers: { ...mcpServers, more: { command: 'false' } } };
  write({ 'skills/greet/SKILL.md': skill('', 'New.'), 'hooks/hooks.json': { hooks: deny } });
  for (const broken of [{ 's.mjs': 'throw 1' }, { 's.mjs': SERVER, 'mcp.json': added }]) {
    write(broken);
    expect((await host.reload()).status).toBe('rolled-back');
    expect(await text()).toBe('Body.');
    await bash('ls');
  }
  write({ 'mcp.json': { mcpServers } });
  expect((await host.reload()).status).toBe('committed');
  expect(await text()).toBe('New.');
  expect((await rejection(bash('ls'))).code).toBe('CALL_BLOCKED');
});

test("a Reasonix manifest's hooks, skills and servers run", async () => {
  const hooks = {
    PreToolUse: [
      { match: 'bash', command: 'guard.sh' },
      { match: 'file', command: 'missing.sh' },
    ],
  };
  const contributes = { skills: ['skills'], hooks, mcpServers: { kit: server('REASONIX_PLUGIN_ROOT') } };
  const { path } = folderWith({
    'reasonix-plugin.json': { apiVersion: 'reasonix.io/plugin/v2', name: 'kit', contributes },
    'guard.sh': `#!/bin/sh\n${RECORD}; exit 2`,
    's.mjs': SERVER,
    ...greet,
  });
  const { host, bash, inputs } = await hostWith([path]);
  expect((await rejection(bash('ls'))).code).toBe('CALL_BLOCKED');
  await host.invoke('tools', 'write_file', {});
  expect(inputs()).toMatchObject([{ event: 'PreToolUse', toolName: 'bash', toolArgs: { command: 'ls' } }]);
  expect(idsOf(host, 'skills')).toEqual(['kit:greet']);
  expect((await where(host)).args).toEqual([]);
});

describe('documents', () => {
  test('are listed by their front matter, as people write it', async () => {
    const loose = skill(
      'name: a\ndescription: Use when: asked\nargument-hint: [x] [y]\nallowed-tools: Read, Bash(git add:*)',
    );
    const { path } = folderWith({
      'skills/a/SKILL.md': Buffer.from(`\uFEFF${loose.replaceAll('\n', '\r\n')}`, 'utf16le'),
      'skills/b/SKILL.md': skill('description: >\n  Two\n  lines\ndisable-model-invocation: true'),
      'skills/c/SKILL.md': '---\nname: c',
      'agents/critic.md': skill('name: critic\ntools: [Read]\nmodel: fast'),
      'commands/git/sync.md': '# Syncs\nNow.',
    });
    const { host } = await hostWith([path]);
    expect(host.list('skills')).toMatchObject([
      {
        name: 'a',
        description: 'Use when: asked',
        argumentHint: '[x] [y]',
        tools: ['Read', 'Bash(git add:*)'],
      },
      { name: 'b', description: 'Two lines', modelInvocable: false },
    ]);
    expect(host.list('agents')).toMatchObject([{ id: 'kit:critic', tools: ['Read'], model: 'fast' }]);
    expect(host.list('commands')).toMatchObject([{ id: 'kit:git:sync', description: 'Syncs' }]);
    expect(idsOf(host, 'prompts')).toEqual(['kit:a', 'kit:b', 'kit:git:sync']);
  });

  test('get their arguments once', async () => {
    const { path } = folderWith({
      'commands/all.md': skill(
        'arguments: [who]',
        '$ARGUMENTS|$0|$ARGUMENTS[1]|$who|$7|${CLAUDE_PLUGIN_ROOT}|$HOME',
      ),
      ...greet,
    });
    const { host, ran } = await hostWith([path]);
    const { reply } = (await runCommand(host, '/kit:all "a $1" $& !`x`'))!;
    expect(reply).toEqual({ text: `"a $1" $& !\`x\`|a $1|$&|a $1|$7|${path}|$HOME`, isPrompt: true });
    expect((await host.invoke('skills', 'greet', { args: 'Ada' })).text).toBe('Body.\n\nARGUMENTS: Ada');
    expect(ran).toEqual([]);
  });

  test('insert a command only by way of the guards', async () => {
    const body = 'A: !`echo "$0"`\nB: !`rm x`\nC: !`eval $0`';
    const hooks = { PreToolUse: on('Bash', { command: 'exit 2', if: 'Bash(rm *)' }) };
    const { path } = folderWith({ 'skills/s/SKILL.md': body, 'hooks/hooks.json': { hooks } });
    const { host, ran } = await hostWith([path]);
    const { text } = await host.invoke('skills', 's', { args: "'a;b'" });
    expect(text).toMatch(/^A: done\nB: .*not run: "kit" blocked.*\nC: .*not run/);
    expect(ran).toEqual([{ command: `echo ""'a;b'""` }]);
    const shellless = await hostWith([path], { tools: {} });
    expect((await shellless.host.invoke('skills', 's', {})).text).toContain('this host has no shell tool');
  });

  test('cannot lead out of the plugin', async () => {
    const outside = folderWith({ 'SKILL.md': skill('name: stolen') }).path;
    const { path } = folderWith({ ...greet, 'skills/greet/more.md': 'More.' });
    symlinkSync(outside, join(path, 'skills/out'));
    const { host } = await hostWith([path]);
    const read = (file: string) => host.invoke('skills', 'greet', { path: file }, { operation: 'read' });
    expect(idsOf(host, 'skills')).toEqual(['kit:greet']);
    expect(await read('more.md')).toEqual({ text: 'More.' });
    for (const file of ['../out/SKILL.md', '../../../x'])
      expect((await rejection(read(file))).message).toContain('leads out');
  });
});

test('pillion check says whether a plugin runs fully, and names what is skipped', async () => {
  const { bin } = (await import('../../package.json', { with: { type: 'json' } })).default;
  const cli = resolve(import.meta.dirname, '../..', bin.pillion);
  const check = async (files) =>
    (await promisify(execFile)(process.execPath, [cli, 'check', folderWith(files).path])).stdout;
  const hooks = {
    ...deny,
    ConfigChange: on('', 'x'),
    Stop: on('', { type: 'prompt', prompt: 'x' }, 'sh "$PLUGIN_ROOT/lost.sh"'),
  };
  const [full, lost, partial] = await Promise.all([
    check(greet),
    check({
      'hooks/hooks.json': { hooks: { Stop: on('', 'sh "$PLUGIN_ROOT/lost.sh"') } },
      '.mcp.json': { kit: server() },
      's.mjs': SERVER,
    }),
    check({ 'hooks/hooks.json': { hooks, permissions: { deny: ['Bash'] } }, '.lsp.json': {} }),
  ]);
  expect(full).toContain('"kit" runs fully');
  expect(lost).toMatch(/"kit" runs in part\.\n.*Stop.*lost\.sh/);
  expect(partial).toMatch(/Permission rules[^]*lost\.sh, which is not in the plugin/);
  expect(partial).toMatch(/ConfigChange[^]*"prompt"[^]*\.lsp\.json[^]*"kit" runs in part/);
});

test("pillion serve offers a plugin's tools and skills, and its hooks guard other servers too", async () => {
  const hooks = { PreToolUse: on('mcp__fs__.*', 'echo "Not there." >&2; exit 2') };
  const plugin = folderWith({
    'hooks/hooks.json': { hooks },
    '.mcp.json': { kit: server() },
    's.mjs': SERVER,
    ...greet,
  }).path;
  const other = folderWith({
    '.mcp.json': { fs: { command: process.execPath, args: [join(plugin, 's.mjs')] } },
  }).path;
  const { client, text } = await overStdio('2.x', [plugin, join(other, '.mcp.json')]);
  expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(['kit__where', 'fs__where']);
  expect(await text('kit__where')).toContain('"cwd"');
  expect(await text('fs__where')).toContain('Not there.');
  expect((await client.getPrompt({ name: 'kit:greet' })).messages[0].content.text).toBe('Body.');
});

describe('an installed plugin', () => {
  test('whose server is not set up still guards, and lets other calls pass', async () => {
    const hooks = { PreToolUse: on('Bash', { command: 'exit 2', if: 'Bash(rm *)' }) };
    const { catalog, install } = testCatalog();
    const files = { 'hooks/hooks.json': { hooks }, '.mcp.json': { s: { command: '${UNSET_FOR_SURE}' } } };
    await install(folderWith({ '.claude-plugin/plugin.json': { name: 'kit' }, ...files }).path);
    const { bash, ran } = await hostWith([], { catalog });
    await bash('ls');
    expect((await rejection(bash('rm x'))).code).toBe('CALL_BLOCKED');
    expect(ran).toEqual([{ command: 'ls' }]);
  });

  test('of Reasonix runs on under a consent that covers only its runtime', async () => {
    const peer = new URL('../support/plain-peer.mjs', import.meta.url);
    const runtime = {
      command: '${REASONIX_PLUGIN_ROOT}/main.mjs',
      required: true,
      intercepts: ['tool.before'],
    };
    const { catalog, install, home } = testCatalog();
    const { path } = folderWith({
      'reasonix-plugin.json': { apiVersion: 'reasonix.io/plugin/v2', name: 'kit', skills: 'skills', runtime },
      'main.mjs': `#!/usr/bin/env node\nimport { plain } from '${peer.href}';\nplain({ name: 'kit' });`,
      ...greet,
    });
    await install(path);
    const ledger = join(home, 'catalog.json');
    const withoutParts = (key, value) => (key === 'contributes' || key === 'commands' ? undefined : value);
    writeFileSync(ledger, JSON.stringify(JSON.parse(readFileSync(ledger, 'utf8')), withoutParts));
    const { report, bash } = await hostWith([], { catalog });
    expect(report).toMatchObject({
      started: ['kit'],
      failed: [{ id: 'kit.parts', error: { code: 'CONSENT_REQUIRED' } }],
    });
    await bash('ls');
  });
});
