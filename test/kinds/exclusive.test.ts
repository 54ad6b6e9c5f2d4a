import { expect, test } from 'vitest';
import { inForce } from '../../src/entries/index.js';
import { sdkExtension } from '../support/extensions.js';
import { rejection, startedHost, testHost } from '../support/hosts.js';

const before = `
  const notes = new Map();
  class Engine {
    #heard = [];
    cache = new Map();
    info = { name: 'Window', ownsCompaction: true };
    ingest({ message }) { this.#heard.push(message); return { ingested: true }; }
    assemble({ messages }) { return { messages: [...this.#heard, ...messages], estimatedTokens: 3, extra: 1 }; }
    compact({ force }) { return force ? process.exit(1) : { ok: 'yes' }; }
    prepareSubagentSpawn({ childSessionKey }) { return { rollback: () => this.#heard.push('undo ' + childSessionKey) }; }
  }`;
const both = (name: string) =>
  sdkExtension(
    name,
    `contextEngines: { '${name}-engine': new Engine() },
     memory: { '${name}-memory': {
       store: ({ text }) => (notes.set('n1', text), { id: 'n1' }),
       search: ({ query, limit }) => [...notes].filter(([, text]) => text.includes(query)).map(([id, text]) => ({ id, text, limit })),
       forget: ({ id }) => notes.delete(id),
     } }`,
    { before, top: { contributes: { memory: '*', contextEngines: '*' } } },
  );

test("the first is in force, or the host's choice, and the other is a diagnostic that names both", async () => {
  const [one, two] = [both('one'), both('two')];
  const { host } = await startedHost([one, two], { contributions: { contextEngines: { use: 'two' } } });
  expect(host.snapshot().diagnostics.map(({ message }) => message)).toEqual([
    expect.stringMatching(/memory "two-memory" of "two" is left out in favour of .*"one-memory" of "one"/),
    expect.stringMatching(/engine "one-engine" of "one" is left out in favour of .*"two-engine" of "two"/),
  ]);
  expect((await rejection(host.invoke('memory', 'two-memory', { query: '' }))).code).toBe(
    'UNKNOWN_CONTRIBUTION',
  );

  const turn = host.pin();
  const memory = inForce(turn, 'memory');
  expect(await memory.store({ text: 'likes tea' })).toEqual({ id: 'n1' });
  expect(await host.invoke('memory', 'one-memory', { query: 'tea' })).toEqual([
    { id: 'n1', text: 'likes tea', limit: 10 },
  ]);
  expect((await rejection(memory.get({ id: 'n1' }))).code).toBe('UNKNOWN_OPERATION');

  // The other takes over at the cutover, and the turn keeps its own.
  await host.reload({ extensions: [two.path] });
  expect(await inForce(host, 'memory').search({ query: 'tea' })).toEqual([]);
  expect(await memory.forget({ id: 'n1' })).toBe(true);
  turn.release();
});

test('an engine may be an instance of a class, whose preparations can be rolled back', async () => {
  const { host } = await startedHost([both('one')], { contributions: { memory: { use: false } } });
  expect(inForce(host, 'memory')).toBeUndefined();
  const engine = inForce(host, 'contextEngines');
  expect(engine.info).toEqual({ name: 'Window', ownsCompaction: true });
  const sessionId = 's';
  await engine.ingest({ sessionId, message: { role: 'user' } });
  for (const childSessionKey of ['a', 'b'])
    await engine.prepareSubagentSpawn({ parentSessionKey: 'p', childSessionKey });
  await engine.onSubagentEnded({ childSessionKey: 'b', reason: 'completed' });
  for (const childSessionKey of ['a', 'a', 'b']) await engine.rollbackSubagentSpawn({ childSessionKey });
  expect(await host.invoke('contextEngines', engine.id, { sessionId, messages: ['last'] })).toEqual({
    messages: [{ role: 'user' }, 'undo a', 'last'],
    estimatedTokens: 3,
    extra: 1,
  });

  expect((await rejection(engine.ingest({ sessionId }))).message).toContain('input.message');
  expect((await rejection(engine.compact({ sessionId }))).message).toContain('result.ok');
  expect((await rejection(engine.compact({ sessionId, force: true }))).code).toBe('EXTENSION_EXITED');
});

test('an engine that lacks an operation, and a choice that is no id, are refused by name', async () => {
  const partial = sdkExtension('partial', 'contextEngines: { half: { ingest() {}, assemble() {} } }', {
    top: { contributes: { contextEngines: ['half'] } },
  });
  const { report } = await startedHost([partial]);
  expect(report.failed[0].error.message).toContain('contextEngines["half"].compact: must be a function');
  expect(() => testHost([], { contributions: { memory: { use: true } } })).toThrow(
    'contributions.memory.use',
  );
});
