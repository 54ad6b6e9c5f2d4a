import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { kill, puppet, say } from '../generations/puppet.js';
import { onInput, sdkExtension } from '../support/extensions.js';
import { rejection, startedHost } from '../support/hosts.js';

/** A turn that is pinned to the extension's first process, which a change of its config has replaced. */
async function pinnedAndReplaced(extension) {
  const made = await startedHost([{ path: extension.path, config: 1 }], { restart: { backoffMs: 0 } });
  const [turn, { pid }] = [made.host.pin(), made.status(extension.name)];
  await made.host.reload({ extensions: [{ path: extension.path, config: 2 }] });
  const enters = (phase) => made.next('sidecar.state', (it) => it.key.endsWith('@1') && it.phase === phase);
  const crash = () => {
    const restarting = enters('restarting');
    process.kill(pid!, 'SIGKILL');
    return restarting;
  };
  return { ...made, turn, enters, crash };
}

test('a replaced guard that crashes is restarted for its turn, as it was, and goes with the pin', async () => {
  const guard = sdkExtension(
    'guard',
    `async setup({ state }) { rules = await state.keys(); },
     intercept: { 'input.receive': (_, { config }) => ({ decision: 'replace', replacement: { text: config + ' ' + rules.length } }) }`,
    {
      runtime: { ...onInput, required: true, capabilities: ['state'], timeoutMillis: 60_000 },
      before: 'let rules;',
    },
  );
  const { host, turn, crash, enters } = await pinnedAndReplaced(guard);
  await crash();
  expect([await say(turn), await say(host)]).toEqual(['1 0', '2 0']);
  const stopped = enters('stopped');
  turn.release();
  expect((await stopped).error).toBeUndefined();
});

test('one whose files have changed is not, and starts no reload', async () => {
  const guard = puppet('guard', { runtime: { required: true } });
  const { host, turn, crash } = await pinnedAndReplaced(guard);
  guard.become('guard2');
  await crash();
  expect(await rejection(say(turn))).toMatchObject({
    code: 'EXTENSION_DOWN',
    hint: expect.stringContaining('a new pin'),
  });
  expect(await say(host)).toBe('hi guard1');
});

test('a guard that is restarting at the cutover comes back for its turn', async () => {
  const guard = puppet('guard', { runtime: { required: true } });
  guard.become('guard1', { before: `if (process.env.OLD) await until('.signs/open');` });
  guard.open();
  const made = await startedHost([{ path: guard.path, env: { OLD: '1' } }]);
  const turn = made.host.pin();
  rmSync(join(guard.path, '.signs/open'));
  await kill(made, 'guard', 'restarting');
  expect((await made.host.reload({ extensions: [guard.path] })).status).toBe('committed');
  guard.open();
  expect(await say(turn)).toBe('hi guard1');
});

test.each([false, true])(
  'a pinned turn sends through the channel that runs (stop-first: %s)',
  async (stopFirst) => {
    const chat = sdkExtension(
      'chat',
      `channels: { im: {
      start() { isUp = true; },
      stop() { isUp = false; },
      send() { if (!isUp) throw new Error('not connected'); return { pid: process.pid }; },
    } }`,
      { runtime: { stopFirst }, top: { contributes: { channels: '*' } }, before: 'let isUp;' },
    );
    const { host, status, next } = await startedHost([chat]);
    const turn = host.pin();
    const send = () => turn.invoke('channels', 'im', { to: 'ann' });
    const atTheStop = next('sidecar.state', ({ phase }) => phase === 'draining' || phase === 'ready').then(
      send,
    );
    await host.reload({ force: true });
    expect(await atTheStop).toHaveProperty('pid');
    await host.reload({ force: true });
    await host.flush();
    expect(await send()).toEqual({ pid: status('chat').pid });
    turn.release();
    expect((await rejection(send())).code).toBe('PIN_RELEASED');
  },
);
