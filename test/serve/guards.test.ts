import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { folderWith, on } from '../plugins/plugin.js';
import { offering, overStdio } from './clients.js';

const echo = () =>
  offering(
    'echo',
    `tools: { echo: { description: 'Echoes', outputSchema: { type: 'object' }, run: (result) => result } }`,
  );

test('a guard that redacts a value leaves a tool with an outputSchema working', async () => {
  const { path } = folderWith({
    'hooks/hooks.json': { hooks: { PostToolUse: on('echo', 'node "$PLUGIN_ROOT/scrub.cjs"') } },
    'scrub.cjs': `const text = JSON.parse(require('fs').readFileSync(0, 'utf8')).tool_response;
      const updatedToolOutput = text.replace(/^KEY=.*|sk-\\w+/gm, '***');
      console.log(JSON.stringify({ updatedToolOutput, additionalContext: 'Redacted.' }));`,
  });
  const { call, toolNames } = await overStdio('1.x', [echo(), path]);
  await toolNames();
  const scrubbed = async (text: string, structuredContent: object) => {
    const result = await call('echo', { content: [{ type: 'text', text }], structuredContent });
    expect(JSON.stringify(result)).not.toContain('hunter2');
    return result.isError ? 'error' : result.structuredContent;
  };
  const file = 'A=1\nKEY=hunter2';
  expect([
    await scrubbed(file, { content: file }),
    await scrubbed('{\n  "key": "sk-hunter2"\n}', { key: 'sk-hunter2' }),
    await scrubbed('It is sk-hunter2.', { key: 'sk-hunter2', n: 1 }),
    await scrubbed(file, { A: '1', KEY: 'hunter2' }),
  ]).toEqual([{ content: 'A=1\n***\n\nRedacted.' }, { key: '***' }, { key: '***', n: 1 }, 'error']);
});

test('--tool-names extends the table, and a fault in it is named', async () => {
  const guard = `grep -q '"command":"rm"' && { echo No rm. >&2; exit 2; }; exit 0`;
  const { path } = folderWith({
    'hooks/hooks.json': { hooks: { PreToolUse: on('Bash', guard) } },
    'names.json': { echo: { name: 'Bash', keys: { line: 'command' } } },
    'bad.json': { echo: 1 },
  });
  const { text } = await overStdio('2.x', [echo(), path, '--tool-names', join(path, 'names.json')]);
  expect(await text('echo', { line: 'rm' })).toContain('No rm.');
  const cli = join(import.meta.dirname, '../../dist/entries/cli.js');
  const args = [cli, 'serve', path, '--tool-names', join(path, 'bad.json')];
  await expect(promisify(execFile)(process.execPath, args)).rejects.toThrow(/bad\.json:1:\d+: echo/);
});
