import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Loose } from '../host/puppet.js';
import { rejection } from '../support/hosts.js';
import { productizeExtension, productizeHost } from './peer.js';

const folder = process.env.PILLION_FIXTURES && join(process.env.PILLION_FIXTURES, 'productize');
if (!folder) console.warn('Skipped: the replay of Productize frames. PILLION_FIXTURES is not set.');

/** A real process that gives the recorded answers, and the recorded host's requests with those answers. */
function replay(name: string) {
  const lines = readFileSync(join(folder!, `${name}.ndjson`), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const exchanges = lines.flatMap(({ from, frame }, at) => {
    if (from !== 'host' || !frame.method) return [];
    const answer = lines
      .slice(at)
      .find((it) => it.from !== from && it.frame.id === frame.id && !it.frame.method);
    return answer ? { ...frame, answer: answer.frame } : [];
  });
  const first = (method: string) => exchanges.find((exchange) => exchange.method === method);
  const { params, answer } = first('initialize');
  const hooks = answer.result?.supported_hook_events ?? [];
  const early = lines.find(({ frame }) => frame.method === 'host.events.subscribe')?.frame;
  const answering = (method: string) => `${method}(_, { id }) {
    send({ ...recorded.${method}.shift(), id });
    ${method === 'initialize' && early ? `send(${JSON.stringify(early)});` : ''}
    return new Promise(() => {});
  }`;
  const methods = ['initialize', 'execute_hook', 'on_event', 'shutdown'];
  const answers = methods.map((it) => [
    it,
    exchanges.filter(({ method }) => method === it).map((one) => one.answer),
  ]);
  const extension = productizeExtension(params.extension.name, methods.map(answering).join(), {
    hooks,
    capabilities: params.granted_capabilities,
    flavor: params.compozy_version ? 'compozy' : 'productize',
    subprocess: { shutdown_timeout: '10s' },
    before: `const recorded = ${JSON.stringify(Object.fromEntries(answers))};`,
  });
  const made = productizeHost([{ ...extension, required: true }], { productize: { runId: 'run-1' } });
  return { ...made, extension, exchanges, first };
}

test
  .skipIf(!folder)
  .each([
    'ts-prompt-decorator',
    'compozy-ts-prompt-decorator',
    'ts-lifecycle-observer',
    'ts-handler-throws',
    'ts-events',
  ])('the host can take the place of the recorded one in %s', async (name) => {
  const { extension, exchanges, first, warnings, ...made } = replay(name);
  const host: Loose = made.host;
  await host.start();
  host.publish('not.subscribed');
  const stamp = { seq: expect.any(Number), ts: expect.any(String) };
  const calls = exchanges.filter(({ method }) => method === 'execute_hook' || method === 'on_event');
  for (const { method, params, answer } of calls) {
    const { hook, payload, event } = params;
    if (event) host.publish(event.kind, event.payload);
    const result = hook && (await host.intercept(hook.event, payload));
    await host.flush();
    expect(result?.payload ?? {}).toMatchObject({ ...payload, ...answer.result?.patch });
    expect(extension.paramsOf(method).at(-1)).toMatchObject(
      hook ? { hook, payload } : { event: { ...event, ...stamp } },
    );
  }
  await host.stop();

  const { params: offered } = first('initialize');
  const [initialize, ...later] = extension.frames().filter(({ method }) => method);
  expect(initialize.params).toEqual({
    ...offered,
    extension: { ...offered.extension, version: '1.0.0' },
    runtime: { ...offered.runtime, workspace_root: expect.any(String) },
  });
  expect([initialize.id, later[0].id, later.length]).toEqual([1, 1, calls.length + 1]);
  expect(later.at(-1).params).toEqual(first('shutdown').params);
  expect(warnings().map(({ details }) => details!.data)).toEqual(
    calls.flatMap(({ answer }) => answer.error?.data ?? []),
  );
});

test.skipIf(!folder).each(['ts-initialize-denied', 'ts-initialize-bad-version'])(
  'the refusal in %s fails the start, with its code and data',
  async (name) => {
    const { host, first } = replay(name);
    const { code, data } = first('initialize').answer.error;
    expect(await rejection(host.start())).toMatchObject({
      code: 'HANDSHAKE_FAILED',
      details: { wireCode: code, data },
    });
  },
);
