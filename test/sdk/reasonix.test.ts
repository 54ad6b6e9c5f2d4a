import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { installIntoReasonix, reasonixProgram } from '../support/real-reasonix.mjs';
import { root } from './scripted-host.js';

const isSkipped = !reasonixProgram && process.env.CI !== 'true';
if (isSkipped) console.warn('Skipped: the tests with the real Reasonix, which is not installed here.');

const numbers = (count) => Array.from({ length: count }, (_, i) => i + 1).join(' ');

describe.skipIf(isSkipped)('the portable example in the real Reasonix', () => {
  let reasonix;
  beforeAll(async () => {
    reasonix = await installIntoReasonix(
      [join(root, 'examples/extensions/portable')],
      'plugin/portable/demo/parrot',
    );
  });
  afterAll(() => reasonix?.remove());

  test('replaces the input, and publishes a status', async () => {
    const { result, events } = await reasonix.run('hello btw');
    expect(result).toBe('You said: hello by the way');
    expect(events.find(({ kind }) => kind === 'extension_status').extension).toMatchObject({
      pluginId: 'portable',
      status: { label: 'Message 1', detail: '9 characters' },
    });
  });

  test('blocks an input', async () => {
    const { result, events } = await reasonix.run('-----BEGIN PRIVATE KEY-----');
    expect(result).toBe('');
    expect(events).toContainEqual(expect.objectContaining({ detail: 'That message holds a private key.' }));
  });

  test('streams a tool call', async () => {
    await writeFile(join(reasonix.workspace, 'note.txt'), 'buy milk\n');
    const { result } = await reasonix.run('read note.txt');
    expect(result).toMatch(/^The tool said: .*buy milk/);
  });

  test('takes and replaces a 300 KB input', async () => {
    const filler = '€123 '.repeat(43_000);
    expect((await reasonix.run(`${filler}btw`)).result).toBe(`You said: ${filler}by the way`);
  });

  test('gets 20,000 text chunks across whole', async () => {
    expect((await reasonix.run('count 20000')).result).toBe(numbers(20_000));
  });

  test('gets 2,000 chunks that cannot be merged across, to a host that keeps losing its processor', async () => {
    let stalls;
    const stallAgainAndAgain = (child) => {
      let ticks = 0;
      stalls = setInterval(() => child.kill(ticks++ % 2 === 0 ? 'SIGSTOP' : 'SIGCONT'), 250);
    };
    const { result } = await reasonix
      .run('ponder 1000', stallAgainAndAgain)
      .finally(() => clearInterval(stalls));
    expect(result).toBe(numbers(1000));
  });

  test('runs an action that asks a person', async () => {
    const { child } = reasonix.launch('acp');
    const send = (frame) => child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...frame })}\n`);
    const asked = [];
    let shown = '';
    send({ id: 1, method: 'initialize', params: { protocolVersion: 1, clientCapabilities: {} } });
    for await (const line of createInterface(child.stdout)) {
      const { id, method, params, result } = JSON.parse(line);
      if (method === 'session/request_permission') {
        asked.push(params.toolCall.title);
        const { optionId } = params.options.find(({ name }) => name === 'Yes');
        send({ id, result: { outcome: { outcome: 'selected', optionId } } });
      } else if (method) {
        shown += params.update?.content?.text ?? '';
      } else if (id === 1) {
        send({ id: 2, method: 'session/new', params: { cwd: reasonix.workspace, mcpServers: [] } });
      } else if (id === 2) {
        const prompt = [{ type: 'text', text: '/portable:reset' }];
        send({ id: 3, method: 'session/prompt', params: { sessionId: result.sessionId, prompt } });
      } else {
        break;
      }
    }
    child.stdin.end();
    child.stdout.resume();
    expect(asked).toEqual(['Count from zero again?']);
    expect(shown).toContain('The count is reset.');
  });
});
