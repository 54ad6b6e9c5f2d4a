import { chmodSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import * as z from 'zod/mini';
import { defineHookPoint } from '../../src/entries/contract.js';
import { guardPuppet, puppetHost, started, type PuppetOptions } from '../host/puppet.js';
import { plainExtension } from '../support/extensions.js';
import { collect, rejection } from '../support/hosts.js';

const capability = (id: string) => ({ namespace: 'plugin/guard', kind: 'store', id, version: '1.0.0' });
const providers = { capabilities: ['providers'] };
const undeclared = 'capability_not_declared';

test.each<[string, PuppetOptions, RegExp, string?]>([
  ['an unknown field', { hello: { colour: 'red' } }, /result: Unrecognized key: "colour"/],
  ['a missing field', { hello: { stateSchemaVersion: undefined } }, /result\.stateSchemaVersion/],
  ['a null', { hello: { subscriptions: null } }, /result\.subscriptions/],
  ['a blank name', { hello: { name: ' ' } }, /result\.name: must not be blank/],
  ['version "2.0"', { hello: { protocolVersion: '2.0' } }, /"2\.0", and this host "2"/, 'protocol_error'],
  ['version 3', { hello: { protocolVersion: '3' } }, /"3", and this host "2"/, 'unsupported_version'],
  ['another point', { hello: { subscriptions: ['tool.before'] } }, /hook point "tool\.before"/, undeclared],
  ['a slot', { hello: { replaces: ['context'] } }, /slot "context"/, undeclared],
  ['a model', { hello: { providers: [{ ref: 'plugin/guard/a/b' }] } }, /capability "providers"/, undeclared],
  [
    "another's model",
    { runtime: providers, hello: { providers: [{ ref: 'plugin/guardian/a/b' }] } },
    /not its own/,
    undeclared,
  ],
  ['an action', { hello: { uiActions: [{ actionId: 'go' }] } }, /capability "ui"/, undeclared],
  [
    'another capability',
    { top: { provides: [capability('a')] }, hello: { provides: [capability('b')] } },
    /"plugin\/guard\/store\/b"/,
    undeclared,
  ],
])('a handshake with %s is refused', async (_, options, message, reason) => {
  const peer = guardPuppet(options);
  const error = await rejection(puppetHost([peer]).host.start());
  expect(error).toMatchObject({
    code: 'HANDSHAKE_FAILED',
    extension: 'guard',
    message: expect.stringMatching(message),
  });
  expect(error.details?.reason).toBe(reason);
  expect(peer.paramsOf('extension/initialized')).toEqual([]);
});

test("a sidecar's own refusal is quoted", async () => {
  const peer = guardPuppet();
  peer.on['extension/initialize'] = (_, { id }) =>
    void peer.send({ id, error: { code: -32603, message: 'no licence' } });
  expect(await rejection(puppetHost([peer]).host.start())).toMatchObject({
    code: 'HANDSHAKE_FAILED',
    message: expect.stringContaining('no licence'),
  });
});

test.each([
  ['request', { id: 1, method: 'host/content/read', params: {} }],
  ['notification', { method: 'extension/provider/stream/end', params: {} }],
])('a %s before the handshake is over fails the start, naming the method', async (_, frame) => {
  const peer = guardPuppet();
  const greet = peer.on['extension/initialize']!;
  peer.on['extension/initialize'] = (...given) => (peer.send(frame), greet(...given));
  expect(await rejection(puppetHost([peer]).host.start())).toMatchObject({
    code: 'HANDSHAKE_FAILED',
    message: expect.stringContaining(`"${frame.method}" before the handshake`),
  });
});

test('routing follows the manifest; name, version and unknown features are not checked', async () => {
  const hello = {
    name: 'other',
    version: '9',
    subscriptions: [],
    provides: [capability('a')],
    pillion: { features: ['teleport'], more: 1 },
  };
  const { host } = await started([guardPuppet({ hello }).answers({ decision: 'block' })]);
  expect((await host.intercept('input.receive', { text: 'hi' })).by).toBe('guard');
});

test("a plain peer gets a host's own point only if its handshake names it", async () => {
  const hooks = { 'note.save': defineHookPoint({ payload: z.object({}) }) };
  const runtime = { intercepts: ['note.save'] };
  const refused = await rejection(puppetHost([guardPuppet({ runtime })], { hooks }).host.start());
  expect(refused.message).toContain('"note.save" in its manifest, but not in its handshake');
  const willing = guardPuppet({ runtime, hello: { subscriptions: ['note.save'] } }).answers({
    decision: 'block',
  });
  const { host } = await started([willing], { hooks });
  expect((await host.intercept('note.save', {})).ok).toBe(false);
});

test('a plain peer sees only the methods and fields of v2, and cannot use an addition', async () => {
  const peer = guardPuppet({
    runtime: { intercepts: ['tool.before'], ...providers },
    hello: { providers: [{ ref: 'plugin/guard/a/b', model: 'b' }] },
  });
  const { host } = await started([peer], { health: { intervalMs: 1 } });
  const tagged = { scope: 'ada', meta: { turn: 1 } };
  await host.intercept('tool.before', { name: 'ls' }, tagged);

  peer.answers({ decision: 'replace', patch: { name: 'rm' } });
  expect((await rejection(host.intercept('tool.before', { name: 'ls' }))).message).toContain(
    '"patch" feature',
  );
  expect((await peer.request('pillion/service/call', { service: 'state', method: 'keys' })).error.code).toBe(
    -32601,
  );

  const controller = new AbortController();
  const { signal } = controller;
  peer.answers(undefined);
  const abandoned = [
    rejection(host.intercept('tool.before', { name: 'ls' }, { signal })),
    rejection(collect(host.stream('plugin/guard/a/b', { messages: [] }, { ...tagged, signal }))),
  ];
  const { streamId } = (await peer.got('extension/provider/stream/open')).params;
  const chunk = { type: 'text', text: 'x'.repeat(300_000) };
  peer.send({ method: 'extension/provider/stream/chunk', params: { streamId, seq: 1, chunk } });
  await peer.roundTrip();
  controller.abort();
  await Promise.all(abandoned);
  host.resourcesChanged(['a.md']);
  await host.stop();

  const intercept = (seq: number) => [
    'extension/intercept',
    { event: 'tool.before', seq, payload: { name: 'ls', arguments: '' }, timeoutMillis: 5000 },
  ];
  const sent = peer.frames.filter(({ method }) => method).map(({ method, params }) => [method, params]);
  expect(sent).toEqual([
    [
      'extension/initialize',
      {
        protocolVersion: '2',
        protocolId: 'reasonix.extension.v2',
        manifest: { intercepts: ['tool.before'], capabilities: ['providers'] },
        session: { sessionId: host.snapshot().hostId, generation: 1, workspaceRoot: process.cwd() },
        capabilities: {
          contentRefs: true,
          uiHost: 'headless',
          protocolVersion: '2',
          dependencySchemaVersion: 1,
        },
        dependencySchemaVersion: 1,
      },
    ],
    ['extension/initialized', {}],
    ['extension/provider/catalog', {}],
    intercept(1),
    ['extension/event', { event: 'tool.before', payload: { name: 'ls', arguments: '' } }],
    intercept(2),
    intercept(3),
    [
      'extension/provider/stream/open',
      {
        streamId: expect.stringMatching(/^es_[0-9a-f]{24}$/),
        providerRef: 'plugin/guard/a/b',
        model: 'b',
        request: { messages: [], tools: [], maxTokens: 0 },
        seqBase: 1,
      },
    ],
    ['extension/provider/stream/cancel', { streamId }],
    ['extension/resources/changed', { paths: ['a.md'] }],
    ['extension/shutdown', { timeoutMillis: 5000 }],
  ]);
});

test('a reasonix-plugin.json sidecar runs unmodified', async () => {
  const members = `on: { 'extension/intercept': () => ({ decision: 'block', reason: process.env.REASONIX_PLUGIN_NAME }) }`;
  const legacy = plainExtension('legacy', members);
  const script = join(legacy.path, 'index.mjs');
  legacy.write('index.mjs', `#!/usr/bin/env node\n${readFileSync(script, 'utf8')}`);
  chmodSync(script, 0o755);
  rmSync(join(legacy.path, 'pillion.json'));
  const runtime = { command: '${REASONIX_PLUGIN_ROOT}/index.mjs', intercepts: ['input.receive'] };
  legacy.write(
    'reasonix-plugin.json',
    JSON.stringify({ apiVersion: 'reasonix.io/plugin/v2', name: 'legacy', runtime }),
  );
  const { host } = await started([legacy]);
  expect(await host.intercept('input.receive', { text: 'hi' })).toMatchObject({
    ok: false,
    reason: 'legacy',
  });
});
