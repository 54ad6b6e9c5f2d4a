import { describe, expect, test } from 'vitest';
import * as z from 'zod/mini';
import { defineService } from '../../src/entries/contract.js';
import { implementService } from '../../src/entries/index.js';
import { guardPuppet, settle, started } from '../host/puppet.js';
import { rejection } from '../support/hosts.js';

const hi = { text: 'hi' };
const read = '"method":"host/content/read","params":{"contentRef":"none","offset":0}';
const expired = -32000;

async function connected(options = {}, hostOptions = {}) {
  const peer = guardPuppet(options);
  const made = await started([peer], hostOptions);
  /** The id and error code of each reply to these bytes. */
  const repliesTo = async (text: string) => {
    await peer.roundTrip();
    const before = peer.frames.length;
    peer.write(text);
    await peer.roundTrip();
    return peer.frames.slice(before, -1).map(({ id, error }) => [id, error?.code]);
  };
  return { ...made, peer, repliesTo, ask: () => made.host.intercept('input.receive', hi) };
}

describe('framing', () => {
  const rows: [string, string, ...unknown[][]][] = [
    ['an empty line', ''],
    ['a blank line', ' \t\r'],
    ['CRLF and padding', ` \t{"jsonrpc":"2.0","id":1,${read}} \r`, [1, expired]],
    ['text', 'debug: got input', [null, -32700]],
    ['a batch', `[{"jsonrpc":"2.0","id":1,${read}}]`, [null, -32600]],
    ['a scalar', '42', [null, -32600]],
    ['a method that is not a string', '{"jsonrpc":"2.0","id":1,"method":7}', [1, -32600]],
    ['no jsonrpc', `{"id":4,${read}}`, [4, -32600]],
    ['another jsonrpc', `{"jsonrpc":"1.0","id":true,${read}}`, [null, -32600]],
    ['a negative id', `{"jsonrpc":"2.0","id":-5,${read}}`, [-5, expired]],
    ['a null id', `{"jsonrpc":"2.0","id":null,${read}}`, [null, expired]],
    ['a string id', `{"jsonrpc":"2.0","id":"a\\"b",${read}}`, ['a"b', expired]],
    ['a fractional id', `{"jsonrpc":"2.0","id":1.5,${read}}`, [null, -32600]],
    ['a boolean id', `{"jsonrpc":"2.0","id":false,${read}}`, [null, -32600]],
    ['an object id', `{"jsonrpc":"2.0","id":{},${read}}`, [null, -32600]],
    ['no params', '{"jsonrpc":"2.0","id":1,"method":"host/content/read"}', [1, -32602]],
    ['null params', '{"jsonrpc":"2.0","id":1,"method":"host/content/read","params":null}', [1, -32600]],
    ['scalar params', '{"jsonrpc":"2.0","id":1,"method":"host/content/read","params":3}', [1, -32600]],
    ['params in a list', '{"jsonrpc":"2.0","id":1,"method":"host/content/read","params":[]}', [1, -32602]],
    ['an unknown member', `{"jsonrpc":"2.0","id":1,"trace":1,${read}}`, [1, expired]],
    ['an empty method', '{"jsonrpc":"2.0","id":1,"method":""}', [1, -32600]],
    ['a method beside a result', `{"jsonrpc":"2.0","id":1,"result":{},${read}}`, [1, -32600]],
    ['a response without an id', '{"jsonrpc":"2.0","result":{}}', [null, -32600]],
    ['a response with params', '{"jsonrpc":"2.0","id":90,"result":{},"params":{}}', [90, -32600]],
    ['a response with nothing', '{"jsonrpc":"2.0","id":90}', [90, -32600]],
    [
      'a response with both',
      '{"jsonrpc":"2.0","id":90,"result":1,"error":{"code":1,"message":""}}',
      [90, -32600],
    ],
    ['a null error', '{"jsonrpc":"2.0","id":90,"error":null}', [90, -32600]],
    ['an error without a code', '{"jsonrpc":"2.0","id":90,"error":{"message":"x"}}', [90, -32600]],
    ['a response to an unknown id', '{"jsonrpc":"2.0","id":90,"result":{}}'],
    ['a response to null', '{"jsonrpc":"2.0","id":null,"result":{}}'],
    ['an unknown request', '{"jsonrpc":"2.0","id":1,"method":"host/nope"}', [1, -32601]],
    ['an unknown notification', '{"jsonrpc":"2.0","method":"$/cancelRequest","params":{"id":1}}'],
    ['an invalid notification', '{"jsonrpc":"2.0","method":"extension/provider/stream/chunk"}'],
    [
      'the ids 1, "1" and 1 again',
      ['1', '"1"', '1'].map((id) => `{"jsonrpc":"2.0","id":${id},${read}}`).join('\n'),
      [1, expired],
      ['1', expired],
      [1, expired],
    ],
  ];

  test('each kind of line gets its reply, and the connection lives', async () => {
    const { repliesTo, ask, status } = await connected();
    for (const [name, line, ...replies] of rows)
      expect([name, await repliesTo(`${line}\n`)]).toEqual([name, replies]);
    expect((await ask()).ok).toBe(true);
    expect(status('guard')).toMatchObject({ state: 'ready', restarts: 0 });
  });

  test('the host numbers its requests from 1, and takes answers in any order', async () => {
    const { peer, host } = await connected();
    peer.answers(undefined);
    const calls = ['a', 'b'].map((text) => host.intercept('input.receive', { text }));
    await peer.got('extension/intercept', 1);
    expect(peer.frames.flatMap(({ id }) => id ?? [])).toEqual([1, 2, 3]);
    for (const id of [3, 2]) peer.send({ id, result: { decision: 'block', reason: `to ${id}` } });
    expect((await Promise.all(calls)).map(({ reason }) => reason)).toEqual(['to 2', 'to 3']);
  });

  test('an answer under a quoted id answers nothing, and is reported', async () => {
    const { peer, ask, warnings } = await connected();
    peer.answers((_, { id }) => {
      peer.send({ id: String(id), result: { decision: 'block' } });
      return { decision: 'continue' };
    });
    expect((await ask()).outcome).toBe('continue');
    expect(warnings()).toMatchObject([
      { extension: 'guard', message: expect.stringContaining('not a string') },
    ]);
  });

  test('a malformed answer fails its call at once, naming the fault', async () => {
    const { peer, ask } = await connected();
    peer.answers((_, { id }) => void peer.send({ id, result: { decision: 'continue' }, error: null }));
    expect(await rejection(ask())).toMatchObject({
      code: 'PROTOCOL_VIOLATION',
      message: expect.stringContaining('one of "result" and "error"'),
    });
  });

  test('an answer that is nested too deeply fails its call at once', async () => {
    const { peer, ask } = await connected();
    const deep = '['.repeat(1e6) + ']'.repeat(1e6);
    peer.answers(
      (_, { id }) => void peer.write(`{"jsonrpc":"2.0","result":{"replacement":${deep}},"id":${id}}\n`),
    );
    expect((await rejection(ask())).message).toContain('nested more than 256 levels');
    peer.answers({ decision: 'continue' });
    expect((await ask()).ok).toBe(true);
  });

  test('a frame of exactly 8 MiB passes', async () => {
    const { peer, ask } = await connected();
    peer.answers((_, { id }) => {
      const frame = JSON.stringify({ jsonrpc: '2.0', id, result: { decision: 'block' } });
      peer.write(`${frame.padEnd(8 * 2 ** 20 - 1)}\n`);
    });
    expect((await ask()).outcome).toBe('block');
  });
});

test('each of the 20 error reasons is believed only with its own retryable flag', async () => {
  const retryable = `internal content_ref_expired intercept_timeout provider_failed provider_interrupted
    stream_gap shutdown_timeout cleanup_failed`.split(/\s+/);
  const final = `protocol_error unknown_method invalid_params unsupported_version capability_not_declared
    frame_too_large dependency_unsatisfied dependency_cycle stream_cancelled stale_generation schema_mismatch
    activation_failed`.split(/\s+/);
  expect(retryable.length + final.length).toBe(20);

  const { peer, ask } = await connected();
  const failWith = (data) => {
    peer.answers((_, { id }) => void peer.send({ id, error: { code: -32000, message: 'no', data } }));
    return rejection(ask());
  };
  for (const reason of [...retryable, ...final]) {
    const flag = retryable.includes(reason);
    expect(await failWith({ reason, retryable: flag, more: 1 })).toMatchObject({
      code: reason === 'intercept_timeout' ? 'CALL_TIMEOUT' : 'EXTENSION_ERROR',
      message: '"guard" failed at "input.receive": no',
      details: { wireCode: -32000, reason },
    });
    expect((await failWith({ reason, retryable: !flag })).details).toEqual({ wireCode: -32000 });
  }
  for (const data of [null, 'text', { reason: 'constructor' }])
    expect((await failWith(data)).details).toEqual({ wireCode: -32000 });
});

describe("a sidecar's requests", () => {
  const desk = defineService({
    name: 'desk',
    methods: { ask: { params: z.unknown(), result: z.unknown(), readOnly: true } },
  });
  const withDesk = async (ask) => {
    const made = await connected(
      { runtime: { capabilities: ['desk'] }, hello: { pillion: { features: ['services'] } } },
      { services: [implementService(desk, { ask })] },
    );
    return {
      ...made,
      call: () => made.peer.request('pillion/service/call', { service: 'desk', method: 'ask' }),
    };
  };

  test('64 are served at a time, and the next is refused until a place is free', async () => {
    let open;
    const opened = new Promise((resolve) => (open = resolve));
    const { call } = await withDesk(() => opened);
    const waiting = Array.from({ length: 64 }, call);
    expect((await call()).error).toEqual({ code: -32099, message: expect.stringContaining('64') });
    open('yes');
    expect((await Promise.all(waiting)).map(({ result }) => result?.value)).toEqual(Array(64).fill('yes'));
    expect((await call()).result).toEqual({ value: 'yes' });
  });

  test('a burst of quick ones is served whole', async () => {
    const { repliesTo } = await connected();
    const ids = Array.from({ length: 500 }, (_, id) => id);
    const burst = ids.map((id) => `{"jsonrpc":"2.0","id":${id},${read}}\n`).join('');
    expect(await repliesTo(burst)).toEqual(ids.map((id) => [id, expired]));
  });

  test('an answer over the frame limit becomes an error', async () => {
    const { call } = await withDesk(() => 'x'.repeat(9 * 2 ** 20));
    expect((await call()).error).toEqual({ code: -32603, message: expect.stringContaining('8 MiB') });
  });

  test('one that asks and never reads runs out of places', async () => {
    let served = 0;
    const { peer, call, seen } = await withDesk(() => (served++, 'x'.repeat(2 ** 19)));
    peer.stdin.pause();
    for (let count = 0; count < 200; count++) {
      void call();
      await settle();
    }
    // The host rests from so costly a sidecar, and has read all its requests only when it logs this line.
    peer.write('last\n');
    await seen('log', ({ message }) => message.includes('last'));
    expect(served).toBeLessThanOrEqual(64 + 64 + 1);
    peer.stdin.resume();
    expect((await peer.got(({ error }) => error)).error.code).toBe(-32099);
  });
});
