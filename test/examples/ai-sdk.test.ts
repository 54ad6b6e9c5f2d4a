import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../support/extensions.js';
import { examples, runExample } from './run.js';

test('the AI SDK agent runs its own tool and an MCP server behind a guard, with reloads and traces', async () => {
  const root = scratch();
  const copy = join(root, 'agent');
  cpSync(join(examples, 'ai-sdk'), copy, { recursive: true });
  for (const name of ['ai', 'zod', '@opentelemetry', '@modelcontextprotocol'])
    symlinkSync(join(examples, '../node_modules', name), join(root, 'node_modules', name), 'junction');
  expect(readFileSync(join(copy, 'main.mjs'), 'utf8').split('\n').length).toBeLessThan(80);

  const run = runExample(relative(examples, join(copy, 'main.mjs')));
  await run.printed(/Ctrl-D ends/);
  expect(run.words()).toMatch(
    /says: hello .*That failed: "guard" blocked .*holds secrets.*says: The sum is 5/,
  );
  expect(run.output.stdout).toMatch(
    /^ {2}turn .*\n {4}chat .*\n {4}execute_tool bash .*\n {6}hook tool.before guard /m,
  );

  const server = join(copy, 'math.mjs');
  writeFileSync(server, readFileSync(server, 'utf8').replace('The sum is', 'That makes'));
  await run.printed(/generation 2: committed/);
  run.type('add 4 5');
  run.child.stdin.end();
  expect(await run.closed).toBe(0);
  expect(run.words()).toContain('That makes 9');
  expect(run.output.stderr).toBe('');
});
