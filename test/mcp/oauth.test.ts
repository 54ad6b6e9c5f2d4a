import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { once } from 'node:events';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { login, logout } from '../../src/dialects/mcp/remote/login.js';
import { scratch } from '../support/extensions.js';
import {
  listen,
  openPage,
  protectedServer,
  relayOptions,
  startRelay,
  tokenFolder,
} from './remote-servers.js';

async function signedIn(entry = {}) {
  const server = await protectedServer();
  const home = scratch();
  const mcp = { url: server.url, ...entry };
  const signIn = () => login({ ...relayOptions(mcp, { home }), show: (url) => void openPage(url) });
  await signIn();
  const file = join(
    tokenFolder(home),
    readdirSync(tokenFolder(home)).find((name) => name.endsWith('.json')),
  );
  return { server, home, mcp, file, signIn };
}

test.each(['/mcp', '/sse'])(
  'asks the host for a sign-in at %s, and keeps its headers for the server',
  async (path) => {
    const server = await protectedServer();
    const relay = startRelay(
      { url: server.origin + path, headers: { 'X-Tenant': 'ours' } },
      { open: openPage },
    );
    await relay.initialize();
    expect(await relay.call('hello')).toBe('hi');
    expect(relay.received[0].params).toMatchObject({ mode: 'url', _meta: { 'pillion/relatedRequest': 1 } });
    expect(server.signIns).toBe(1);
    const paths = server.requests.filter(({ headers }) => headers['x-tenant']).map((it) => it.path);
    expect(new Set(paths)).toEqual(new Set(path === '/mcp' ? ['/mcp'] : ['/sse', '/messages']));
  },
);

test('stores tokens for the user alone, and for that address alone', async () => {
  const { server, home, mcp, file } = await signedIn();
  expect([file, tokenFolder(home)].map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o700]);
  expect(JSON.parse(readFileSync(file, 'utf8')).formatVersion).toBe(1);
  expect((await startRelay(mcp, { home }).initialize()).result).toBeDefined();

  const moved = await startRelay({ url: `${server.url}?tenant=other` }, { home }).initialize();
  expect(moved.error.data).toEqual({
    reason: 'sign-in',
    hint: expect.stringContaining('pillion login .mcp.json far'),
  });
  await logout(home, relayOptions(mcp).server);
  expect((await startRelay(mcp, { home }).initialize()).error.data.reason).toBe('sign-in');
});

test('spends a refresh token once, among all the calls of several relays', async () => {
  const { server, home, mcp } = await signedIn();
  const relays = [startRelay(mcp, { home }), startRelay(mcp, { home }), startRelay(mcp, { home })];
  await Promise.all(relays.map((relay) => relay.initialize().then(() => relay.call('hello'))));
  for (const round of [1, 2, 3]) {
    server.accessTokens.clear();
    const calls = relays.flatMap((relay) => [relay.call('hello'), relay.call('hello')]);
    expect(await Promise.all(calls)).toEqual(Array(6).fill('hi'));
    expect(server.refreshes).toBe(round);
  }
});

test('refreshes a token that is about to expire before it uses it', async () => {
  const { server, home, mcp, file } = await signedIn();
  const stored = JSON.parse(readFileSync(file, 'utf8'));
  expect(stored.grant.refreshAt - Date.now()).toBeGreaterThan(3_400_000);
  writeFileSync(file, JSON.stringify({ ...stored, grant: { ...stored.grant, refreshAt: 0 } }));
  await startRelay(mcp, { home }).initialize();
  expect(server.refreshes).toBe(1);
  expect(server.requests.map(({ headers }) => headers.authorization)).not.toContain(
    `Bearer ${stored.grant.accessToken}`,
  );
});

test('keeps the sign-in while the authorization server is down, and asks once when it is revoked', async () => {
  const { server, home, mcp } = await signedIn();
  const relay = startRelay(mcp, { home, open: openPage });
  await relay.initialize();
  await relay.call('hello');
  server.accessTokens.clear();
  server.isDown = true;
  expect((await relay.call('hello')).message).toContain('could not be refreshed: server_error');
  server.isDown = false;
  expect([await relay.call('hello'), server.signIns]).toEqual(['hi', 1]);

  server.accessTokens.clear();
  server.refreshTokens.clear();
  expect((await relay.request('ping')).error.message).toContain('needs a sign-in');
  expect(await Promise.all([relay.call('hello'), relay.call('hello')])).toEqual(['hi', 'hi']);
  expect(server.signIns).toBe(2);
});

test('without a UI, a login gets the scope that a call lacked, and the running relay takes it up', async () => {
  const { server, home, mcp, signIn } = await signedIn();
  const relay = startRelay(mcp, { home });
  await relay.initialize();
  expect((await relay.call('ask')).data.hint).toContain('pillion login');
  await signIn();
  expect(await relay.call('ask')).toBe('decline');
  expect([...server.accessTokens.values()].at(-1)).toEqual(['read', 'admin']);
});

test('a declined sign-in fails its request, and a visit with another state does not end one', async () => {
  const server = await protectedServer();
  const visits = [];
  const answers = [
    () => ({ action: 'decline' }),
    async (url) => {
      visits.push((await fetch(`${new URL(url).searchParams.get('redirect_uri')}?code=1&state=old`)).status);
      return openPage(url);
    },
  ];
  const relay = startRelay({ url: server.url }, { open: (url) => answers.shift()(url) });
  expect((await relay.initialize()).error.message).toContain('declined');
  expect((await relay.initialize()).result).toBeDefined();
  expect(visits).toEqual([400]);
});

test('uses a registered client on its port, and does not store its secret', async () => {
  const server = await protectedServer();
  const holder = createServer();
  const redirectUri = `${await listen(holder)}/back`;
  const client = { client_id: 'ours', client_secret: 'secret-of-ours' };
  server.clients.set('ours', { ...client, redirect_uris: [redirectUri] });
  const home = scratch();
  const relay = startRelay({ url: server.url, oauth: { ...client, redirectUri } }, { home, open: openPage });
  expect((await relay.initialize()).error.data.hint).toContain('callbackPort');

  await once(holder.close(), 'close');
  await relay.initialize();
  await relay.call('hello');
  server.accessTokens.clear();
  expect([await relay.call('hello'), server.refreshes, server.clients.size]).toEqual(['hi', 1, 1]);
  const [file] = readdirSync(tokenFolder(home)).filter((name) => name.endsWith('.json'));
  expect(readFileSync(join(tokenFolder(home), file), 'utf8')).not.toContain('secret-of-ours');
});

test('leaves the tokens of a later release alone', async () => {
  const { home, mcp, file } = await signedIn();
  writeFileSync(file, '{"formatVersion":2}');
  expect((await startRelay(mcp, { home, open: openPage }).initialize()).error.message).toContain(
    'format version 2',
  );
  expect(readFileSync(file, 'utf8')).toBe('{"formatVersion":2}');
});
