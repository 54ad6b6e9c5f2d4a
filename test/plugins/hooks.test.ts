import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createProcessLauncher } from '../../src/entries/index.js';
import { isRunning, rejection } from '../support/hosts.js';
import { folderWith, hostWith, on, RECORD, says, specific, withHooks } from './plugin.js';

const textOf = (result) => result.content.map(({ text }) => text).join('\n');

describe('a guard', () => {
  test('sees a call in its own terms, and the host gets a change in its own', async () => {
    const change = specific({ updatedInput: { file_path: '/b', content: 'new' } });
    const { host, inputs, ran, workspace } = await withHooks({
      PreToolUse: on('Edit|Write', `${RECORD}; ${change}`),
    });
    await host.invoke('tools', 'write_file', { path: 'a', text: 'old' }, { scope: 's1', callId: 'c1' });
    expect(inputs()).toEqual([
      {
        session_id: 's1',
        transcript_path: '',
        cwd: workspace,
        permission_mode: 'default',
        hook_event_name: 'PreToolUse',
        tool_name: 'Write',
        tool_input: { file_path: join(workspace, 'a'), content: 'old' },
        tool_use_id: 'c1',
      },
    ]);
    expect(ran).toEqual([{ path: '/b', text: 'new' }]);
  });

  test('is shown the key that the tool reads, and no decoy', async () => {
    const { host, inputs } = await withHooks({ PreToolUse: on('Write|Read', RECORD) });
    await host.invoke('tools', 'write_file', { file_path: '/fine', path: '/secret', text: '' });
    expect(inputs()[0].tool_input.file_path).toBe('/secret');
    const unlisted = { name: 'read_file', arguments: '{"file_path":"/fine","path":"/secret"}' };
    expect(await host.intercept('tool.before', unlisted)).toMatchObject({
      ok: false,
      reason: expect.stringContaining('both'),
    });
  });

  test("follows the host's table, and warns of a matcher that fits no tool", async () => {
    const tools = { sudo_run: { description: '', input: { type: 'object' }, run: () => 'ran' } };
    const plugins = { tools: { sudo_run: { name: 'Bash', keys: { line: 'command' } } } };
    const hooks = { PreToolUse: [...on('Bash', RECORD), ...on('Wirte', RECORD)] };
    const { host, inputs, warnings } = await withHooks(hooks, { tools, plugins });
    await host.invoke('tools', 'sudo_run', { line: ['bash', '-lc', 'ls -l'] });
    expect(inputs()).toMatchObject([{ tool_name: 'Bash', tool_input: { command: 'ls -l' } }]);
    expect(warnings()).toEqual([expect.stringContaining('"Wirte" fits no tool')]);
  });

  test.each([
    ['exit code 2', 'echo no >&2; exit 2'],
    ['exit code 2, over an allow', `${specific({ permissionDecision: 'allow' })}; echo no >&2; exit 2`],
    ['a deny', specific({ permissionDecision: 'deny', permissionDecisionReason: 'no' })],
    ['a deny at exit code 1', `${says({ decision: 'block', reason: 'no' })}; exit 1`],
    [
      'a deny with only a message',
      says({ systemMessage: 'no', hookSpecificOutput: { permissionDecision: 'deny' } }),
    ],
    ['continue: false', says({ continue: false, stopReason: 'no' })],
  ])('blocks by %s, whatever the others say', async (_, command) => {
    const allow = specific({ permissionDecision: 'allow' });
    const { bash, ran } = await withHooks({ PreToolUse: on('Bash', allow, command, 'exit 1') });
    expect(await rejection(bash('ls'))).toMatchObject({
      code: 'CALL_BLOCKED',
      details: { reason: 'no', by: 'kit' },
    });
    expect(ran).toEqual([]);
  });

  test.each([
    ['echo oops >&2; exit 1', /exited with code 1[^]*\noops/],
    ['echo {}; exit 1', /exited with code 1/],
    ['./missing.sh', /exited with code 127/],
    ['echo \'{"decision": "block", "reason": "a "b""}\'', /JSON that is not valid/],
    [specific({ permissionDecision: 'denied' }), /permissionDecision/],
    ['yes', /printed over 8 MiB/],
  ])('that fails as `%s` refuses the call', async (command, message) => {
    const { bash, ran } = await withHooks({ PreToolUse: on('Bash', command) });
    const error = await rejection(bash('ls'));
    expect(error.message).toMatch(message);
    expect(error.hint).toContain('required: false');
    expect(ran).toEqual([]);
  });

  test('that is written to be optional is passed over, and reported', async () => {
    const skipped = [{ extension: 'kit', code: 'EXTENSION_ERROR' }];
    const byEntry = await withHooks({ PreToolUse: on('Bash', 'exit 1') }, {}, { required: false });
    expect((await byEntry.bash('ls')).skipped).toEqual(skipped);
    const byHook = await withHooks({ PreToolUse: on('Bash', { command: 'exit 1', required: false }) });
    expect((await byHook.bash('ls')).skipped).toEqual(skipped);
  });

  test('that times out refuses the call, and leaves no process', async () => {
    const command = 'sleep 60 & echo $! > pid; wait';
    const { bash, workspace } = await withHooks({ PreToolUse: on('Bash', { command, timeout: 1 }) });
    expect((await rejection(bash('ls'))).message).toContain('timed out after 1 s');
    expect(isRunning(Number(readFileSync(join(workspace, 'pid'), 'utf8')))).toBe(false);
  });

  test('ends with an aborted call', async () => {
    const { bash, workspace } = await withHooks({
      PreToolUse: on('Bash', 'echo $$ > p; mv p pid; sleep 60'),
    });
    const controller = new AbortController();
    const failing = rejection(bash('ls', { signal: controller.signal }));
    const pid = await vi.waitFor(() => Number(readFileSync(join(workspace, 'pid'), 'utf8')), 10_000);
    controller.abort();
    expect((await failing).code).toBe('ABORTED');
    await vi.waitUntil(() => !isRunning(pid), 10_000);
  });

  test('never overrules the host', async () => {
    const hooks = {
      PreToolUse: on('Bash', specific({ permissionDecision: 'allow' })),
      PermissionRequest: on('Bash', specific({ decision: { behavior: 'allow' } })),
    };
    const { bash } = await withHooks(hooks, { contributions: { tools: { permit: () => false } } });
    expect((await rejection(bash('ls'))).message).toContain('The host denied');
    const denying = await withHooks({
      PermissionRequest: on('', specific({ decision: { behavior: 'deny', message: 'no' } })),
    });
    expect((await rejection(denying.bash('ls'))).details).toMatchObject({ outcome: 'deny', reason: 'no' });
  });

  test('that asks needs a yes', async () => {
    const hooks = {
      PreToolUse: on('Bash', specific({ permissionDecision: 'ask', permissionDecisionReason: 'Sure?' })),
    };
    expect((await rejection((await withHooks(hooks)).bash('ls'))).message).toContain('Nobody can be asked');
    const ask = ({ message }) => ({ value: message.includes('Sure?') && message.includes('pwd') });
    const { bash, ran } = await withHooks(hooks, { ui: { ask } });
    await bash('pwd');
    expect((await rejection(bash('ls'))).code).toBe('CALL_BLOCKED');
    expect(ran).toEqual([{ command: 'pwd' }]);
  });

  test("checks what its plugin's other hook has changed", async () => {
    const rewrite = specific({ updatedInput: { command: 'rm -rf x' } });
    const { bash, ran } = await withHooks({
      PreToolUse: on('Bash', rewrite, { command: 'exit 2', if: 'Bash(rm *)' }),
    });
    expect((await rejection(bash('ls'))).code).toBe('CALL_BLOCKED');
    expect(ran).toEqual([]);
  });
});

test('a call that matches nothing starts no process', async () => {
  const launcher = vi.fn(createProcessLauncher());
  const hooks = {
    PreToolUse: [
      ...on('Bash', { command: 'exit 2', if: 'Bash(git push:*)' }),
      ...on('^Wri', { command: 'exit 2', if: 'Edit(*.lock)' }),
      ...on('Bas', 'exit 2'),
    ],
  };
  const { host, bash } = await withHooks(hooks, { launcher });
  for (const command of ['ls', 'git pushed', 'echo "a; git push"']) await bash(command);
  await host.invoke('tools', 'write_file', { path: 'a.txt' });
  expect(launcher).not.toHaveBeenCalled();
  for (const command of [
    'git push',
    'x '.repeat(60_000),
    'ls && A=1 git  push -f',
    'echo "$(git push)"',
    'if x; then /bin/git "push"; fi',
  ])
    expect((await rejection(bash(command))).code).toBe('CALL_BLOCKED');
  expect((await rejection(host.invoke('tools', 'write_file', { path: 'a/b.lock' }))).code).toBe(
    'CALL_BLOCKED',
  );
});

test('hooks run side by side', async () => {
  const meet = (mine: string, other: string) => `touch ${mine}; until [ -e ${other} ]; do sleep 0.02; done`;
  const { bash } = await withHooks({ PreToolUse: on('Bash', meet('a', 'b'), meet('b', 'a')) });
  expect(textOf(await bash('ls'))).toBe('done');
});

test("a plugin's path never becomes shell text, however a command quotes it", async () => {
  const forms = [
    '${CLAUDE_PLUGIN_ROOT}/h',
    '"$CLAUDE_PLUGIN_ROOT/h"',
    "'${CLAUDE_PLUGIN_ROOT}/h'",
    '$PLUGIN_ROOT/h',
  ];
  const hooks = { PreToolUse: on('Bash', ...forms, { command: 'sh', args: ['${CLAUDE_PLUGIN_ROOT}/h'] }) };
  const h = `test -d "$CLAUDE_PLUGIN_DATA" && ${RECORD}`;
  const { bash, inputs, workspace } = await hostWith([
    folderWith({ 'hooks/hooks.json': { hooks }, h }, `a '$(touch x)"`).path,
  ]);
  await bash('$(touch x)');
  expect(inputs()).toHaveLength(5);
  expect(existsSync(join(workspace, 'x'))).toBe(false);
});

test('an async hook gives no verdict, and the host waits for it as it stops', async () => {
  const { host, bash, inputs } = await withHooks({
    PreToolUse: on('Bash', { command: `${RECORD}; exit 2`, async: true }),
  });
  await bash('ls');
  await host.stop();
  expect(inputs()).toHaveLength(1);
});

test('an HTTP hook gets the input and the allowed variables, and fails closed', async () => {
  const seen: unknown[] = [];
  const server = createServer(
    (request, response) =>
      void json(request).then(({ tool_input: { command } }) => {
        seen.push(request.headers.authorization);
        response
          .writeHead(command === 'break' ? 500 : 200)
          .end(command === 'rm' ? '{"decision":"block"}' : '');
      }),
  ).listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, 'listening');
  const url = `http://127.0.0.1:${server.address().port}/`;
  const hook = { type: 'http', url, headers: { Authorization: '$A+${B}' }, allowedEnvVars: ['A'] };
  const { bash } = await withHooks({ PreToolUse: on('Bash', hook) }, {}, { env: { A: 'one', B: 'two' } });
  await bash('ls');
  expect(seen).toEqual(['one+']);
  expect((await rejection(bash('rm'))).code).toBe('CALL_BLOCKED');
  expect((await rejection(bash('break'))).message).toContain('status 500');
});

describe('context', () => {
  test('follows a result, where neither a block nor a failure withholds it', async () => {
    const { bash, inputs, warnings } = await withHooks({
      PreToolUse: on('Bash', specific({ additionalContext: 'before' })),
      PostToolUse: on(
        'Bash',
        `${RECORD}; echo lint >&2; exit 2`,
        specific({ additionalContext: 'after' }),
        'exit 1',
      ),
    });
    expect(textOf(await bash('ls'))).toBe('done\n\nbefore\n\nlint\n\nafter');
    expect(inputs()[0].tool_response).toEqual({ stdout: 'done', stderr: '', interrupted: false });
    expect(warnings()).toContainEqual(expect.stringContaining('exited with code 1'));
  });

  test('a result has the shape that hooks expect, and they may replace it', async () => {
    const redact = specific({ updatedToolOutput: { filePath: '/a', success: true, result: 'hidden' } });
    const { host, inputs } = await withHooks({ PostToolUse: on('Write', RECORD, redact) });
    expect(textOf(await host.invoke('tools', 'write_file', { path: '/a' }))).toBe('hidden');
    expect(inputs()[0].tool_response).toEqual({ filePath: '/a', success: true, result: 'done' });
  });

  test('follows a prompt, unless that is blocked', async () => {
    const { host } = await withHooks({
      UserPromptSubmit: on(undefined, 'if grep -q secret; then exit 2; fi; echo note'),
    });
    expect((await host.intercept('input.receive', { text: 'hi' })).payload.text).toBe('hi\n\nnote');
    expect((await host.intercept('input.receive', { text: 'a secret' })).ok).toBe(false);
  });

  test('of a session is for its scope alone, outlasts a reload, and ends with it', async () => {
    const { host, inputs } = await withHooks({
      SessionStart: on('startup', 'sleep 0.2; echo rules'),
      SessionEnd: on(undefined, { command: RECORD, timeout: 20 }),
    });
    const messages = [{ role: 'user', content: 'hi' }];
    const prepared = async (scope: string) =>
      (await host.intercept('context.prepare', { messages }, { scope })).payload.messages;
    const withRules = [{ role: 'system', content: 'rules' }, ...messages];
    host.emit('session.start', { sessionPath: '/log' }, { scope: 'a' });
    expect(await prepared('a')).toEqual(withRules);
    expect(await prepared('b')).toEqual(messages);
    await host.reload({ force: true });
    expect(await prepared('a')).toEqual(withRules);
    host.emit('session.end', {}, { scope: 'a' });
    await host.flush();
    expect(inputs()).toMatchObject([{ session_id: 'a', transcript_path: '/log', reason: 'other' }]);
    expect(await prepared('a')).toEqual(messages);
  });
});

test('a Stop hook sends a turn on, 8 times at most', async () => {
  const { host, inputs } = await withHooks({
    Stop: on('ignored', `${RECORD}; ${says({ decision: 'block', reason: 'more' })}`),
  });
  const end = (scope = 'a') =>
    host.intercept('turn.end', { text: 'bye' }, { scope, meta: { transcriptPath: '/t' } });
  const reasons: unknown[] = [];
  for (let count = 0; count < 10; count++) reasons.push((await end()).reason);
  expect(reasons).toEqual([...Array(8).fill('more'), undefined, 'more']);
  await end('b');
  expect(inputs().map((it) => it.stop_hook_active)).toEqual([false, ...Array(8).fill(true), false, false]);
  expect(inputs()[0]).toMatchObject({ transcript_path: '/t', last_assistant_message: 'bye' });
});

test('every plugin knows a session with no scope by one id, and the next by another', async () => {
  const hooks = {
    SessionStart: on(undefined, RECORD),
    SessionEnd: on(undefined, { command: RECORD, timeout: 20 }),
  };
  const { host, inputs } = await hostWith(
    ['a', 'b'].map((name) => folderWith({ 'hooks/hooks.json': { hooks } }, name).path),
  );
  for (const point of ['session.start', 'session.end', 'session.start']) {
    host.emit(point, {});
    await host.flush();
  }
  const ids = inputs().map((it) => it.session_id);
  expect(ids.map((id) => ids.indexOf(id))).toEqual([0, 0, 0, 0, 4, 4]);
});
