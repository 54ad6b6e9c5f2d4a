import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { standardHooks } from '../../src/entries/index.js';
import { Puppet, started, type Loose } from '../host/puppet.js';
import { outcomeOf } from '../streams/model-puppet.js';
import { rejection } from '../support/hosts.js';

const folder = process.env.PILLION_FIXTURES && join(process.env.PILLION_FIXTURES, 'reasonix');
if (!folder)
  console.warn('Skipped: the replay of Reasonix frames against the host. PILLION_FIXTURES is not set.');
const recordings = folder ? readdirSync(folder).filter((file) => file.endsWith('.ndjson')) : [];

const streamFaults = {
  'stream-gap.ndjson': 'STREAM_GAP',
  'stream-error.ndjson': 'STREAM_FAILED',
  'stream-cancel.ndjson': 'STREAM_INTERRUPTED',
};

function load(file: string) {
  const lines = readFileSync(join(folder!, file), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const from = (side: string) => lines.filter((line) => line.from === side).map(({ frame }) => frame);
  const [host, extension] = [from('host'), from('extension')];
  const answerTo = ({ id }) => extension.find((frame) => frame.id === id && !frame.method)?.result;
  return { host, extension, answerTo };
}

/** Reasonix leaves out the fields that hold their zero value. */
function withoutZeros(value: unknown) {
  const isZero = (item) =>
    item === '' || item === 0 || item === false || (Array.isArray(item) && item.length === 0);
  return JSON.parse(JSON.stringify(value, (_, item) => (isZero(item) ? undefined : item)));
}

// A puppet plays the recorded extension, and the test makes each call that the recorded host made.
test.skipIf(!folder).each(recordings)('the host can take the place of Reasonix in %s', async (file) => {
  const recorded = load(file);
  const [initialize] = recorded.host;
  const { intercepts, replaces, capabilities, provides } = initialize.params.manifest;
  const peer = new Puppet('probe', {
    runtime: { intercepts, replaces, capabilities, required: true, timeoutMillis: 60_000 },
    top: { provides },
    hello: recorded.answerTo(initialize),
  });
  const made = await started([peer]);
  const host: Loose = made.host;
  const { session: _, ...greeting } = initialize.params;
  expect(peer.frames[0].params).toEqual({ ...greeting, session: expect.anything() });

  async function intercept(frame) {
    const { event, payload } = frame.params;
    const answer = recorded.answerTo(frame);
    const controller = new AbortController();
    peer.answers(() => answer ?? controller.abort());
    const call = host.intercept(event, payload, { signal: controller.signal });
    // The recorded host gave up on this one too.
    if (!answer) {
      await rejection(call);
      return;
    }
    const result = await call;
    const asked = peer.paramsOf('extension/intercept').findLast((params) => params.event === event);
    expect(withoutZeros(result.payload)).toEqual(withoutZeros(answer.replacement ?? payload));
    expect(result.outcome).toBe(answer.decision === 'replace' ? 'continue' : answer.decision);
    expect(Object.keys(asked)).toEqual(Object.keys(frame.params));
    expect(standardHooks[event].timeoutMs).toBe(frame.params.timeoutMillis);
  }

  async function emit({ params: { event, payload } }) {
    host.emit(event, payload);
    await host.flush();
    expect(withoutZeros(peer.paramsOf('extension/event').at(-1))).toEqual(withoutZeros({ event, payload }));
  }

  async function stream({ params }) {
    const sent = recorded.extension.filter((frame) => frame.params?.streamId === params.streamId);
    peer.on['extension/provider/stream/open'] = ({ streamId }) => {
      for (const frame of sent) peer.send({ ...frame, params: { ...frame.params, streamId } });
      return { accepted: true };
    };
    const { texts, error }: Loose = await outcomeOf(host.stream(params.providerRef, params.request));
    expect(peer.paramsOf('extension/provider/stream/open').at(-1)).toEqual({
      ...params,
      streamId: expect.any(String),
    });

    const inOrder: unknown[] = [];
    const chunkAt = (seq: number) => sent.find((frame) => frame.params.seq === seq)?.params.chunk;
    for (let seq = 1; chunkAt(seq) && !chunkAt(seq).error; seq++) inOrder.push(chunkAt(seq).text);
    expect([texts, error?.code]).toEqual([inOrder, streamFaults[file]]);
  }

  const players = {
    'extension/intercept': intercept,
    'extension/event': emit,
    'extension/provider/stream/open': stream,
  };
  // The content of a reference was cut from the recordings. Retries of a broken stream repeat the first.
  const [, ...retries] = file in streamFaults ? recorded.host.filter(({ params }) => params?.request) : [];
  const calls = recorded.host.filter(
    (frame) => frame.method in players && !frame.params.externalized && !retries.includes(frame),
  );
  expect(calls.length).toBeGreaterThan(0);
  for (const frame of calls) await players[frame.method](frame);

  await host.stop();
  expect(peer.frames.at(-1).params).toEqual(recorded.host.findLast(({ method }) => method).params);
  expect(made.warnings()).toEqual([]);
});

test.skipIf(!folder)(
  "the host refuses a sidecar's recorded mistakes with the codes that Reasonix gave",
  async () => {
    const { host, extension } = load('ui-publish-and-errors.ndjson');
    const refusals = host.filter(({ error }) => error);
    const mistakes = refusals
      .map(({ id, error }) => ({ ...extension.find((frame) => frame.id === id && frame.method), error }))
      .filter(({ method }) => !method.startsWith('host/ui/'));
    expect(mistakes).toHaveLength(2);
    const peer = new Puppet('probe');
    await started([peer]);
    for (const { method, params, error } of mistakes) {
      const { code, data } = error;
      expect((await peer.request(method, params)).error).toMatchObject({ code, ...(data && { data }) });
    }
  },
);
