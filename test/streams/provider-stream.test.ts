import { firstValueFrom, lastValueFrom, map, reduce, take } from 'rxjs';
import { describe, expect, test } from 'vitest';
import { SimulatedClock } from 'xstate';
import * as z from 'zod/mini';
import { defineService } from '../../src/entries/contract.js';
import { implementService } from '../../src/entries/index.js';
import { settle, started, type Loose } from '../host/puppet.js';
import { collect, rejection } from '../support/hosts.js';
import { ECHO, empty, ModelPuppet, outcomeOf } from './model-puppet.js';

async function streaming(options = {}, hostOptions = {}) {
  const peer = new ModelPuppet(options);
  const clock = new SimulatedClock();
  const made = await started([peer], { clock, timeouts: { streamIdleMs: 10_000 }, ...hostOptions });
  /** Resolves only if nothing holds the first generation any more. */
  const released = async () => {
    await made.host.reload({ force: true });
    await made.seen('generation.drained', ({ generation }) => generation === 1);
  };
  return { ...made, peer, clock, released, stream: (more = {}) => made.host.stream(ECHO, empty, more) };
}

const failed = (code: string, message: RegExp) => ({
  code,
  extension: 'model',
  message: expect.stringMatching(message),
});
const errorChunk = (code: string) => ({ type: 'error', error: { code, message: 'overloaded' } });

test.each<[string, (stream: Loose, made: Loose) => unknown, string, object?]>([
  ['is empty', ({ end }) => end(0), ''],
  ['is out of order', ({ chunk, end }) => [chunk(3), end(3), chunk(1), chunk(2)], '1 2 3'],
  [
    'repeats itself',
    ({ chunk, end }) => [
      chunk(2),
      chunk(2, { type: 'text', text: 'again' }),
      end(3),
      end(3),
      chunk(1),
      chunk(1),
      chunk(3),
    ],
    '1 2 3',
  ],
  [
    'goes on after "done"',
    ({ chunk, end }) => [chunk(1, { type: 'done', text: 'done' }), chunk(2), end(2)],
    'done 2',
  ],
  [
    'has a gap',
    async ({ chunk, end }, { peer, clock }) => [
      chunk(1),
      chunk(3),
      end(3),
      await peer.roundTrip(),
      clock.increment(1000),
    ],
    '1',
    failed('STREAM_GAP', /chunk 2 of 3 never came/),
  ],
  ['runs past the window', ({ chunk }) => chunk(257), '', failed('STREAM_GAP', /chunk 1 is still missing/)],
  [
    'ends before its chunks',
    ({ chunk, end }) => [chunk(1), chunk(3), end(2)],
    '1',
    failed('STREAM_GAP', /after sending chunk 3/),
  ],
  [
    'goes past its end',
    ({ chunk, end }) => [end(2), chunk(3)],
    '',
    failed('STREAM_GAP', /after the end at 2/),
  ],
  ['has two ends', ({ end }) => [end(2), end(3)], '', failed('STREAM_GAP', /ended twice/)],
  [
    'ends with an error',
    ({ chunk, end }) => [end(1, { error: 'quota' }), chunk(1)],
    '1',
    failed('STREAM_FAILED', /quota/),
  ],
  [
    'is interrupted',
    ({ chunk, end }) => [chunk(1), end(1, { interrupted: true })],
    '1',
    failed('STREAM_INTERRUPTED', /no reason/),
  ],
  [
    'has an error chunk',
    ({ chunk }) => [chunk(2, errorChunk('provider_failed')), chunk(1), chunk(3)],
    '1',
    failed('STREAM_FAILED', /overloaded/),
  ],
  [
    'has an interrupting chunk',
    ({ chunk }) => chunk(1, errorChunk('provider_interrupted')),
    '',
    failed('STREAM_INTERRUPTED', /overloaded/),
  ],
  [
    'has an invalid chunk',
    ({ chunk }) => [chunk(1), chunk(2, { type: 'text', text: 2 })],
    '1',
    failed('PROTOCOL_VIOLATION', /params\.chunk\.text/),
  ],
  [
    'has an unknown field',
    ({ chunk }) => chunk(1, { type: 'text', delta: 'a' }),
    '',
    failed('PROTOCOL_VIOLATION', /"delta"/),
  ],
  [
    'lacks its usage',
    ({ chunk }) => chunk(1, { type: 'usage' }),
    '',
    failed('PROTOCOL_VIOLATION', /params\.chunk\.usage/),
  ],
  ['counts from 0', ({ chunk }) => chunk(0), '', failed('PROTOCOL_VIOLATION', /params\.seq/)],
  ['has an invalid end', ({ end }) => end(-1), '', failed('PROTOCOL_VIOLATION', /params\.lastSeq/)],
  [
    'crashes',
    ({ chunk }, { peer }) => [chunk(1), chunk(2), peer.exit(9)],
    '1 2',
    failed('EXTENSION_EXITED', /code 9/),
  ],
  [
    'falls silent',
    async ({ chunk, cancelled }, { peer, clock }) => {
      for (const seq of [1, 2]) await [clock.increment(9000), chunk(seq), peer.roundTrip()].at(-1);
      clock.increment(10_000);
      await cancelled();
    },
    '1 2',
    failed('STREAM_IDLE', /nothing for 10000 ms/),
  ],
])(
  'a stream that %s gives what came in order, then its outcome, and lets go',
  async (_, script, texts, error) => {
    const made = await streaming();
    const outcome = outcomeOf(made.stream());
    await script(await made.peer.opened(), made);
    expect({ error: undefined, ...(await outcome) }).toMatchObject({
      texts: texts.split(' ').filter(Boolean),
      error,
    });
    await made.released();
  },
);

describe('opening', () => {
  test.each([
    [{ result: { accepted: false } }, /did not accept/],
    [{ error: { code: -32000, message: 'no key' } }, /no key/],
  ])('%j fails the stream, and cancels it', async (answer, message) => {
    const { peer, stream, released } = await streaming({
      on: { 'extension/provider/stream/open': () => {} },
    });
    const reading = rejection(collect(stream()));
    const { id, cancelled } = await peer.opened();
    peer.send({ id, ...answer });
    expect(await reading).toMatchObject(failed('STREAM_FAILED', message));
    await cancelled();
    await released();
  });

  test('a request that cannot be sent fails alone, and harms no call beside it', async () => {
    const { host, peer, released } = await streaming({
      runtime: { intercepts: ['input.receive'], required: true },
    });
    peer.answers(async () => (await settle(), { decision: 'continue' }));
    const requests: [Loose, string][] = [
      [{ messages: [{ content: 'x'.repeat(9 * 2 ** 20) }] }, 'FRAME_TOO_LARGE'],
      [{ messages: [], tools: [{ name: 'a', parameters: { max: 1n } }] }, 'INVALID_PAYLOAD'],
      [{ messages: [{ role: 'robot' }] }, 'INVALID_PAYLOAD'],
    ];
    for (const [request, code] of requests) {
      const reading = rejection(collect(host.stream(ECHO, request)));
      expect((await host.intercept('input.receive', { text: 'hi' })).ok).toBe(true);
      expect((await reading).code).toBe(code);
    }
    expect(peer.frames.filter(({ method }) => method?.includes('stream'))).toEqual([]);
    await released();
  });
});

describe('a reader', () => {
  const leavings: [string, (stream: (more?: object) => Loose) => () => unknown][] = [
    [
      'aborts',
      (stream) => {
        const controller = new AbortController();
        const reading = rejection(collect(stream({ signal: controller.signal })));
        return async () => (controller.abort(), expect((await reading).code).toBe('ABORTED'));
      },
    ],
    [
      'unsubscribes',
      (stream) => {
        const subscription = stream().subscribe();
        return () => subscription.unsubscribe();
      },
    ],
    [
      'returns while it waits',
      (stream) => {
        const reader = stream()[Symbol.asyncIterator]();
        const waiting = reader.next();
        return () => Promise.all([reader.return(), waiting]);
      },
    ],
  ];

  test.each(leavings)('that %s cancels the stream, and a replaced sidecar then stops', async (_, begin) => {
    const { host, peer, stream, seen, events } = await streaming();
    const leave = begin(stream);
    const { cancelled } = await peer.opened();
    await host.reload({ force: true });
    expect(events.filter(({ type }) => type === 'generation.drained')).toEqual([]);
    await leave();
    await cancelled();
    expect(await seen('stream.finished')).toMatchObject({ outcome: 'cancelled', generation: 1 });
    await seen('sidecar.state', ({ state }) => state === 'stopped');
  });

  test.each(leavings)('that %s ends what the provider has asked of the host', async (_, begin) => {
    const desk = defineService({
      name: 'desk',
      methods: { ask: { params: z.unknown(), result: z.unknown() } },
    });
    let asked;
    const question = new Promise<AbortSignal>((resolve) => (asked = resolve));
    const { peer, stream } = await streaming(
      {
        runtime: { capabilities: ['providers', 'desk'] },
        hello: { pillion: { features: ['services', 'scope'] } },
      },
      {
        services: [
          implementService(desk, { ask: (_params, { signal }) => new Promise(() => asked(signal)) }),
        ],
      },
    );
    const leave = begin(stream);
    const { id } = await peer.opened();
    void peer.request('pillion/service/call', { service: 'desk', method: 'ask', pillion: { cause: id } });
    const signal = await question;
    await leave();
    expect(signal.aborted).toBe(true);
  });

  test('that breaks out of its loop cancels the stream', async () => {
    const { peer, stream, released } = await streaming();
    const opening = peer.opened().then((it) => (it.chunk(1), it.chunk(2), it));
    for await (const { text } of stream()) {
      expect(text).toBe('1');
      break;
    }
    await (await opening).cancelled();
    await released();
  });

  test('that has aborted gets nothing more, even of a stream that has arrived whole', async () => {
    const { peer, stream } = await streaming();
    const controller = new AbortController();
    const reader = stream({ signal: controller.signal })[Symbol.asyncIterator]();
    void peer.opened().then(({ chunk, end }) => [chunk(1), chunk(2), end(2)]);
    await reader.next();
    await peer.roundTrip();
    controller.abort();
    expect((await rejection(reader.next())).code).toBe('ABORTED');
  });

  test('that is slow does not make the provider idle', async () => {
    const { peer, stream, clock } = await streaming();
    const reader = stream()[Symbol.asyncIterator]();
    const first = reader.next();
    const { chunk, end } = await peer.opened();
    for (const seq of [1, 2]) chunk(seq);
    await Promise.all([first, peer.roundTrip()]);
    clock.increment(100_000);
    await reader.next();
    clock.increment(9000);
    chunk(3);
    end(3);
    expect(await outcomeOf(reader)).toEqual({ texts: ['3'] });
  });

  test('is the only one, opens nothing before it reads, and may use RxJS', async () => {
    const { peer, stream } = await streaming();
    const answer = stream();
    await peer.roundTrip();
    expect(peer.paramsOf('extension/provider/stream/open')).toEqual([]);

    const joined = lastValueFrom(
      answer.pipe(
        map(({ text }) => text),
        take(2),
        reduce((all, text) => all + text, ''),
      ),
    );
    expect((await rejection(collect(answer))).code).toBe('STREAM_CONSUMED');
    expect((await rejection(firstValueFrom(answer))).code).toBe('STREAM_CONSUMED');
    const { chunk, cancelled } = await peer.opened();
    for (const seq of [1, 2, 3]) chunk(seq);
    expect(await joined).toBe('12');
    await cancelled();
  });

  test('hears of it when the host stops', async () => {
    const { host, peer, stream } = await streaming();
    const reading = rejection(collect(stream()));
    await peer.opened();
    await host.stop();
    expect((await reading).code).toBe('HOST_STOPPED');
  });
});

describe("a plain peer's pipe", () => {
  const large = { type: 'text', text: 'x'.repeat(100_000) };
  /** Resolves when the host reads no further. */
  async function readAhead({ stdout }: ModelPuppet) {
    for (let left = -1; left !== stdout.writableLength; await settle()) left = stdout.writableLength;
  }
  async function heldBack(count: number, options = {}, each = large) {
    const made = await streaming({ runtime: { intercepts: ['input.receive'], required: true }, ...options });
    const reader = made.stream()[Symbol.asyncIterator]();
    const first = reader.next();
    const { chunk, end } = await made.peer.opened();
    for (let seq = 1; seq <= count; seq++) chunk(seq, each);
    end(count);
    await first;
    await readAhead(made.peer);
    return { ...made, reader };
  }

  test('is read on while its reader pauses, so a provider that cannot wait loses nothing', async () => {
    const { peer, reader } = await heldBack(150);
    expect(peer.stdout.writableLength).toBe(0);
    expect(await collect(reader)).toHaveLength(149);
  });

  test('is not read beyond the limit, even before the open is answered', async () => {
    const { peer, reader } = await heldBack(350, { on: { 'extension/provider/stream/open': () => {} } });
    expect(peer.stdout.writableLength).toBeGreaterThan(18e6);
    expect(await collect(reader)).toHaveLength(349);
  });

  test('is held back before a large chunk could overflow the stream', async () => {
    const { reader } = await heldBack(5, {}, { type: 'text', text: 'x'.repeat(7e6) });
    expect(await collect(reader)).toHaveLength(4);
  });

  test('is written to when a burst ends in silence, so that a provider which has given up exits', async () => {
    const { peer, stream } = await streaming();
    peer.on['extension/provider/stream/cancel'] = () => peer.exit(1);
    const outcome = outcomeOf(stream());
    (await peer.opened()).chunk(1, large);
    expect(await outcome).toMatchObject({ texts: [large.text], error: { code: 'EXTENSION_EXITED' } });
  });

  test.each([
    ['ends the stream of one that was held back', 170, 'STREAM_OVERFLOW'],
    ['is no fault of one that was not', 2, undefined],
  ])('with no answer to that, %s', async (_, count, code) => {
    const { peer, stream, clock } = await streaming({ on: { 'extension/provider/stream/cancel': () => {} } });
    const reader = stream()[Symbol.asyncIterator]();
    const first = reader.next();
    const { chunk, end } = await peer.opened();
    for (let seq = 1; seq <= count; seq++) chunk(seq, large);
    await first;
    await readAhead(peer);
    const outcome = outcomeOf(reader);
    await peer.got('extension/provider/stream/cancel');
    clock.increment(2_000);
    await settle();
    end(count);
    const { texts, error } = (await outcome) as Loose;
    expect([texts.length, error?.code]).toEqual([count - 1, code]);
  });

  test('is read on for a call from inside the loop, and for another stream', async () => {
    const calling = await heldBack(163);
    expect((await calling.host.intercept('input.receive', { text: 'hi' })).ok).toBe(true);
    expect(await collect(calling.reader)).toHaveLength(162);

    const { peer, stream, reader } = await heldBack(163);
    void peer.opened(1).then(({ chunk, end }) => [chunk(1), end(1)]);
    expect(await outcomeOf(stream())).toEqual({ texts: ['1'] });
    expect(await collect(reader)).toHaveLength(162);
  });

  test('is read on for 16 MiB at most: then that stream fails, after what it had', async () => {
    const { host, reader, released } = await heldBack(200);
    expect((await host.intercept('input.receive', { text: 'hi' })).ok).toBe(true);
    const { texts, error } = await outcomeOf(reader);
    expect(texts).toHaveLength(168);
    expect(error).toMatchObject(failed('STREAM_OVERFLOW', /16 MiB/));
    await released();
  });
});

const textChunks = (...values) => values.map((text) => ({ type: 'text', text }));

test.each([
  ['is good', textChunks('b', 'c'), 'a b c d', undefined],
  ['has an invalid chunk', textChunks('b', 3), 'a b', /chunk\.text/],
  ['has a null', [null, null], 'a', /params\.chunk/],
  ['is empty', [], 'a', /params\.chunks/],
  ['is too long', textChunks(...Array(257).fill('x')), 'a', /params\.chunks.*256/],
])('a batch of chunks that %s', async (_, chunks, expected, problem) => {
  const { peer, stream } = await streaming({ hello: { pillion: { features: ['batch'] } } });
  const outcome = outcomeOf(stream());
  const { params, chunk, end } = await peer.opened();
  chunk(1, textChunks('a')[0]);
  peer.send({ method: 'pillion/stream/chunks', params: { streamId: params.streamId, seq: 2, chunks } });
  chunk(4, textChunks('d')[0]);
  end(4);
  expect(await outcome).toMatchObject({
    texts: expected.split(' '),
    ...(problem && { error: failed('PROTOCOL_VIOLATION', problem) }),
  });
});
