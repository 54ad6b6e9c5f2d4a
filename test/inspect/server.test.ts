import { once } from 'node:events';
import { expect, onTestFinished, test, vi } from 'vitest';
import { WebSocket } from 'ws';
import { Gate } from '../../visualize/server/gate.js';
import { rejection, startedHost } from '../support/hosts.js';
import { connect, get, inspected, lacksIpv6 } from './support.js';

async function served(options = {}) {
  const { host } = await startedHost([]);
  const { url } = await inspected(host, options);
  const { origin, pathname, port } = new URL(url);
  return { host, url, origin, port, token: pathname.slice(1, -1) };
}

test('it listens on loopback, and serves the page with a strict policy', async () => {
  const { url, port, token } = await served();
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/[\w-]{32}\/$/);
  expect(token).not.toBe((await served()).token);

  const { body, headers } = await get(`${url}?theme=dark`);
  expect(body).toBe('<!doctype html>');
  expect(headers).toMatchObject({
    'referrer-policy': 'no-referrer',
    'x-content-type-options': 'nosniff',
    'cache-control': 'no-store',
    'cross-origin-resource-policy': 'same-origin',
  });
  const policy = String(headers['content-security-policy']).split('; ');
  expect(policy).toEqual(
    expect.arrayContaining([
      "default-src 'none'",
      "script-src 'self'",
      "frame-ancestors 'none'",
      `connect-src 'self' ws://127.0.0.1:${port}`,
    ]),
  );
  expect(policy.join()).not.toMatch(/unsafe|\*/);
  expect((await get(`${url}page.js`)).headers['content-type']).toContain('text/javascript');
  expect((await get(url.slice(0, -1))).headers.location).toBe(`${token}/`);
  expect((await get(url, { method: 'POST' })).status).toBe(405);
});

for (const [address, name, isMissing] of [
  ['127.0.0.2', '127.0.0.2', process.platform === 'darwin'],
  ['::1', '[::1]', lacksIpv6],
] as const) {
  if (isMissing) process.stderr.write(`A test is skipped: this machine has no address ${address}.\n`);
  test.skipIf(isMissing)(`it listens on ${address} alone when told to, behind the same gate`, async () => {
    // The port is taken on 127.0.0.1, so listening there or on every address would fail.
    const first = await served();
    const { host, url, origin, token } = await served({ address, port: Number(first.port) });
    expect(url).toBe(`http://${name}:${first.port}/${token}/`);
    expect((await get(url)).status).toBe(200);
    expect((await connect(url, { origin })).hello).toMatchObject({
      header: { hostId: host.snapshot().hostId },
    });

    expect((await get(`${origin}/${first.token}/`)).status).toBe(403);
    expect((await get(url, { headers: { Host: 'other.test' } })).status).toBe(403);
    await expect(connect(url, { origin: first.origin })).rejects.toThrow('403');
    expect(await rejection(inspected(host, { address, port: Number(first.port) }))).toMatchObject({
      code: 'INSPECTOR_UNAVAILABLE',
      message: expect.stringContaining(`${address}, port ${first.port}`),
    });
  });
}

test('nothing is served without the token, and nothing but the page with it', async () => {
  const { url, origin, token } = await served();
  for (const wrong of ['', '/x', `/${token.slice(0, -1)}`, `/${token}x`]) {
    for (const file of ['/', '/page.js', '/trace.ndjson']) {
      const response = await get(origin + wrong + file);
      expect(response.status).toBe(403);
      expect(JSON.stringify(response)).not.toContain(token);
    }
    await expect(connect(`${origin}${wrong}/`)).rejects.toThrow('403');
  }
  for (const path of [
    '/../index.html',
    '/%2e%2e/page.js',
    '/node_modules/pillion/package.json',
    '/%',
    '/socket',
  ])
    expect((await get(url, { path: `/${token}${path}` })).status).toBe(404);
});

test('the Host and the Origin must be its own', async () => {
  const { url, origin, port } = await served({ allowedHosts: ['DevBox.test'] });
  const refused: Record<string, string>[] = [
    { Host: `other.test:${port}` },
    { Host: `localhost.other.test:${port}` },
    { Host: `localhost:${port}; script-src *` },
    { Host: `other.test:${port}`, Origin: `http://other.test:${port}` },
    { Origin: 'http://other.test' },
    { Origin: 'http://127.0.0.1:1' },
    { Origin: 'null' },
  ];
  for (const headers of refused) {
    expect((await get(url, { headers })).status).toBe(403);
    await expect(connect(url, { headers })).rejects.toThrow('403');
  }
  const admitted: Record<string, string>[] = [
    { Origin: origin },
    { Host: 'localhost:9000', Origin: 'http://localhost:9000' },
    { Host: `devbox.test:${port}` },
  ];
  for (const headers of admitted) {
    expect((await get(url, { headers })).status).toBe(200);
    expect((await connect(url, { headers })).hello.type).toBe('hello');
  }
});

test('a bad message costs that page its socket, and a bad command only an error', async () => {
  const { url } = await served();
  for (const [message, code] of [
    ['{', 1008],
    ['null', 1008],
    ['{"type":"reload"}', 1008],
    [' '.repeat(300_000), 1009],
  ] as const) {
    const page = await connect(url);
    page.socket.send(message);
    expect(await page.closed).toBe(code);
  }
  const eager = await connect(url);
  eager.socket.pause();
  for (let id = 0; id < 500; id++) eager.socket.send(JSON.stringify({ id, type: 'reload' }));
  eager.socket.resume();
  expect(await eager.closed).toBe(1008);

  const page = await connect(url);
  for (const command of [
    { type: 'stop' },
    { type: 'restart' },
    { type: 'ui.submit', extension: 'a', surface: 'b', values: 1 },
  ])
    expect(await page.command(command)).toMatchObject({ ok: false, error: { code: 'INVALID_PARAMS' } });
  expect(await page.command({ type: 'reload' })).toMatchObject({ ok: true, value: { status: 'unchanged' } });
});

test('only eight pages are open at once', async () => {
  const { url } = await served();
  await Promise.all(Array.from({ length: 8 }, () => connect(url)));
  const [code, reason] = await once(new WebSocket(new URL('socket', url)), 'close');
  expect([code, String(reason)]).toEqual([1013, expect.stringContaining('8 other tabs')]);
});

test('a page that answers pings stays, and one that does not is dropped', async () => {
  const { url } = await served();
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  const [awake, frozen] = [await connect(url), await connect(url, { autoPong: false })];
  for (let round = 0; round < 3; round++) {
    vi.advanceTimersByTime(30_000);
    await once(awake.socket, 'ping');
    // The result comes after the server has read the pong.
    expect(await awake.command({ type: 'stop' })).toMatchObject({ type: 'result' });
  }
  expect(await frozen.closed).toBe(1006);
});

test('a request from beyond loopback needs the token, and the address that it came in on', () => {
  const gate = new Gate([]);
  const refusal = (host: string, token: string) =>
    gate.admit({
      headers: { host },
      url: `/${token}/`,
      socket: { localAddress: '::ffff:192.0.2.1' },
    } as never).refusal;
  expect(refusal('192.0.2.1:9000', gate.token)).toBeUndefined();
  expect(refusal('192.0.2.1:9000', 'guess')).toContain('whole URL');
  expect(refusal('192.0.2.2:9000', gate.token)).toContain('allowedHosts');
});
