import { expect, test, vi } from 'vitest';
import { authenticateProvider, discoverProviders, notifyModelSelected } from '../../src/entries/index.js';
import { legacyViews } from '../../src/entries/openclaw.js';
import { rejection, startedHost } from '../support/hosts.js';
import { logsOf, plugin } from './plugins.js';

test("a provider's setup asks through the host's UI", async () => {
  const { path } = plugin(
    'cloud',
    `const { buildOauthProviderAuthResult } = require('openclaw/plugin-sdk');
     api.registerProvider({
       id: 'acme', label: 'Acme', aliases: ['acme-ai'], pluginId: 'cloud',
       auth: [{
         id: 'login', label: 'Log in', kind: 'oauth',
         async run({ prompter, openUrl, config }) {
           const options = [{ value: 1, label: 'Region' }, { value: 2, label: 'Region' }];
           const progress = prompter.progress('Working');
           const region = await prompter.select({ message: 'Where?', options, initialValue: 2 });
           const all = await prompter.multiselect({ message: 'Also?', options });
           const isSure = await prompter.confirm({ message: 'Sure?' });
           await openUrl('https://acme.example/login');
           const access = await prompter.text({ message: 'Code', validate: (it) => (it.length < 6 ? 'Too short' : undefined) });
           await prompter.note('Done', 'Acme');
           progress.stop();
           return buildOauthProviderAuthResult({ providerId: 'acme', defaultModel: 'acme/one', access, refresh: null, notes: [JSON.stringify([region, all, isSure, config])] });
         },
         async runNonInteractive({ opts, config, resolveApiKey, toApiKeyCredential }) {
           const resolved = await resolveApiKey({ flagValue: opts.key, envVar: 'ACME_KEY' });
           return { ...config, acme: toApiKeyCredential({ provider: 'acme', resolved }) };
         },
       }],
       discovery: { order: 'simple', run: async ({ resolveProviderApiKey }) => ({ provider: { keys: [resolveProviderApiKey().apiKey, resolveProviderApiKey('other').apiKey] } }) },
       onModelSelected: async ({ model }) => api.logger.info('chose ' + model),
       formatApiKey: ({ access }) => 'Bearer ' + access,
       refreshOAuth: async (credential) => ({ ...credential, access: 'renewed' }),
     });`,
  );
  const answers: unknown[] = ['Region #2', ['Region'], true, 'abc', 'abcdef'];
  const ask = vi.fn((_question) => (answers.length > 0 ? { value: answers.shift() } : undefined));
  const openUrl = vi.fn();
  const { host, seen } = await startedHost([path], {
    ui: { ask },
    openclaw: { config: { a: 1 } },
    contributions: { providerSetup: { openUrl } },
  });

  expect(await host.invoke('providerSetup', 'acme-ai', {})).toEqual({
    profiles: [
      { profileId: 'acme:default', credential: { type: 'oauth', provider: 'acme', access: 'abcdef' } },
    ],
    configPatch: { agents: { defaults: { models: { 'acme/one': {} } } } },
    defaultModel: 'acme/one',
    notes: ['[2,[1],true,{"a":1}]'],
  });
  expect([ask.mock.calls[0]?.[0].fields[0].default, ask.mock.calls[4]?.[0].title]).toEqual([
    'Region #2',
    'Too short',
  ]);
  expect(openUrl.mock.calls[0]?.[0]).toBe('https://acme.example/login');
  expect(await authenticateProvider(host, 'acme')).toBeUndefined();
  expect(await host.invoke('providerSetup', 'acme', { nonInteractive: { key: 'k' } })).toMatchObject({
    configPatch: { a: 1, acme: { type: 'api_key', provider: 'acme', key: 'k' } },
  });

  expect((await discoverProviders(host, { apiKeyOf: () => 'own' })).providers).toEqual({
    acme: { keys: ['own', null] },
  });
  await notifyModelSelected(host, 'acme/one');
  await seen('log', ({ message }) => message === 'chose acme/one');
  const credential = { access: 'old' };
  expect(await host.invoke('providerSetup', 'acme', { credential }, { operation: 'formatApiKey' })).toBe(
    'Bearer old',
  );
  expect(await host.invoke('providerSetup', 'acme', { credential }, { operation: 'refreshOAuth' })).toEqual({
    access: 'renewed',
  });
  expect(legacyViews(host).providers).toMatchObject([
    { pluginId: 'cloud', provider: { id: 'acme', auth: [{ id: 'login' }] } },
  ]);
});

test('a channel runs its accounts, and a context engine and a memory take their places', async () => {
  const { path } = plugin(
    'chat',
    `api.registerChannel({ plugin: {
       id: 'pager', meta: { label: 'Pager' }, capabilities: { media: false }, pairing: {},
       config: { listAccountIds: (cfg) => Object.keys(cfg.pager), resolveAccount: (cfg, id) => cfg.pager[id] },
       outbound: { resolveTarget: ({ to }) => ({ ok: true, to: '#' + to }), sendText: async ({ to, text, replyToId }) => ({ messageId: [to, text, replyToId].join() }) },
       gateway: {
         async startAccount({ receive, account, abortSignal }) {
           await receive({ from: 'ada', text: account.greeting });
           await new Promise((resolve) => (abortSignal.onabort = resolve));
         },
         stopAccount: async ({ accountId, log }) => log.info('stopped ' + accountId),
       },
     } });
     api.registerContextEngine('tail', async () => ({
       info: { name: 'Tail' },
       seen: [],
       async ingest({ message }) { return { ingested: this.seen.push(message) > 0 }; },
       async assemble() { return { messages: this.seen.slice(-1), estimatedTokens: 1 }; },
       async compact() { return { ok: true, compacted: false }; },
     }));`,
    { kind: 'memory' },
  );
  const onMessage = vi.fn();
  const config = { pager: { home: { greeting: 'hi' }, work: { enabled: false } } };
  const { host, events, seen, report } = await startedHost([path], {
    openclaw: { config },
    contributions: { channels: { onMessage } },
  });
  expect([report.diagnostics, logsOf(events)]).toEqual([
    undefined,
    [expect.stringContaining('never called: pairing')],
  ]);

  await vi.waitFor(() => expect(onMessage).toHaveBeenCalled(), { timeout: 20_000 });
  const [{ plugin: channel }] = legacyViews(host).channels;
  expect(await channel.outbound.sendText({ to: 'ops', text: 'up', replyToId: '7' })).toEqual({
    messageId: '#ops,up,7',
  });
  expect(
    (await rejection(host.invoke('channels', 'pager', { to: 'ops', mediaUrl: 'a.png' }))).message,
  ).toContain('no outbound.sendMedia');

  for (const message of ['one', 'two'])
    await host.invoke('contextEngines', 'tail', { sessionId: 's', message }, { operation: 'ingest' });
  expect(await host.invoke('contextEngines', 'tail', { sessionId: 's', messages: [] })).toMatchObject({
    messages: ['two'],
  });
  expect(host.list('memory')).toMatchObject([{ id: 'chat' }]);

  await host.reload({ extensions: [] });
  await seen('log', ({ message }) => message === 'stopped home');
  expect(onMessage.mock.calls.map(([message]) => message)).toEqual([
    { channel: 'pager', accountId: 'home', from: 'ada', text: 'hi' },
  ]);
});
