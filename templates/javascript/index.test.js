import assert from 'node:assert/strict';
import { after, before, describe, it } from 'node:test';
import { createHost } from 'pillion';

describe('my-extension', () => {
  const host = createHost({ extensions: [{ path: import.meta.dirname, required: true }] });
  before(() => host.start());
  after(() => host.stop());

  it('trims the input', async () => {
    const { payload } = await host.intercept('input.receive', { text: '  hello  ' });
    assert.equal(payload.text, 'hello');
  });

  it('blocks rm -rf, and nothing else', async () => {
    const run = (command) =>
      host.intercept('tool.before', { name: 'bash', arguments: JSON.stringify({ command }) });
    assert.equal((await run('rm -rf /')).outcome, 'block');
    assert.equal((await run('ls')).outcome, 'continue');
  });
});
