import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../support/extensions.js';
import { delta, finish, startEndpoint, streams } from './endpoint.js';
import { runExample } from './run.js';

const chat = (...args: string[]) =>
  runExample('agent/main.mjs', ['--chat', ...args], { PATH: scratch(), OPENAI_API_KEY: undefined });

test('a piped chat answers each kind of question, shows each kind of surface, and ends with its input', async () => {
  const script: [typed: string[], printed: string][] = [
    [['/model:pace', '9', 'instant'], 'Please answer with a number.*model status Pace: instant'],
    [['write hi to a.txt', 'n'], 'Allow write_file on a.txt.*"guard" denied the call'],
    [['read a.txt'], 'The workspace has no "a.txt"'],
    [['write hi to a.txt', 'y', 'read a.txt'], 'Wrote 2 characters.*read_file hi'],
    [['read ../home/chat.json'], 'leads out of the workspace'],
    [['read .env'], 'guard notification Stopped read_file on .env'],
    [['/rewriter:add', 'brb', 'back soon', 'brb'], 'You said "back soon"'],
    [['/rewriter:drop', '1, 3', '/rewriter:list'], 'rewriter card Shorthand tmrw: tomorrow brb: back soon'],
    [['/guard:settings', '3', '', 'write x to b.txt'], 'Writes: deny, blocking .env.*set to "deny"'],
    [['/guard:setings'], 'Did you mean "/guard:settings"'],
    [['/nope'], 'There is no command /nope'],
    [['/reload'], 'unchanged: generation 1'],
    [['/rewriter:add'], 'Which word.*Nothing was added'],
  ];
  const run = chat();
  run.type(...script.flatMap(([typed]) => typed));
  run.child.stdin.end();
  expect(await run.closed).toBe(0);
  expect(run.words()).toMatch(new RegExp(script.map(([, printed]) => printed).join('.*?')));
  expect(run.output.stderr).toBe('');
  expect(run.leftovers()).toEqual([]);
});

test("a plugin's command, guard and Stop hook take part in the chat", async () => {
  const plugin = join(import.meta.dirname, '../../examples/plugin');
  const run = runExample('agent/main.mjs', ['--chat', '--plugin', plugin], { OPENAI_API_KEY: undefined });
  run.type('/greet Ada', 'write x to a.lock', 'TODO');
  run.child.stdin.end();
  expect(await run.closed).toBe(0);
  expect(run.words()).toMatch(
    /You said "Say hello to Ada.".*Lockfiles are generated.*You said "Finish what is left."/,
  );
});

test('edits in the copy go live or roll back; Ctrl-C cancels a turn, and then quits', async () => {
  const run = chat();
  const [, folder] = await run.printed(/Apply your edits in (\S+)\. That/);
  const model = join(folder!, 'model/index.mjs');
  writeFileSync(model, readFileSync(model, 'utf8').replace('Cheers!', 'Edited!'));
  run.type('/reload', 'one');
  await run.printed(/committed: generation 2.*Edited!/);

  writeFileSync(model, 'serve({');
  run.type('/reload', 'two');
  await run.printed(/rolled back.*SyntaxError.*hint.*"two".*Edited!/);

  run.type('write hi to a.txt');
  await run.printed(/Allow write_file/);
  run.child.kill('SIGINT');
  await run.printed(/cancelled Ctrl-C again quits/);
  run.child.kill('SIGINT');
  expect(await run.closed).toBe(0);
  expect(run.leftovers()).toEqual([]);
});

test("a real endpoint's tool calls run, and its text cannot reach the terminal as escapes", async () => {
  const hostile = ['red\x1b[31m', '\x1b', ']0;title\x07', '\x9b2J\rover\u202e\nyou'];
  const read = { name: 'read_file', arguments: '{"path":"a.txt"}' };
  const { baseUrl, requests } = await startEndpoint(
    streams(delta({ tool_calls: [{ index: 0, id: 'one', function: read }] }), finish('tool_calls'), '[DONE]'),
    streams(...hostile.map((content) => delta({ content })), finish('stop'), '[DONE]'),
  );
  const run = chat('--base-url', baseUrl, '--model', 'small');
  run.type('hello', '/quit');
  expect(await run.closed).toBe(0);
  expect(JSON.stringify(requests[1]!.body)).toMatch(
    /"tool_call_id":"one","content":"[^}]*The workspace has no/,
  );
  expect(run.output.stdout).toMatch(/model +red.*\n {20,}over\n {20,}you\n/);
  expect(run.output.stdout.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\p{Cf}]/u);
});
