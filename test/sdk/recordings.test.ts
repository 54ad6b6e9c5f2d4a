import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { standardHooks } from '../../src/contract/standard-hooks.js';
import { decode } from '../../src/base/validate.js';
import { extension, ScriptedHost } from './scripted-host.js';

const folder = process.env.PILLION_FIXTURES && join(process.env.PILLION_FIXTURES, 'reasonix');
if (!folder) console.warn('Skipped: the replay of recorded Reasonix frames. PILLION_FIXTURES is not set.');
const recordings = folder ? readdirSync(folder).filter((file) => file.endsWith('.ndjson')) : [];

/**
 * An extension that does what the recorded one did, as far as the SDK lets it, and prints each
 * payload that its handlers get. Its script comes in an environment variable.
 */
const actor = extension(
  `intercept: handlers((point, payload) => (note('intercept', point, payload), script.answers.shift() ?? forever)),
  observe: handlers((point, payload) => note('observe', point, payload)),
  providers: { 'fake/echo': {
    displayName: 'Probe echo', contextWindow: 2000000, tools: true, reasoning: true,
    async *stream(_, { signal }) {
      const { chunks, cancelled } = script.streams.shift();
      yield* chunks;
      if (cancelled) await aborted(signal);
    },
  } },
  actions: { demo: { label: 'Run demo', run: () => script.actionMessage } },
  forms: { form() {} }`,
  `const script = JSON.parse(process.env.SCRIPT);
  const note = (...entry) => console.error(JSON.stringify(entry));
  const handlers = (handle) => Object.fromEntries(script.points.map((point) => [point, (payload) => handle(point, payload)]));`,
);

function load(file) {
  const lines = readFileSync(join(folder, file), 'utf8').trim().split('\n');
  const frames = (from) =>
    lines.map((line) => JSON.parse(line)).flatMap((line) => (line.from === from ? line.frame : []));
  const sent = frames('extension');
  const fromHost = frames('host').filter(({ method }) => method);
  const resultOf = ({ id }) => sent.find((frame) => frame.id === id && !frame.method)?.result;
  const all = (method) => fromHost.filter((frame) => frame.method === method);
  const streams = all('extension/provider/stream/open').map(({ params: { streamId } }) => {
    const ofStream = sent.filter(({ params }) => params?.streamId === streamId).map(({ params }) => params);
    const chunks = ofStream.filter(({ chunk }) => chunk).sort((a, b) => a.seq - b.seq);
    return { streamId, chunks: chunks.map(({ chunk }) => chunk), cancelled: ofStream.at(-1).interrupted };
  });
  const script = {
    points: Object.keys(standardHooks).filter((name) => name !== 'turn.end'),
    answers: all('extension/intercept').map(resultOf),
    streams,
    actionMessage: all('extension/ui/action').map(resultOf)[0]?.message,
  };
  return { fromHost, resultOf, script };
}

/** The recordings hold only the start of each content object, so a reference gets a stand-in. */
function withContent(params, contents) {
  if (!params.externalized) return params;
  const [reference] = params.externalized;
  const kind = params.event === 'frontend.event' ? { kind: 'text' } : {};
  const content = Buffer.from(JSON.stringify(kind));
  const facts = { totalBytes: content.length, sha256: createHash('sha256').update(content).digest('hex') };
  contents.set(reference.contentRef, { ...facts, dataBase64: content.toString('base64'), encoding: 'utf8' });
  return { ...params, externalized: [{ ...reference, ...facts }] };
}

/** The text of a stream, and its other chunks: merging changes neither. */
const essence = (chunks) => ({
  text: chunks.map(({ type, text }) => (type === 'text' ? text : '')).join(''),
  others: chunks.filter(({ type }) => type !== 'text' && type !== 'error'),
});

describe.skipIf(!folder)('what the real Reasonix sent', () => {
  test('is there to replay', () => expect(recordings.length).toBeGreaterThan(20));

  test.each(recordings)('%s gets the recorded answers from the SDK', async (file) => {
    const { fromHost, resultOf, script } = load(file);
    const contents = new Map();
    const read = (params) =>
      contents.has(params.contentRef)
        ? { ...params, ...contents.get(params.contentRef) }
        : Promise.reject({ code: -32000, message: 'expired' });
    const host = new ScriptedHost(actor, {
      env: { REASONIX_PLUGIN_NAME: 'probe', SCRIPT: JSON.stringify(script) },
      serves: { 'host/content/read': read },
    });

    const answers = [];
    const recorded = [];
    for (const frame of fromHost) {
      const { id, method } = frame;
      const params = withContent(frame.params, contents);
      const result = id === undefined ? undefined : resultOf(frame);
      if (id === undefined) {
        host.notify(method, params);
      } else if (method === 'extension/initialize') {
        const { name: _name, provides: _provides, subscriptions, ...introduction } = result;
        const { subscriptions: ours, ...rest } = await host.request(method, params);
        answers.push({ ...rest, subscriptions: new Set(ours) });
        recorded.push({ ...introduction, name: 'sample', subscriptions: new Set(subscriptions) });
      } else if (result === undefined) {
        const answer = host.request(method, { ...params, timeoutMillis: 100 });
        answers.push(await answer.catch(({ data }) => data.reason));
        recorded.push('intercept_timeout');
      } else {
        const stream = script.streams.find(({ streamId }) => streamId === params.streamId);
        answers.push(await host.request(method, params));
        // The recorded extension said yes to the cancel of a stream that had ended.
        recorded.push(method.endsWith('cancel') ? { cancelled: stream.cancelled === true } : result);
        if (!method.endsWith('open')) continue;
        const arrived = () =>
          essence(host.chunkFrames(stream.streamId).map((chunkFrame) => chunkFrame.params.chunk));
        if (stream.cancelled) await host.until(() => arrived().text === essence(stream.chunks).text);
        else await host.streamed(stream.streamId);
        answers.push(arrived());
        recorded.push(essence(stream.chunks));
      }
    }
    expect(answers).toEqual(recorded);
    expect(await host.exited).toBe(0);

    // Every payload reached its handler, in order, with nothing missing that its type promises.
    const handled = host.stderr
      .trim()
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
    const sentAs = (method) =>
      fromHost.filter((frame) => frame.method === method).map(({ params }) => params.event);
    const handledAs = (role) => handled.filter(([as]) => as === role).map(([, point]) => point);
    expect(handledAs('intercept')).toEqual(sentAs('extension/intercept'));
    expect(handledAs('observe')).toEqual(sentAs('extension/event'));
    for (const [, point, payload] of handled) {
      expect(decode(standardHooks[point].payload, payload, point)).toEqual({ value: payload });
    }
  });
});
