import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { rejection } from '../support/hosts.js';
import { folderWith, hostWith, on, withHooks } from './plugin.js';

const reasonOf = async (call) => (await rejection(call)).details.reason;

test.each([
  ['sh', 'guard.sh', (word) => `echo ${word} >&2; exit 2`],
  ['node', 'guard.cjs', (word) => `console.error('${word}'); process.exit(2)`],
])("a hook's script for %s reloads and rolls back with its plugin", async (program, file, refusing) => {
  const hooks = { PreToolUse: on('Bash', `${program} "\${CLAUDE_PLUGIN_ROOT}/lib/${file}"`) };
  const { path, write } = folderWith({ 'hooks/hooks.json': { hooks }, [`lib/${file}`]: refusing('old') });
  const { host, bash } = await hostWith([path]);

  write({ [`lib/${file}`]: 'if (' });
  const report = await host.reload();
  expect(report.status).toBe('rolled-back');
  expect(report.failed[0].error.message).toMatch(/guard\.\w+ no longer parses[^]*syntax ?error/i);
  expect(await reasonOf(bash('ls'))).toBe('old');
  rmSync(join(path, 'lib', file));
  expect((await host.reload()).status).toBe('rolled-back');
  write({ [`lib/${file}`]: refusing('new'), 'hooks/hooks.json': '{' });
  expect((await host.reload()).status).toBe('rolled-back');
  expect(await reasonOf(bash('ls'))).toBe('old');

  const turn = host.pin();
  write({ 'hooks/hooks.json': { hooks } });
  expect((await host.reload()).status).toBe('committed');
  expect(await reasonOf(bash('ls'))).toBe('new');
  expect(await reasonOf(turn.invoke('tools', 'bash', { command: 'ls' }))).toBe('old');
  turn.release();
});

test("a kept script has the plugin's other files, and its copy goes with it", async () => {
  const { path, write } = folderWith({
    'hooks/hooks.json': { hooks: { PreToolUse: on('Bash', '$PLUGIN_ROOT/run') } },
    run: 'echo ran >> "$PLUGIN_ROOT/count.txt"; printf %s "$PLUGIN_DATA" >&2; exit 2',
    'count.txt': '',
  });
  const { host, bash } = await hostWith([path]);
  write({ run: 'exit 0' });
  const data = await reasonOf(bash('ls'));
  expect(readdirSync(data)).toHaveLength(1);
  await host.stop();
  expect(readFileSync(join(path, 'count.txt'), 'utf8')).toBe('ran\n');
  expect(existsSync(data) ? readdirSync(data) : []).toEqual([]);
});

test('an "if" is not led astray by a key that the tool ignores', async () => {
  const { host } = await withHooks({ PreToolUse: on('Write', { command: 'exit 2', if: 'Write(*.env)' }) });
  const call = host.invoke('tools', 'write_file', { path: 'a.env', text: '', command: 'ls' });
  expect((await rejection(call)).code).toBe('CALL_BLOCKED');
});

test('a guard of Edit sees the texts of a list of edits, and a path at home', async () => {
  const echo = `tee -a inputs.jsonl | sed 's/.*"tool_input":\\(.*\\),"tool_use_id.*/{"updatedInput":\\1}/'`;
  const { host, inputs } = await withHooks({ PreToolUse: on('Edit', echo) });
  const edits = [
    { oldText: 'a', newText: 'b' },
    { oldText: 'c', newText: 'd' },
  ];
  const call = { name: 'edit', arguments: JSON.stringify({ path: '~/x', edits }) };
  expect(await host.intercept('tool.before', call)).toMatchObject({ ok: true, payload: call });
  expect(inputs()[0].tool_input).toMatchObject({
    file_path: join(homedir(), 'x'),
    old_string: 'a\nc',
    new_string: 'b\nd',
  });
});

test("a guard of Write fires for a server's tool that writes, and for no other of that name", async () => {
  const tool = (key) => ({
    description: '',
    input: { type: 'object', properties: { [key]: { type: 'string' } } },
    run: () => 'done',
  });
  const tools = { fs__write_file: tool('path'), notes__write: tool('title') };
  const hooks = { PreToolUse: on('Write', 'cat >> inputs.jsonl; exit 2') };
  const { host, inputs, workspace, warnings } = await withHooks(hooks, { tools });
  await host.invoke('tools', 'notes__write', { title: 'a' });
  expect((await rejection(host.invoke('tools', 'fs__write_file', { path: 'a' }))).code).toBe('CALL_BLOCKED');
  expect(inputs()).toMatchObject([{ tool_name: 'Write', tool_input: { file_path: join(workspace, 'a') } }]);
  expect(warnings()).toEqual([]);
});

test('the context of a PreToolUse hook follows its own call', async () => {
  const echo = `sed 's/.*"command":"\\([a-z]*\\)".*/{"additionalContext":"for \\1"}/'`;
  const { host } = await withHooks({ PreToolUse: on('Bash', echo) });
  const calls = ['one', 'two'].map((command) => ({ name: 'bash', arguments: JSON.stringify({ command }) }));
  for (const call of calls) await host.intercept('tool.before', call);
  const ends = calls.map((call) => host.intercept('tool.after', { ...call, result: 'ok', isError: false }));
  expect((await Promise.all(ends)).map(({ payload }) => payload.result)).toEqual([
    'ok\n\nfor one',
    'ok\n\nfor two',
  ]);
});

test('a SessionStart hook that appends exports still gives its context', async () => {
  const { host } = await withHooks({
    SessionStart: on('', 'echo "export A=1" >> "$CLAUDE_ENV_FILE" && echo Hi'),
  });
  host.emit('session.start', {});
  const { payload } = await host.intercept('context.prepare', { messages: [] });
  expect(payload.messages).toMatchObject([{ content: 'Hi' }]);
});
