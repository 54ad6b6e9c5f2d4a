import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  authenticateProvider,
  discoverProviders,
  mergeConfigPatch,
  notifyModelSelected,
  parseModelRef,
  providerChoices,
  standardKinds,
  withDefaultModel,
} from '../../src/entries/index.js';
import { checkDescriptor } from '../../src/manifest/contribution-check.js';
import { connect, inspected } from '../inspect/support.js';
import { scratch, sdkExtension } from '../support/extensions.js';
import { rejection, startedHost } from '../support/hosts.js';

const providers = (name, members) =>
  sdkExtension(name, `providerSetup: { ${members} }, intercept: { 'input.receive'() {} }`, {
    top: { contributes: { providerSetup: '*' } },
    runtime: { capabilities: ['ui'], intercepts: ['input.receive'] },
  });

const SIGN_IN = 'https://acme.invalid/auth?state=Zk3x9Qp7Lm2Vb8Nw4Rt6Yh1Jc5Gd0Fs';
const acme = `Acme: {
  label: 'Acme', aliases: ['ac'],
  wizard: { onboarding: { groupLabel: 'Clouds' }, modelPicker: { hint: 'hosted', methodId: 'WEB' } },
  auth: [
    { id: 'key', label: 'API key', kind: 'api_key',
      async run(_, ctx) {
        const key = await ctx.ui.input('Paste it', { default: 'earlier words' });
        if (key === undefined) return;
        ctx.log.info('heard ' + key);
        console.error('printed ' + key);
        await ctx.ui.notify('using ' + key);
        await ctx.ui.form('keys', { title: 'Saved ' + key, fields: [{ key: 'spare', kind: 'input', secret: true, default: 'spare phrase' }] });
        if (key.startsWith('wrong')) throw new Error('refused ' + key);
        return { profiles: [{ profileId: 'acme:default', credential: { type: 'api_key', key } }],
          configPatch: JSON.parse('{"models":{"acme":{"list":["b"]}},"__proto__":{"polluted":1}}'),
          defaultModel: 'ACME/Big/v2', notes: ['done'] };
      },
      runNonInteractive: ({ nonInteractive }) => ({ defaultModel: nonInteractive.model }) },
    { id: 'KEY', label: 'Twice', kind: 'token', run() {} },
    { label: 'Nameless', kind: 'token', run() {} },
    { id: 'web', label: 'Browser', kind: 'oauth',
      async run({ url }, ctx) {
        await ctx.ui.confirm('Go on?');
        await ctx.openUrl(url);
        return { profiles: [{ profileId: 'web', credential: { type: 'oauth', access: 'gentle breeze' } }] };
      } },
  ],
  formatApiKey: ({ credential }) => 'Key ' + credential.access,
  refreshOAuth({ credential }) { throw new Error('stale: ' + credential.refresh + ', gentle breeze'); },
}`;

test("auth methods ask through the host's UI, and no secret shows in an event, an error or the inspector", async () => {
  let answer;
  const asked = [];
  const ask = (question, { scope }) => (asked.push({ ...question.fields[0], scope }), answer);
  const { host, events, seen } = await startedHost([providers('cloud', acme)], { ui: { ask } });
  const inspector = await inspected(host, { payloads: true });
  const page = await connect(inspector.url);
  expect(host.list('providerSetup')[0].auth.map(({ id }) => id)).toEqual(['key', 'web']);
  await seen('log', ({ message }) => message.includes('auth[1].id: is repeated'));
  await seen('log', ({ message }) => message.includes('auth[2].id: is missing'));
  expect(await authenticateProvider(host, 'acme')).toBeUndefined();

  answer = { value: 'purple monkey' };
  const config = { models: { acme: { list: ['a'], url: 'u' } }, theme: 'dark' };
  expect(await authenticateProvider(host, ' AC ', { method: 'api KEY', config }, { scope: 's1' })).toEqual({
    profiles: [{ profileId: 'acme:default', credential: { type: 'api_key', key: 'purple monkey' } }],
    configPatch: expect.anything(),
    config: { models: { acme: { list: ['b'], url: 'u' } }, theme: 'dark' },
    defaultModel: 'acme/Big/v2',
    notes: ['done'],
  });
  expect(asked.at(-1)).toMatchObject({ kind: 'input', secret: true, scope: 's1' });

  answer = { value: 'wrong horse' };
  expect((await rejection(host.invoke('providerSetup', 'acme', {}))).message).toContain('refused [redacted]');
  await authenticateProvider(host, 'acme', { method: 'web', url: SIGN_IN }, { scope: 's1' });
  const telling = { method: 'web', url: 'https://acme.invalid/in?k=purple+monkey' };
  expect((await rejection(authenticateProvider(host, 'acme', telling))).message).toContain('holds a secret');
  const credential = { type: 'oauth', access: 'quiet river', refresh: 'amber stone' };
  const operate = (operation) => host.invoke('providerSetup', 'acme', { credential }, { operation });
  expect(await operate('formatApiKey')).toBe('Key quiet river');
  expect((await rejection(operate('refreshOAuth'))).message).toContain('stale: [redacted], [redacted]');
  await host.intercept('input.receive', { text: 'the host sends purple monkey' });
  await page.seen('host', ({ event }) => event.type === 'intercept.finished');
  await host.stop();

  const shown = JSON.stringify(events);
  for (const text of [
    'heard [redacted]',
    'printed [redacted]',
    'using [redacted]',
    'Saved [redacted]',
    SIGN_IN,
  ])
    expect(shown).toContain(text);
  const file = join(scratch(), 'trace.ndjson');
  await inspector.saveTrace(file);
  const recordings = [readFileSync(file, 'utf8'), JSON.stringify(page.records)];
  for (const text of recordings) expect(text).toMatch(/Saved \[redacted\][^]*the host sends \[redacted\]/);
  for (const text of [shown, ...recordings])
    expect(text).not.toMatch(
      /purple.monkey|wrong horse|earlier words|gentle breeze|amber stone|spare phrase/,
    );
});

test('a sign-in outlasts a reload, opens only web pages, and is picked by id or label', async () => {
  const opened = [];
  let reloads = 0;
  const { host } = await startedHost([providers('cloud', acme)], {
    ui: { ask: async () => (reloads++ === 0 && (await host.reload({ force: true })), { value: true }) },
    contributions: { providerSetup: { openUrl: (url, context) => opened.push({ url, ...context }) } },
  });
  const signIn = (request) => authenticateProvider(host, 'acme', request, { scope: 's1' });
  expect((await signIn({ method: 'Browser', url: SIGN_IN })).profiles).toHaveLength(1);
  expect(host.snapshot().generation).toBe(2);
  expect((await rejection(signIn({ method: 'web', url: 'file:///notes.txt' }))).message).toContain(
    'http or https',
  );
  expect(opened).toEqual([{ url: SIGN_IN, extension: 'cloud', scope: 's1' }]);

  expect((await signIn({ nonInteractive: { model: 'small' } })).defaultModel).toBe('acme/small');
  expect((await rejection(signIn({ method: 'web', nonInteractive: {} }))).message).toContain(
    'needs a person',
  );
  const unknown = await rejection(signIn({ method: 'wep' }));
  expect([unknown.code, unknown.message]).toEqual([
    'INVALID_PAYLOAD',
    expect.stringMatching(/input\.method.*"web"/),
  ]);

  expect(providerChoices(host, 'onboarding')).toMatchObject([
    {
      id: 'acme:key',
      label: 'API key',
      provider: 'acme',
      method: 'key',
      group: { id: 'acme', label: 'Clouds' },
    },
    { id: 'acme:web', label: 'Browser', method: 'web' },
  ]);
  expect(providerChoices(host, 'modelPicker')).toMatchObject([
    { label: 'Acme', hint: 'hosted', method: 'web' },
  ]);
});

test('discovery goes by phase and label past failures, and a selected model reaches its provider alone', async () => {
  const provider = (id, label, order, run) => `'${id}': { label: '${label}', aliases: ['${id}-alias'],
    discovery: { order: ${JSON.stringify(order)}, run: ${run} },
    onModelSelected: ({ model }, ctx) => ctx.log.info('${id} told ' + model) }`;
  const local = providers(
    'local',
    [
      provider('last', 'A', undefined, `() => ({ providers: { 'Z.AI': { by: 'last' }, constructor: {} } })`),
      provider('hangs', 'A', 'paired', '() => new Promise(() => {})'),
      provider('throws', 'b', 'profile', `() => { throw new Error('no daemon'); }`),
      provider('odd', 'C', 'profile', `() => ({ provider: 7 })`),
      provider('none', 'A', 'profile', '() => {}'),
      provider(
        'Bedrock',
        'Z',
        'simple',
        `({ apiKey, config }) => ({ provider: { apiKey, config }, providers: { zai: {} } })`,
      ),
    ].join(),
  );
  const rival = providers('rival', provider('aws-bedrock', 'R', 'simple', '() => {}'));
  const { host, events } = await startedHost([local, rival]);
  expect(host.snapshot().diagnostics).toMatchObject([{ details: { claimants: ['local', 'rival'] } }]);

  const apiKeyOf = (id) => `key of ${id}`;
  const { providers: found, failed } = await discoverProviders(host, {
    config: { a: 1 },
    apiKeyOf,
    timeoutMs: 1500,
  });
  const order = events.filter(({ type }) => type === 'invoke.finished').map(({ id }) => id);
  expect(order).toEqual(['Bedrock', 'none', 'throws', 'odd', 'hangs', 'last']);
  expect(found).toEqual({
    'amazon-bedrock': { apiKey: 'key of amazon-bedrock', config: { a: 1 } },
    zai: { by: 'last' },
  });
  expect(failed.map(({ id, error }) => `${id} ${error.code}`)).toEqual([
    'throws EXTENSION_ERROR',
    'odd INVALID_RESULT',
    'hangs CALL_TIMEOUT',
  ]);
  expect((await rejection(discoverProviders(host, { signal: AbortSignal.abort() }))).code).toBe('ABORTED');

  expect(await notifyModelSelected(host, 'bedrock-alias/Nova')).toBe(true);
  expect(await notifyModelSelected(host, 'tiny', { defaultProvider: 'odd' })).toBe(true);
  expect(await notifyModelSelected(host, 'nobody/tiny')).toBe(false);
  expect(events.filter(({ source }) => source === 'log').map(({ message }) => message)).toEqual([
    'Bedrock told amazon-bedrock/Nova',
    'odd told odd/tiny',
  ]);
});

const method = { id: 'key', label: 'Key', kind: 'api_key' };

test.each([
  ['a/b', {}, 'p.id'],
  ['a', { label: undefined }, 'p.label'],
  ['a', { auth: [{ ...method, kind: 'magic' }] }, 'p.auth[0].kind'],
  ['a', { auth: [{ ...method, run: null }] }, 'p.auth[0].run: must be a function'],
  ['a', { auth: [method, { ...method, id: 'KEY' }] }, 'p.auth[1].id'],
  ['a', { discovery: { order: 'soon' } }, 'p.discovery.order'],
  ['a', { auth: [method], wizard: { modelPicker: { methodId: 'web' } } }, 'p.wizard.modelPicker.methodId'],
])('the provider %s with %j is refused at %s', async (id, fields, field) => {
  const { problem } = await checkDescriptor(standardKinds.providerSetup, id, { label: 'A', ...fields }, 'p');
  expect(problem).toContain(field);
});

test('a patch reaches no prototype and changes no argument, and a default model keeps its fallbacks', () => {
  const config = Object.freeze({ a: Object.freeze({ list: [1, 2], kept: 1 }), b: { c: 1 } });
  const patch = JSON.parse(
    '{"a":{"list":[{"__proto__":{"x":1}}],"constructor":{"prototype":{"x":1}}},"b":null,"toString":{"__proto__":{"x":1}}}',
  );
  expect(JSON.stringify(mergeConfigPatch(config, patch))).toBe(
    '{"a":{"list":[{}],"kept":1},"b":null,"toString":{}}',
  );
  expect(mergeConfigPatch(config, patch).toString.x).toBeUndefined();

  const model = { primary: 'a/old', fallbacks: ['b/x'] };
  expect(withDefaultModel({ agents: { defaults: { model } } }, 'a/new').agents.defaults.model).toEqual({
    ...model,
    primary: 'a/new',
  });
  expect(withDefaultModel({ model: 'a/old' }, 'a/new', ['model'])).toEqual({ model: { primary: 'a/new' } });
});

test('a model ref is split at its first slash', () => {
  expect(parseModelRef(' Z.AI / Org/GLM ')).toEqual({
    provider: 'zai',
    model: 'Org/GLM',
    ref: 'zai/Org/GLM',
  });
  expect(['', 'bare', '/m', 'p/'].map((ref) => parseModelRef(ref))).toEqual(Array(4).fill(undefined));
});
