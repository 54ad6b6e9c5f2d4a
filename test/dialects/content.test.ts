import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { guardPuppet, started, type Loose, type Puppet } from '../host/puppet.js';
import { rejection } from '../support/hosts.js';

const KiB = 1024;
/** A payload that is exactly this large as JSON. */
const sized = (bytes: number) => ({ text: 'x'.repeat(bytes - '{"text":""}'.length) });

async function pagesOf(peer: Puppet, { contentRef }) {
  const pages: Loose[] = [];
  for (let offset = 0; offset !== undefined; offset = pages.at(-1).nextOffset) {
    const { result, error } = await peer.request('host/content/read', { contentRef, offset });
    if (error) throw new Error(error.message);
    pages.push(result);
  }
  return pages;
}
const bytesOf = (pages) => Buffer.concat(pages.map(({ dataBase64 }) => Buffer.from(dataBase64, 'base64')));

test('a payload travels inline up to 64 KiB, and beyond that only where that was agreed', async () => {
  const peers = [guardPuppet(), guardPuppet({ hello: { pillion: { features: ['inline'] } } }, 'modern')];
  const { host } = await started(peers);
  for (const bytes of [64 * KiB, 64 * KiB + 1]) await host.intercept('input.receive', sized(bytes));
  const inline = peers.map((peer) =>
    peer.paramsOf('extension/intercept').map(({ payload }) => payload !== null),
  );
  expect(inline).toEqual([
    [true, false],
    [true, true],
  ]);
});

test('a large payload is read in pages that match its descriptor, until its call ends', async () => {
  const peer = guardPuppet().answers(undefined);
  const { host } = await started([peer]);
  const payload = { text: '日本'.repeat(100_000) };
  const call = host.intercept('input.receive', payload);
  const { id, params } = await peer.got('extension/intercept');
  const json = Buffer.from(JSON.stringify(payload));
  const whole = { totalBytes: json.length, sha256: createHash('sha256').update(json).digest('hex') };
  expect(params.externalized).toEqual([
    { jsonPointer: '/payload', contentRef: expect.stringMatching(/^content_[0-9a-f]{24}$/), ...whole },
  ]);

  const [{ contentRef }] = params.externalized;
  const pages = await pagesOf(peer, { contentRef });
  expect(pages).toMatchObject(
    [0, 256 * KiB, 512 * KiB].map((offset) => ({ contentRef, offset, encoding: 'utf8', ...whole })),
  );
  expect(bytesOf(pages).equals(json)).toBe(true);

  const at = (offset: number) => peer.request('host/content/read', { contentRef, offset });
  const expired = { reason: 'content_ref_expired', retryable: true };
  expect((await at(json.length)).result.dataBase64).toBe('');
  expect((await at(json.length + 1)).error.data).toEqual(expired);
  peer.send({ id, result: { decision: 'continue' } });
  await call;
  expect((await at(0)).error.data).toEqual(expired);
});

test('a replacement may name content that the host holds, and nothing else', async () => {
  const peer = guardPuppet();
  const { host } = await started([peer]);
  const ask = (change = {}, result = {}) => {
    peer.answers(({ externalized: [given] }) => ({
      decision: 'replace',
      externalized: [{ ...given, jsonPointer: '/replacement', ...change }],
      ...result,
    }));
    return host.intercept('input.receive', sized(70_000));
  };
  expect((await ask()).payload).toEqual(sized(70_000));
  expect((await ask({}, { replacement: null })).payload).toEqual(sized(70_000));
  const faults = [
    [{ sha256: '0'.repeat(64) }],
    [{ totalBytes: 1 }],
    [{ contentRef: 'content_0' }],
    [{ jsonPointer: '/payload' }],
    [{}, { replacement: { text: 'a' } }],
  ];
  for (const [change, result] of faults) {
    expect(await rejection(ask(change, result))).toMatchObject({
      code: 'PROTOCOL_VIOLATION',
      message: expect.stringContaining('result.externalized'),
    });
  }
});

test('300 pending calls all keep their content, and can all read it at once', async () => {
  const peer = guardPuppet({ runtime: { timeoutMillis: 60_000 } });
  peer.answers(async ({ externalized }) => {
    await peer.got('extension/intercept', 299);
    const { text } = JSON.parse(bytesOf(await pagesOf(peer, externalized[0])).toString());
    return { decision: 'block', reason: text.trim() };
  });
  const { host } = await started([peer]);
  const names = Array.from({ length: 300 }, (_, index) => `call ${index}`);
  const results = await Promise.all(
    names.map((name) => host.intercept('input.receive', { text: name.padEnd(66_000) })),
  );
  expect(results.map(({ reason }) => reason)).toEqual(names);
});

test("an observer's content stays readable until newer content pushes it out", async () => {
  const peer = guardPuppet({ runtime: { intercepts: ['frontend.event'] } });
  const { host } = await started([peer]);
  const tell = async (count: number) => {
    for (let index = 0; index < count; index++)
      host.emit('frontend.event', { kind: 'text', text: 'x'.repeat(2 ** 20) });
    await host.flush();
  };
  await tell(1);
  const [first] = (await peer.got('extension/event')).params.externalized;
  expect(bytesOf(await pagesOf(peer, first))).toHaveLength(first.totalBytes);
  for (let round = 0; round < 4; round++) await tell(8);
  await expect(pagesOf(peer, first)).rejects.toThrow('no such content');
});

test('a payload over 8 MiB fails its call alone, and nothing is sent', async () => {
  const peer = guardPuppet();
  const { host } = await started([peer]);
  expect((await rejection(host.intercept('input.receive', sized(8 * KiB * KiB + 1)))).code).toBe(
    'FRAME_TOO_LARGE',
  );
  expect((await host.intercept('input.receive', sized(8 * KiB * KiB))).ok).toBe(true);
  expect(peer.paramsOf('extension/intercept')).toHaveLength(1);
});
