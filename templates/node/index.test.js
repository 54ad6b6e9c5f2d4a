import assert from 'node:assert/strict';
import { after, before, describe, it } from 'node:test';
import { startExtension } from './host.js';

describe('my-extension', () => {
  let extension;
  before(async () => (extension = await startExtension(import.meta.dirname)));
  after(() => extension?.stop());

  it('trims the input', async () => {
    const { replacement } = await extension.intercept('input.receive', { text: '  hello  ' });
    assert.equal(replacement.text, 'hello');
  });

  it('blocks rm -rf, and nothing else', async () => {
    const run = (command) =>
      extension.intercept('tool.before', { name: 'bash', arguments: JSON.stringify({ command }) });
    assert.equal((await run('rm -rf /')).decision, 'block');
    assert.equal((await run('ls')).decision, 'continue');
  });
});
