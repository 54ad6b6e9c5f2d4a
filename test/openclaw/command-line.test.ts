import { expect, test } from 'vitest';
import { terminal } from '../cli/pillion.js';
import { plugin } from './plugins.js';

test('the pillion command installs, shows, calls and checks a plugin', async () => {
  const { path } = plugin(
    'bouncer',
    `api.on('before_tool_call', ({ toolName }) => ({ block: toolName === 'rm' }));`,
  );
  const { run } = terminal();
  expect(await run('install', path, '--yes')).toMatchObject({ code: 0 });
  const { stdout: shown } = await run('show', 'bouncer');
  expect(shown).toMatch(/bouncer +enabled[^]*format +openclaw[^]*hooks +ANY/);
  expect(shown).not.toContain('warning');

  expect(await run('call', path, 'before_tool_call', '{"toolName":"rm"}')).toMatchObject({
    stdout: expect.stringContaining('block by bouncer'),
    stderr: '',
  });
  expect(await run('check', path)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('pass  before_tool_call'),
  });
});
