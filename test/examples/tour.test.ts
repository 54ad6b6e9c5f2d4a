import { cpSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { standardHooks } from '../../src/entries/index.js';
import { scratch } from '../support/extensions.js';
import { needs } from '../support/programs.js';
import { examples, runExample } from './run.js';

const checkout = () =>
  readdirSync(examples, { recursive: true, encoding: 'utf8' }).map((file) => [
    file,
    statSync(join(examples, file)).mtimeMs,
  ]);

const story = [
  'input.receive now "please write buy milk tomorrow to todo.txt"',
  'question Allow write_file on todo.txt\\? Yes',
  'permission.decision allow by guard',
  'model Let me edit model/index.mjs',
  'generation 2 active',
  'model look\\.',
  'Cheers!',
  'Ahoy!',
  'rolled back: generation 2 serves on',
  'hint .*',
  'degraded \\(restarting\\)',
  'guard@\\d+ ready',
  'tool.before block by guard',
  'every process has stopped',
];

test('the tour tells its story, and leaves nothing behind', async () => {
  needs('python3');
  const before = checkout();
  const run = runExample('agent/main.mjs');
  expect(await run.closed).toBe(0);
  expect(run.words()).toMatch(new RegExp(story.join('.*')));
  for (const point of Object.keys(standardHooks)) expect(run.output.stdout).toContain(`\n  ${point} `);
  // Counted in another process, from what came over the wire.
  expect(run.words()).toContain('Python has seen 18 hook points.');
  expect(run.output.stdout).not.toContain('\x1b');
  expect(run.output.stderr).toBe('');
  // Four at the start, the model's successor and the guard's.
  expect(new Set(run.pids()).size).toBe(6);
  expect(run.leftovers()).toEqual([]);
  expect(checkout()).toEqual(before);
});

test('with no python3 on PATH, the tour says so and goes on', async () => {
  const run = runExample('agent/main.mjs', [], { PATH: scratch() });
  expect(await run.closed).toBe(0);
  expect(run.words()).toMatch(new RegExp(['no working python3', ...story].join('.*')));
  expect(run.words()).toContain('All 18 hook points were reached');
});

test('a broken shim counts as no python3, and Ctrl-C cleans up', async () => {
  const PATH = scratch();
  writeFileSync(join(PATH, 'python3'), '#!/bin/sh\necho "no such version" >&2\nexit 127\n', { mode: 0o755 });
  const run = runExample('agent/main.mjs', [], { PATH });
  await run.printed(/no working python3.*generation 1 active/);
  run.child.kill('SIGINT');
  expect(await run.closed).toBe(130);
  expect(run.pids().length).toBeGreaterThanOrEqual(3);
  expect(run.leftovers()).toEqual([]);
  expect(run.output.stderr).toBe('');
});

test('it cleans up when its reader has gone', async () => {
  const run = runExample('agent/main.mjs', [], { PATH: scratch() });
  await run.printed(/generation 1 active/);
  run.child.stdout.destroy();
  expect(await run.closed).toBe(1);
  expect(run.leftovers()).toEqual([]);
  expect(run.output.stderr).toBe('');
});

test('the tour fails when a step comes out otherwise', async () => {
  const copy = scratch();
  cpSync(examples, copy, { recursive: true });
  const rewriter = join(copy, 'extensions/rewriter/index.mjs');
  writeFileSync(rewriter, readFileSync(rewriter, 'utf8').replace('tomorrow', 'never'));
  const run = runExample(relative(examples, join(copy, 'agent/main.mjs')), [], { PATH: scratch() });
  expect(await run.closed).toBe(1);
  expect(run.words()).toMatch(/The example failed\..*did not write the rewritten text/);
  expect(run.leftovers()).toEqual([]);
});

test.each([
  [['--help'], 0, 'stdout'],
  [['--caht'], 2, 'stderr'],
  [['chat'], 2, 'stderr'],
  [['--chat', '--model', 'small'], 2, 'stderr'],
] as const)('%j prints the usage and exits %i', async (args, code, stream) => {
  const run = runExample('agent/main.mjs', [...args]);
  expect(await run.closed).toBe(code);
  expect(run.output[stream]).toContain('Usage: npm start');
});
