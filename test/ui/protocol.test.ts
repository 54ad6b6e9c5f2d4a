import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { methods } from '../../src/protocol/v2/methods.js';
import { plainExtension } from '../support/extensions.js';
import { collect, startedHost } from '../support/hosts.js';
import { frontEnd } from './support.js';

const folder = process.env.PILLION_FIXTURES && join(process.env.PILLION_FIXTURES, 'reasonix');
if (!folder) console.warn('Skipped: the replay of recorded UI frames. PILLION_FIXTURES is not set.');

/** The requests that one side made in a recording, each with the other side's answer. */
function exchanges(file: string, from: 'host' | 'extension') {
  const lines = readFileSync(join(folder!, `${file}.ndjson`), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  return lines
    .filter((line) => line.from === from && line.frame?.method?.match(/^host\/|\/ui\//))
    .map(({ frame: request }) => ({
      request,
      answer: lines.find((line) => line.from !== from && line.frame?.id === request.id && !line.frame.method)
        ?.frame,
    }));
}

const gist = ({ result, error }) => result ?? { code: error.code };

test.skipIf(!folder).each(['ui-publish-and-errors', 'ui-request-and-action', 'form-compaction-rotate'])(
  'the host answers and sends what Reasonix did in %s',
  async (file) => {
    const fromExtension = exchanges(file, 'extension').filter(({ answer }) => answer);
    const fromHost = exchanges(file, 'host');
    const script = {
      requests: fromExtension.map(({ request }) => request),
      results: Object.fromEntries(fromHost.map(({ request, answer }) => [request.method, answer.result])),
    };
    const probe = plainExtension(
      'probe',
      `hello: script.results['extension/ui/action'] ? { uiActions: [{ actionId: 'demo' }] } : {},
       seen: ({ method, params }) => void (method === 'extension/initialize' && (sessionId = params.session.sessionId)),
       on: {
         ...Object.fromEntries(Object.entries(script.results).map(([method, result]) => [method, (params) => (note(params), result)])),
         async 'extension/initialized'() {
           for (const { method, params } of script.requests)
             note(await request(method, params.sessionId === 'boot-1' ? { ...params, sessionId } : params));
           note('done');
         },
       }`,
      {
        before: `import { appendFileSync } from 'node:fs';
          const script = ${JSON.stringify(script)};
          let sessionId;
          const note = (what) => what === 'done' ? console.error(what) : appendFileSync(new URL('notes.log', import.meta.url), JSON.stringify(what).replaceAll(sessionId, 'boot-1') + '\\n');`,
      },
    );
    rmSync(join(probe.path, 'pillion.json'));
    // In this format only actions need the capability.
    const capabilities = script.results['extension/ui/action'] ? ['ui'] : [];
    const runtime = { command: process.execPath, args: [join(probe.path, 'index.mjs')], capabilities };
    probe.write(
      'reasonix-plugin.json',
      JSON.stringify({ apiVersion: 'reasonix.io/plugin/v2', name: 'probe', version: '1.0.0', runtime }),
    );

    const given = fromExtension.filter(({ request }) => request.method === 'host/ui/request');
    const { host, seen } = await startedHost([probe], {
      ui: { ask: () => given.shift()?.answer.result.values },
    });
    const front = frontEnd(host);
    await seen('log', ({ message }) => message === 'done');
    const shown = front.state();
    for (const {
      request: { params },
      answer,
    } of fromHost) {
      const result = params.actionId
        ? host.ui.invoke(`/probe:${params.actionId}`, { args: params.args })
        : host.ui.submit(`probe:${params.surfaceId}`, params.values);
      expect(await result).toEqual(answer.result);
    }

    const notes = readFileSync(join(probe.path, 'notes.log'), 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    const answers = notes.slice(0, fromExtension.length);
    expect(answers.map(gist)).toEqual(fromExtension.map(({ answer }) => gist(answer)));
    fromExtension.forEach(({ answer }, index) =>
      expect(answers[index]).toMatchObject(answer.error?.data ? { error: { data: answer.error.data } } : {}),
    );
    expect(notes.slice(fromExtension.length)).toEqual(fromHost.map(({ request }) => request.params));
    expect(
      [shown.statuses['probe:st'], shown.cards[0], shown.notifications[0], shown.form].map(
        (surface) => surface?.payload,
      ),
    ).toEqual(script.requests.slice(0, 4).map(({ params }) => params.payload));
  },
);

test('the host speaks all 16 methods with a plain peer', async () => {
  const peer = plainExtension(
    'peer',
    `seen: ({ method }) => method && used.add(method),
     on: {
       'extension/initialize'({ session: { sessionId, generation } }) {
         fence = { sessionId, generation, surfaceId: 's', payload: { fields: [] } };
         return { protocolVersion: '2', name: 'peer', version: '1.0.0', stateSchemaVersion: 0, uiActions: [{ actionId: 'show' }], providers: [{ ref: 'plugin/peer/fake/echo' }] };
       },
       async 'extension/intercept'({ externalized: [{ contentRef }] }) {
         await call('host/content/read', { contentRef, offset: 0 });
         return { decision: 'continue' };
       },
       'extension/provider/catalog': () => ({ providers: [] }),
       'extension/provider/stream/open'({ streamId, request }) {
         notify('extension/provider/stream/chunk', { streamId, seq: 1, chunk: { type: 'text', text: 'hi' } });
         if (request.maxTokens === 1) notify('extension/provider/stream/end', { streamId, lastSeq: 1 });
         return { accepted: true };
       },
       async 'extension/ui/action'() {
         await call('host/ui/publish', { ...fence, kind: 'form' });
         await call('host/ui/request', { ...fence, kind: 'confirm' });
         return { accepted: true };
       },
       'extension/ui/submit': () => ({ accepted: true }),
       'extension/shutdown': () => (console.error([...used].join(' ')), { accepted: true }),
     }`,
    {
      before: `const used = new Set(); let fence;
        const call = async (method, params) => (await request(method, params)).result && used.add(method);`,
      runtime: { intercepts: ['input.receive'], capabilities: ['ui', 'providers'] },
    },
  );
  const { host, seen, events } = await startedHost([peer]);
  const model = 'plugin/peer/fake/echo';

  await host.intercept('input.receive', { text: 'a'.repeat(70_000) });
  host.emit('input.receive', { text: 'hi' });
  host.resourcesChanged(['AGENTS.md']);
  expect(await collect(host.stream(model, { messages: [], maxTokens: 1 }))).toEqual([
    { type: 'text', text: 'hi' },
  ]);
  const endless = host.stream(model, { messages: [] })[Symbol.asyncIterator]();
  await endless.next();
  await endless.return?.();
  await host.ui.invoke('/peer:show');
  await host.ui.submit('peer:s', {});
  await host.stop();

  // The stream that arrived whole is the proof of these two.
  const used = [
    'extension/provider/stream/chunk',
    'extension/provider/stream/end',
    ...(await seen('log')).message.split(' '),
  ];
  expect(used).toHaveLength(16);
  expect(used.sort()).toEqual(
    Object.keys(methods)
      .filter((method) => !method.startsWith('pillion/'))
      .sort(),
  );
  expect(events.filter(({ type }) => type === 'warning')).toEqual([]);
});
