import { expect, test } from 'vitest';
import { say } from '../generations/puppet.js';
import { onInput, sdkExtension } from '../support/extensions.js';
import { startedHost } from '../support/hosts.js';

const runtime = { ...onInput, required: true, capabilities: ['state'], timeoutMillis: 60_000 };
/** `add` runs the code, and any other text answers with all values. */
const guard = (add, state = '') => `${state} intercept: { async 'input.receive'({ text }, { state }) {
  if (text === 'add') await ${add};
  const keys = text === 'add' ? [] : await state.keys();
  const entries = await Promise.all(keys.map(async (key) => [key, await state.get(key)]));
  return { decision: 'replace', replacement: { text: JSON.stringify(Object.fromEntries(entries)) } };
} }`;
const counts = (key) => `state.update('${key}', (n = 0) => n + 1)`;
const migrating = (to, version = 1) =>
  `state: { version: ${version}, migrate: ({ count, ...rest }) => (${to}) },`;
const valuesOf = async (caller) => JSON.parse(await say(caller));

async function pinned(add = counts('count')) {
  const extension = sdkExtension('guard', guard(add), { runtime });
  const made = await startedHost([extension]);
  await say(made.host, 'add');
  const warnings = () => made.events.flatMap((it) => (it.type === 'warning' ? it.error : []));
  const reloadTo = async (...code: Parameters<typeof guard>) => {
    extension.edit(guard(...code));
    expect((await made.host.reload()).status).toBe('committed');
  };
  return { ...made, turn: made.host.pin(), warnings, reloadTo };
}

test.each([
  ['keeps', '{ count, since: Date.now() }', counts('count'), (count) => ({ count })],
  ['shifts', '{ count: count + 1000 }', counts('count'), (count) => ({ count: count + 1000 })],
  ['renames', '{ calls: count }', counts('calls'), (calls) => ({ calls })],
  [
    'wraps',
    '{ count: { total: count } }',
    `state.update('count', ({ total }) => ({ total: total + 1 }))`,
    (total) => ({ count: { total } }),
  ],
])(
  'a migration that %s a counter, under calls and a pin, fails no call and loses no count',
  async (_, to, add, shape) => {
    const { host, turn, warnings, reloadTo } = await pinned();
    let [calls, isOver] = [1, false];
    const load = [host, host, host, turn].map(async (caller) => {
      for (let after = 5; after > 0; after -= Number(isOver)) await say(caller, 'add').then(() => calls++);
    });
    await Promise.all([...load, reloadTo(add, migrating(to)).finally(() => (isOver = true))]);
    expect(await valuesOf(host)).toMatchObject(shape(calls));
    expect(warnings()).toEqual([]);
  },
);

test('what a pinned turn adds to a list joins it in the new form, two versions later', async () => {
  const { host, turn, warnings, reloadTo } = await pinned(
    `state.update('count', (all = []) => [...all, 'old'])`,
  );
  const add = `state.update('log', (all) => [...all, { by: 'new' }])`;
  const to = 'count ? { log: count.map((by) => ({ by })) } : rest';
  for (const version of [1, 2]) {
    await reloadTo(add, migrating(to, version));
    await say(host, 'add');
    await say(turn, 'add');
  }
  expect(await valuesOf(host)).toEqual({ log: ['old', 'new', 'old', 'new', 'old'].map((by) => ({ by })) });
  expect(await valuesOf(turn)).toEqual({ count: ['old', 'old', 'old'] });
  expect(warnings()).toEqual([]);
});

const readThenSet = `state.set('count', (await state.get('count') ?? 0) + 1)`;

test.each([
  ['an update', counts('count'), 1],
  ['an update', counts('count'), 100],
  ['a set after a get', readThenSet, 1],
  ['a set after a get', readThenSet, 10],
])('%s (%#) builds on what the successor has made of a number', async (_, add, factor) => {
  const { host, turn, warnings, reloadTo } = await pinned(add);
  await reloadTo(counts('count'), migrating(`{ count: count * ${factor} }`));
  for (let round = 0; round < 12; round++) for (const caller of [turn, host]) await say(caller, 'add');
  expect((await valuesOf(host)).count).toBeCloseTo(13 * factor + 12, 9);
  expect(warnings()).toEqual([]);
});

test.each([
  ['an update', counts('count')],
  ['a set after a get', readThenSet],
])('%s that cannot be joined with a newer write is refused, and changes nothing', async (_, add) => {
  const { host, turn, reloadTo } = await pinned(add);
  await reloadTo(`state.update('count', (text) => text + '!')`, migrating('{ count: `${count} calls` }'));
  await say(turn, 'add');
  await say(host, 'add');
  await expect(say(turn, 'add')).rejects.toThrow(/cannot write "count"/);
  expect([await valuesOf(host), await valuesOf(turn)]).toEqual([{ count: '2 calls!' }, { count: 2 }]);
});

test('a plain set is the last word, and leaves alone what the migration made up', async () => {
  const { host, turn, reloadTo } = await pinned(`state.set('count', Math.random())`);
  await reloadTo(`state.set('last', 'new')`, migrating('{ last: count, id: Math.random() }'));
  await say(host, 'add');
  const { id } = await valuesOf(host);
  await say(turn, 'add');
  expect(await valuesOf(host)).toEqual({ id, last: (await valuesOf(turn)).count });
});
