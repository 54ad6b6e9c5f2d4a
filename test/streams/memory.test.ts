import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { onInput, plainExtension, scratch, sdkExtension, type TestExtension } from '../support/extensions.js';
import { startedHost } from '../support/hosts.js';
import { ECHO, empty } from './model-puppet.js';

const runtime = { ...onInput, capabilities: ['providers'], required: true, timeoutMillis: 60_000 };
const before = `import { once } from 'node:events';`;

const providers = {
  'the SDK': (count: number, size: number) =>
    sdkExtension(
      'model',
      `providers: { 'fake/echo': { async *stream() {
        for (let seq = 1; seq <= ${count}; seq++) yield { type: 'text', text: String(seq).padEnd(${size}) };
      } } }`,
      { runtime },
    ),
  'a plain peer': (count: number, size: number) =>
    plainExtension(
      'model',
      `hello: { providers: [{ ref: '${ECHO}' }] },
      on: { async 'extension/provider/stream/open'({ streamId }, { id }) {
        send({ id, result: { accepted: true } });
        for (let seq = 1; seq <= ${count}; seq++) {
          const chunk = { type: 'text', text: String(seq).padEnd(${size}) };
          if (!notify('extension/provider/stream/chunk', { streamId, seq, chunk })) await once(process.stdout, 'drain');
        }
        notify('extension/provider/stream/end', { streamId, lastSeq: ${count} });
      } }`,
      { runtime, before },
    ),
};

async function measure(load: string, { path }: TestExtension) {
  const script = join(import.meta.dirname, 'measured-host.mjs');
  const { stdout } = await promisify(execFile)(process.execPath, [
    '--expose-gc',
    script,
    load,
    path,
    scratch(),
  ]);
  return JSON.parse(stdout);
}

test.each(Object.entries(providers))(
  'a slow reader of 200,000 chunks of 1 KB from %s grows the host by under 40 MiB',
  async (_, provider) => {
    const { count, grownMiB } = await measure('stream', provider(200_000, 1000));
    expect(count).toBe(200_000);
    expect(grownMiB).toBeLessThan(40);
  },
);

test.each(Object.entries(providers))(
  'a reader of 20,000 chunks from %s can call it from inside its loop',
  async (_, provider) => {
    const { host, status } = await startedHost([provider(20_000, 200)]);
    const numbers: number[] = [];
    for await (const { text } of host.stream(ECHO, empty)) {
      if (numbers.push(Number(text)) % 500 === 0) await host.intercept('input.receive', { text: 'hi' });
    }
    expect(numbers).toEqual(Array.from({ length: 20_000 }, (_item, index) => index + 1));
    expect(status('model')).toMatchObject({ state: 'ready', restarts: 0 });
  },
);

test('20,000 abandoned requests leave nothing behind', async () => {
  const members = `on: { 'extension/intercept': ({ payload }) => payload.text === 'answer' ? { decision: 'continue' } : undefined }`;
  const { count, grownMiB } = await measure('abandon', plainExtension('deaf', members, { runtime }));
  expect(count).toBe(20_000);
  expect(grownMiB).toBeLessThan(4);
});

test('a sidecar that floods the host and reads none of its replies does not grow it', async () => {
  const members = `on: { async 'extension/intercept'() {
    process.stdin.pause();
    const request = '{"jsonrpc":"2.0","id":1,"method":"host/nope"}\\n';
    const text = ('x'.repeat(500) + '\\n' + request).repeat(100) + '['.repeat(5e5) + ']'.repeat(5e5) + '\\n';
    for (let round = 0; round < 60; round++) process.stdout.write(text) || (await once(process.stdout, 'drain'));
    process.stdin.resume();
    return { decision: 'block', reason: String(60 * text.length) };
  } }`;
  const { count, grownMiB } = await measure('flood', plainExtension('loud', members, { runtime, before }));
  expect(count).toBeGreaterThan(60e6);
  expect(grownMiB).toBeLessThan(20);
});
