import { expect, test, vi } from 'vitest';
import { SimulatedClock } from 'xstate';
import { history, puppet, say, says } from '../generations/puppet.js';
import { onInput, plainExtension, sdkExtension } from '../support/extensions.js';
import { freeze, rejection, startedHost } from '../support/hosts.js';

const before = `import { existsSync } from 'node:fs';
  const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
  const blockUntil = (file) => { console.error('blocking'); while (!existsSync(file)) block(5); };`;
const noProbes = { intervalMs: 0 };

/** Makes calls, and lets their time run out once they are sent. */
async function timeOut(made, clock: SimulatedClock, ms: number, texts: string[]) {
  const calls = texts.map((text) => made.host.intercept('input.receive', { text }));
  await new Promise(setImmediate);
  clock.increment(ms);
  return (await Promise.all(calls)).map(({ skipped }) => skipped[0]?.code);
}

test.each([
  ['an SDK handler', sdkExtension, `intercept: { 'input.receive': () => void work() }`],
  ['an async one', sdkExtension, `intercept: { 'input.receive': async () => void (await 0, work()) }`],
  ['a plain one', plainExtension, `on: { 'extension/intercept': () => (work(), { decision: 'continue' }) }`],
])('bursts cost %s only their tails', async (_, extension, members) => {
  // It gets through 100 calls of a burst, and goes on only when the others have timed out.
  const work = `let calls = 0; const work = () => (calls++ % 120 === 100 ? blockUntil('.go/' + Math.floor(calls / 120)) : block(1));`;
  const a = extension('a', members, { before: before + work, runtime: { ...onInput, timeoutMillis: 400 } });
  const clock = new SimulatedClock();
  const made = await startedHost([a], { clock, health: noProbes });
  for (let burst = 0; burst < 6; burst++) {
    const blocked = says(made, 'a', 'blocking');
    const calls = Array.from({ length: 120 }, () => made.host.intercept('input.receive', { text: 'hi' }));
    await blocked;
    if (extension === sdkExtension) await calls[80];
    clock.increment(400);
    expect((await Promise.all(calls)).at(-1)!.skipped).toMatchObject([{ code: 'CALL_TIMEOUT' }]);
    a.write(`.go/${burst}`, '');
  }
  expect(history(made, 'restarting')).toEqual([]);
});

test('calls that time out together count once, and an answer to any other clears the count', async () => {
  const clock = new SimulatedClock();
  const a = puppet('a', { runtime: { timeoutMillis: 400 } });
  const made = await startedHost([a], { clock });
  for (let round = 0; round < 3; round++) {
    await timeOut(made, clock, 400, Array(10).fill('hang a'));
    await timeOut(made, clock, 400, Array(10).fill('hang a'));
    expect(await say(made.host)).toBe('hi a1');
  }
  expect(history(made, 'restarting')).toEqual([]);
});

test('one that works off a backlog is not hung, though every answer is late', async () => {
  const a = plainExtension(
    'a',
    `on: { 'extension/intercept': ({ payload }, { id }) => void (blockUntil('.go/' + payload.text),
       send({ id, result: { decision: 'continue' } }), console.log('answered')) }`,
    { before, runtime: { ...onInput, timeoutMillis: 400 } },
  );
  const clock = new SimulatedClock();
  const made = await startedHost([a], { clock });
  for (const text of ['1', '2', '3', '4']) {
    expect(await timeOut(made, clock, 400, [text])).toEqual(['CALL_TIMEOUT']);
    a.write(`.go/${text}`, '');
    await says(made, 'a', 'answered');
  }
  expect(history(made, 'restarting')).toEqual([]);
});

const blocker = () =>
  sdkExtension(
    'a',
    `tools: { slow: { description: 'Blocks.', run: () => (blockUntil('.go/on'), 'done') } },
     intercept: { 'input.receive'() {} }`,
    { before, runtime: { ...onInput, timeoutMillis: 400 }, top: { contributes: { tools: ['slow'] } } },
  );

async function passSeconds(clock: SimulatedClock, seconds: number) {
  for (let left = seconds; left > 0; left--) {
    clock.increment(1000);
    await new Promise(setImmediate);
  }
}

test('a tool that blocks its process has its deadline, whatever probes and hooks time out meanwhile', async () => {
  const [a, clock] = [blocker(), new SimulatedClock()];
  const made = await startedHost([a], { clock });
  const result = made.host.invoke('tools', 'slow', {}, { timeoutMs: 120_000 });
  result.catch(() => {});
  await says(made, 'a', 'blocking');
  await passSeconds(clock, 90);
  for (let calls = 0; calls < 4; calls++) await timeOut(made, clock, 400, ['hi']);
  a.write('.go/on', '');
  expect(await result).toMatchObject({ content: [{ text: 'done' }] });
  expect(history(made, 'unhealthy', 'restarting')).toEqual([]);
});

test('one that still blocks after that deadline is restarted', async () => {
  const clock = new SimulatedClock();
  const made = await startedHost([blocker()], { clock });
  const failure = rejection(made.host.invoke('tools', 'slow', {}, { timeoutMs: 120_000 }));
  await says(made, 'a', 'blocking');
  // Time stops at the restart, or it would run through the start budget of the next process too.
  while (history(made, 'restarting').length === 0 && clock.now() < 200_000) await passSeconds(clock, 1);
  expect((await failure).code).toBe('CALL_TIMEOUT');
  expect(history(made, 'restarting')).toHaveLength(1);
});

test.each(['answers', 'times out'])(
  'a call that began after the first silence has its deadline too, and later ones wait until it %s',
  async (end) => {
    const [a, clock] = [blocker(), new SimulatedClock()];
    const made = await startedHost([a], { clock });
    const { pid } = made.status('a');
    freeze(pid!);
    await passSeconds(clock, 46);
    const invoke = (timeoutMs: number) =>
      made.host.invoke('tools', 'slow', {}, { timeoutMs }).then(
        () => 'done',
        ({ code }) => code,
      );
    const first = invoke(120_000);
    await passSeconds(clock, 90);
    expect(made.status('a')).toMatchObject({ state: 'degraded', pid, restarts: 0 });

    const second = invoke(600_000);
    a.write('.go/on', '');
    if (end === 'answers') process.kill(pid!, 'SIGCONT');
    else {
      await passSeconds(clock, 31);
      await vi.waitUntil(() => (clock.increment(0), made.status('a').state === 'ready'), 20_000);
    }
    expect([await first, await second]).toEqual([end === 'answers' ? 'done' : 'CALL_TIMEOUT', 'done']);
    expect(made.status('a').restarts).toBe(end === 'answers' ? 0 : 1);
  },
);

test('a frozen one is restarted although calls never stop coming', async () => {
  const clock = new SimulatedClock();
  const made = await startedHost([puppet('a', { runtime: { timeoutMillis: 3000 } })], { clock });
  freeze(made.status('a').pid!);
  const codes: Promise<string | undefined>[] = [];
  while (history(made, 'restarting').length === 0 && codes.length < 20) {
    codes.push(made.host.intercept('input.receive', { text: 'hi' }).then(({ skipped }) => skipped[0]?.code));
    await new Promise(setImmediate);
    await passSeconds(clock, 1);
  }
  expect(history(made, 'restarting')).toHaveLength(1);
  // None was cut short.
  expect(new Set(await Promise.all(codes))).toEqual(new Set(['CALL_TIMEOUT', 'EXTENSION_UNHEALTHY']));
});

test.each([
  ['a bare NaN', `{"jsonrpc":"2.0","id":ID,"result":{"score":NaN}}`, 'NaN'],
  ['a nan', `{"jsonrpc":"2.0","id":ID,"result":{"score":nan}}`, 'not JSON'],
  ['a trailing comma', `{"result": {"decision": "continue",}, "jsonrpc": "2.0", "id": ID}`, 'not JSON'],
  ['a line break in a string', `{"id":ID,"jsonrpc":"2.0","result":{"reason":"a\nb"}}`, 'not JSON'],
])('an answer with %s fails at once, saying why', async (_, line, cause) => {
  const answer = `(_, { id }) => console.log(${JSON.stringify(line)}.replace('ID', id))`;
  const runtime = { ...onInput, required: true };
  const a = plainExtension('a', `on: { 'extension/intercept': ${answer} }`, { runtime });
  const { host } = await startedHost([a], { clock: new SimulatedClock() });
  expect(await rejection(say(host))).toMatchObject({
    code: 'PROTOCOL_VIOLATION',
    message: expect.stringContaining(cause),
  });
});

test('the timeout of an answer that printed text has spoilt names that, and not the handler', async () => {
  const a = plainExtension(
    'a',
    `on: { 'extension/intercept': () => (process.stdout.write('working...'), { decision: 'continue' }) }`,
    { runtime: { ...onInput, required: true, timeoutMillis: 400 } },
  );
  const clock = new SimulatedClock();
  const made = await startedHost([a], { clock });
  const failure = rejection(say(made.host));
  await made.seen('log', ({ source }) => source === 'stdout');
  clock.increment(400);
  expect(await failure).toMatchObject({ code: 'CALL_TIMEOUT', hint: expect.stringContaining('stdout') });
});
