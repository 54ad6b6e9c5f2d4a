import { join } from 'node:path';
import { expect, test } from 'vitest';
import { rejection } from '../support/hosts.js';
import { on, RECORD, specific, withHooks } from './plugin.js';

const tools = { apply_patch: { description: '', input: { type: 'object' }, run: () => 'done' } };
const patch = (...lines: string[]) => ['*** Begin Patch', ...lines, '*** End Patch', ''].join('\n');
const ADD = ['*** Add File: a', '+one'];
const MOVE = ['*** Update File: c', '*** Move to: d'];

async function patching(hooks: object) {
  const made = await withHooks(hooks, { tools });
  const apply = (input: string, more = {}) => made.host.invoke('tools', 'apply_patch', { input, ...more });
  return { ...made, apply };
}

test('a guard of Edit and Write is asked about each file of a patch', async () => {
  const { apply, inputs, workspace, warnings } = await patching({ PreToolUse: on('Edit|Write', RECORD) });
  await apply(patch(...ADD, '*** Update File: b', '@@', '-x', '+y', ...MOVE, '*** Delete File: e'));
  const seen = inputs().map(({ tool_name: name, tool_input: input }) => ({ name, ...input }));
  const at = (name: string) => ({ file_path: join(workspace, name) });
  expect(seen.sort((a, b) => a.file_path.localeCompare(b.file_path))).toEqual([
    { name: 'Write', ...at('a'), content: 'one' },
    { name: 'Edit', ...at('b'), old_string: 'x', new_string: 'y' },
    { name: 'Edit', ...at('c'), old_string: '', new_string: '' },
    { name: 'Write', ...at('d'), content: '' },
    { name: 'Edit', ...at('e'), old_string: '', new_string: '' },
  ]);
  expect(warnings()).toEqual([]);
});

test('one refusal stands, and a patch that cannot be read is refused', async () => {
  const guard = `grep -q '"file_path":"[^"]*/.env"' && { echo Secret. >&2; exit 2; }; exit 0`;
  const { apply } = await patching({ PreToolUse: on('Write', guard) });
  await apply(patch(...ADD));
  for (const input of [
    patch(...ADD, '*** Delete File: .env'),
    patch(...ADD, '  *** Delete File: .env '),
    patch('*** Update File: a', '*** Move to: .env').replaceAll('\n', '\r\n'),
    `<<'EOF'\n${patch('*** Update File: .env', '@@', '+x')}EOF`,
  ])
    expect((await rejection(apply(input))).message).toContain('Secret.');
  for (const input of ['--- a/.env\n+++ b/.env', patch(...ADD, '*** Rename File: .env'), patch()])
    expect((await rejection(apply(input))).message).toContain('cannot check this patch');
  expect((await rejection(apply('x', { decoy: patch(...ADD) }))).message).toContain('cannot check');
});

test("a guard's change to one file is not dropped in silence", async () => {
  const change = specific({ updatedInput: { file_path: '/b', content: 'one' } });
  const { apply } = await patching({ PreToolUse: on('Write', change) });
  expect((await rejection(apply(patch(...ADD)))).message).toContain('cannot be put back');
});

test("Codex's own hooks get the call as it is, and later hooks the files that are left", async () => {
  const { apply, inputs, workspace } = await patching({
    PreToolUse: on('apply_patch', RECORD),
    PostToolUse: on('Edit|Write', RECORD),
  });
  await apply('any text');
  await apply(patch(...MOVE));
  expect(inputs().map((it) => [it.tool_name, it.tool_input])).toEqual([
    ['apply_patch', { input: 'any text' }],
    ['apply_patch', { input: patch(...MOVE) }],
    ['Write', { file_path: join(workspace, 'd'), content: '' }],
  ]);
});
