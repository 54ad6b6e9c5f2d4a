import { createServer, type AddressInfo } from 'node:net';
import { expect, test } from 'vitest';
import { rejection, startedHost } from '../support/hosts.js';
import { history, hold, kill, linked, puppet, say, says } from './puppet.js';

const stopFirst = { runtime: { stopFirst: true } };

async function freePort() {
  const server = createServer();
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  const { port } = server.address() as AddressInfo;
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** A host in the middle of a handover: the old process is gone, and the new one waits for `db.open()`. */
async function handingOver() {
  const db = puppet('db', stopFirst);
  const made = await startedHost([db]);
  const olderPin = made.host.pin();
  db.become('db2', { gated: true });
  const reload = made.host.reload();
  await says(made, 'db', 'waiting');
  return { ...made, db, olderPin, reload };
}

test('two never hold the port at once, and no caller fails', async () => {
  const before = `import { createServer } from 'node:net';
    await new Promise((go) => createServer().listen(${await freePort()}, '127.0.0.1', go));`;
  const db = puppet('db', { ...stopFirst, before });
  const { host } = await startedHost([db]);
  let isOver = false;
  const callers = Array.from({ length: 4 }, async () => {
    const seen = new Set<string>();
    for (let last = false; !last;) {
      last = isOver;
      seen.add(await say(host));
    }
    return [...seen];
  });
  for (const tag of ['db2', 'db3']) {
    db.become(tag, { before });
    expect(await host.reload()).toMatchObject({ status: 'committed', started: ['db'], stopped: ['db'] });
  }
  isOver = true;
  for (const seen of await Promise.all(callers)) expect(seen).toEqual(['hi db1', 'hi db2', 'hi db3']);
});

test('it is stopped only after all else is staged and its calls have ended', async () => {
  const [db, other] = [puppet('db', stopFirst), puppet('other')];
  const made = await startedHost([db, other]);
  db.become('db2');
  other.breakCode();
  expect(await made.host.reload()).toMatchObject({ status: 'rolled-back', stopped: [] });

  const call = await hold(made, 'db');
  other.become('other2', { gated: true });
  const reload = made.host.reload();
  await says(made, 'other', 'waiting');
  expect(await say(made.host)).toBe('hi db1 other1');
  const staged = made.next('sidecar.state', ({ state }) => state === 'ready');
  other.open();
  await staged;
  const waiting = say(made.host);
  expect(history(made, 'draining')).not.toContain('db@1 draining');

  db.release();
  expect((await call.result).payload.text).toBe('hold db db1 other1');
  expect(await waiting).toBe('hi db2 other2');
  expect((await reload).status).toBe('committed');
});

test('new calls, pins and emits wait for the successor; an older pin rejects', async () => {
  const made = await handingOver();
  const { host } = made;
  const pin = host.pin();
  const calls = [say(host), say(pin)];
  const abandoned = new AbortController();
  const aborted = rejection(host.intercept('input.receive', { text: 'hi' }, { signal: abandoned.signal }));
  abandoned.abort();
  expect((await aborted).code).toBe('ABORTED');
  expect((await rejection(say(made.olderPin))).code).toBe('EXTENSION_REPLACED');
  expect(
    (await host.intercept('session.start', { sessionPath: 's', phase: 'start' } as never)).generation,
  ).toBe(1);

  made.db.open();
  expect(await Promise.all(calls)).toEqual(['hi db2', 'hi db2']);
  expect(pin.generation).toBe(2);
  expect((await rejection(say(made.olderPin))).code).toBe('EXTENSION_REPLACED');
});

test('what is emitted during the handover reaches the successor, before what is emitted after it', async () => {
  const made = await handingOver();
  made.host.emit('input.receive', { text: 'first' });
  made.db.open();
  await made.reload;
  made.host.emit('input.receive', { text: 'second' });
  await made.host.stop();
  const logs = made.events.flatMap((event) => (event.type === 'log' ? event.message : []));
  expect(logs).toEqual(['waiting', 'db2 saw first', 'db2 saw second']);
});

test('stop() during the handover fails those who wait', async () => {
  const { host, reload } = await handingOver();
  const pin = host.pin();
  const waiting = rejection(say(host));
  await host.stop();
  expect((await waiting).code).toBe('HOST_STOPPED');
  expect(pin.signal.aborted).toBe(true);
  expect((await reload).status).toBe('rolled-back');
});

test('if the successor fails it is stopped, the report says so, and the next reload tries again', async () => {
  const db = puppet('db', { runtime: { stopFirst: true, required: true } });
  const made = await startedHost([db]);
  db.breakCode();
  const reload = made.host.reload();
  await made.next('sidecar.state', ({ state }) => state === 'stopped');
  const waiting = rejection(say(made.host));
  expect(await reload).toMatchObject({
    status: 'rolled-back',
    generation: 1,
    stopped: ['db'],
    failed: [{ id: 'db' }],
  });
  expect((await waiting).message).toMatch(/is stopped[^]*no good/);
  expect(made.status('db')).toMatchObject({ state: 'stopped', error: { details: { exitCode: 3 } } });
  expect((await made.host.reload()).stopped).toEqual([]);

  db.become('db2');
  expect(await made.host.reload()).toMatchObject({ status: 'committed', started: ['db'], stopped: [] });
  expect(await say(made.host)).toBe('hi db2');
});

test('its dependents start after its successor, and a crash with changed files hands over too', async () => {
  const db = puppet('db', { ...stopFirst, top: linked('db') });
  const made = await startedHost([puppet('user', { top: linked('user', 'db') }), db]);
  db.become('db2');
  await made.host.reload();
  expect(history(made, 'initializing', 'stopped').slice(2, 5)).toEqual([
    'db@1 stopped',
    'db@3 initializing',
    'user@4 initializing',
  ]);
  db.become('db3');
  await kill(made, 'db');
  expect(await say(made.host)).toBe('hi db3 user1');
});
