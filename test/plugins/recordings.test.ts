import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { folderWith, hostWith, RECORD } from './plugin.js';

const folder = process.env.PILLION_FIXTURES && join(process.env.PILLION_FIXTURES, 'agent-plugins');
if (!folder) console.warn('Skipped: the hooks of real plugins. PILLION_FIXTURES is not set.');

/** Their scripts are not among the fixtures, and some commands would reach a network. So each only records. */
function recording(name: string) {
  const written = readFileSync(join(folder, name, 'hooks/hooks.json'), 'utf8');
  const hooks = JSON.parse(written, (key, value) => (key === 'command' ? RECORD : value));
  return folderWith({ 'hooks/hooks.json': hooks }, name).path;
}

describe.skipIf(!folder)('the hooks of a real plugin fire for the calls of a host', () => {
  test.each([
    ['guard-pack', ['PreToolUse Bash', 'PreToolUse Write']],
    ['protect-mcp', ['PostToolUse Bash', 'PostToolUse Write', 'PreToolUse Bash', 'PreToolUse Write']],
    ['security-guidance', ['PostToolUse Write', 'SessionStart', 'UserPromptSubmit']],
    ['session-logger', ['PostToolUse Bash', 'PostToolUse Write', 'SessionStart']],
    ['explanatory-output-style', ['SessionStart']],
    ['codex-marketplace/plugins/codex', ['SessionStart', 'Stop']],
    ['config-watch', []],
  ])('%s', async (name, expected) => {
    const { host, bash, inputs } = await hostWith([recording(name)]);
    host.emit('session.start', {});
    await host.intercept('context.prepare', { messages: [] });
    await host.intercept('input.receive', { text: 'Hello.' });
    await bash('ls');
    await host.invoke('tools', 'write_file', { path: 'a', text: '' });
    await host.intercept('turn.end', { text: 'Done.' });
    await host.stop();
    const fired = inputs().map((it) => [it.hook_event_name, it.tool_name ?? []].flat().join(' '));
    expect(fired.sort()).toEqual(expected);
  });
});
