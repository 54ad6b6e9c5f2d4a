import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { firstValueFrom } from 'rxjs';
import { expect, onTestFinished, test } from 'vitest';
import * as z from 'zod/mini';
import { defineService } from '../../src/entries/contract.js';
import { createHost, implementService } from '../../src/entries/index.js';
import {
  FakeSidecars,
  SimulatedClock,
  startTestHost,
  type TestHostOptions,
} from '../../src/entries/testing.js';
import { appends, onInput, sdkExtension } from '../support/extensions.js';
import { collect, isRunning, rejection } from '../support/hosts.js';

async function start(options: TestHostOptions) {
  const host = await startTestHost(options);
  onTestFinished(() => host.stop());
  return host;
}

const tagging = (tag: string) => ({
  'input.receive': ({ text }: { text: string }) => ({
    decision: 'replace' as const,
    patch: { text: text + tag },
  }),
});

test('the clock fires timers in order, also those set by a timer, and none that was cleared', async () => {
  const clock = new SimulatedClock();
  const fired: string[] = [];
  const note = (name: string) => () => fired.push(`${name}@${clock.now()}`);
  clock.setTimeout(note('late'), 101);
  clock.setTimeout(note('second'), 50);
  clock.setTimeout(() => void Promise.resolve().then(() => clock.setTimeout(note('first'), 10)), 10);
  clock.clearTimeout(clock.setTimeout(note('cleared'), 1));
  await clock.advance(100);
  expect([fired, clock.now(), clock.pending]).toEqual([['first@20', 'second@50'], 100, 1]);
  expect([await clock.next(), await clock.next()]).toEqual([true, false]);
  expect((await rejection(clock.advance(Number.NaN))).code).toBe('INVALID_OPTIONS');
});

test('fakes serve any host over the real wire, and an edit reaches only new processes', async () => {
  const fakes = new FakeSidecars();
  const tagger = fakes.add({ name: 'tagger', intercept: tagging(' one') });
  const host = createHost({
    extensions: [tagger.path],
    launcher: fakes.launcher,
    home: join(fakes.folder, '.h'),
  });
  await host.start();
  const pin = host.pin();
  tagger.edit({ intercept: tagging(' two') });
  await host.reload();
  expect((await pin.intercept('input.receive', { text: 'hi' })).payload.text).toBe('hi one');
  expect((await host.intercept('input.receive', { text: 'hi' })).payload.text).toBe('hi two');
  expect(tagger.process.received.map(({ method }) => method)).toEqual([
    'extension/initialize',
    'extension/initialized',
    'extension/intercept',
  ]);
  tagger.breakManifest();
  expect((await host.reload()).failed[0]?.error.code).toBe('MANIFEST_INVALID');
  await host.stop();
  expect(fakes.running).toEqual([]);
  expect(() => fakes.add({ name: '../outside' })).toThrow('cannot be named');
  expect(() => fakes.get('taggr')).toThrow('"tagger"');
  fakes.dispose();
  expect(existsSync(fakes.folder)).toBe(false);
});

test('a frozen fake times a call out on the simulated clock, and does not hold up the stop', async () => {
  const clock = new SimulatedClock();
  const host = await start({
    clock,
    extensions: [{ name: 'guard', required: true, intercept: tagging('!') }],
  });
  host.fake('guard').process.freeze();
  const failure = rejection(host.intercept('input.receive', { text: 'hi' }));
  await clock.advance(5_000);
  expect((await failure).code).toBe('CALL_TIMEOUT');
  await host.stop();
  expect(clock.pending).toBe(0);
});

test('a fake streams, observes, calls services and fails as its script says', async () => {
  const notes = defineService({
    name: 'notes',
    methods: { scope: { params: z.object({}), result: z.string() } },
  });
  const observed: string[] = [];
  const host = await start({
    services: [implementService(notes, { scope: (_, { scope }) => scope ?? 'none' })],
    extensions: [
      {
        name: 'model',
        runtime: { capabilities: ['notes'] },
        observe: { 'tool.before': ({ name }) => observed.push(name) },
        intercept: { 'input.receive': () => Promise.reject(new Error('scripted')) },
        providers: {
          'fake/scope': {
            async *stream(_, { callService }) {
              yield { type: 'text', text: String(await callService('notes', 'scope')) };
            },
          },
          'fake/endless': {
            *stream() {
              for (;;) yield { type: 'text', text: 'more' };
            },
          },
        },
      },
    ],
  });
  const request = { messages: [] };
  expect(await collect(host.stream('plugin/model/fake/scope', request, { scope: 'ann' }))).toEqual([
    { type: 'text', text: 'ann' },
  ]);
  expect((await firstValueFrom(host.stream('plugin/model/fake/endless', request))).text).toBe('more');
  host.emit('tool.before', { name: 'bash' });
  await host.flush();
  expect(observed).toEqual(['bash']);
  expect((await host.intercept('input.receive', { text: 'hi' })).skipped).toEqual([
    { extension: 'model', code: 'EXTENSION_ERROR' },
  ]);
  expect((await rejection(host.fake('model').process.callService('nodes', 'scope'))).code).toBe(
    'UNKNOWN_SERVICE',
  );
});

test('a test host runs a real extension beside a fake, crashes it, and leaves nothing behind', async () => {
  const real = sdkExtension('real', appends(' real'), { runtime: onInput });
  const host = await start({ extensions: [real.path, { name: 'fake', intercept: tagging(' fake') }] });
  const isReady = (event: { extension: string; state: string }) =>
    event.extension === 'real' && event.state === 'ready';
  const first = await host.waitFor('sidecar.state', isReady);
  await host.crash('real');
  expect((await host.intercept('input.receive', { text: 'hi' })).payload.text).toBe('hi fake real');
  const second = await host.waitFor('sidecar.state', isReady);
  expect([first.restarts, second.restarts, host.status('real').pid]).toEqual([0, 1, second.pid]);
  expect((await rejection(host.waitFor('warning', () => false, 1))).message).toContain(
    'The last events were',
  );

  await host.stop();
  expect([isRunning(second.pid!), existsSync(host.fake('fake').path)]).toEqual([false, false]);
  expect((await rejection(host.waitFor('warning', () => false))).code).toBe('HOST_STOPPED');
});

test("a test host that cannot start rejects with the extension's own error", async () => {
  const broken = sdkExtension('broken', 'this is not JavaScript');
  expect((await rejection(startTestHost({ extensions: [broken.path] }))).message).toContain('SyntaxError');
});
