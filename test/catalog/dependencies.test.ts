import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { resolveDependencies } from '../../src/manifest/dependencies.js';
import { descriptorWith } from './helpers.js';

const api = (id, fields = {}) => ({ namespace: 'plugin', kind: 'api', id, ...fields });
const provider = (id, fields = {}) =>
  descriptorWith({ id, provides: [api('search', { version: '1.4.0', ...fields })] });
const user = (...requires) => descriptorWith({ id: 'user', requires });
/** An extension that provides its own id and requires the others. */
const node = (id, needed) =>
  descriptorWith({ id, provides: [api(id, { version: '1' })], requires: needed.map((other) => api(other)) });

describe('matching', () => {
  it.each([
    ['1.4.0', {}, true],
    ['V1.4', { version: 'v1.4.0+build' }, true],
    ['1.4.1', { version: '1.4' }, false],
    ['1.4.0', { version: '1.4.0', versionRange: '>=2' }, true],
    ['1.4.0', { versionRange: '>= 1.2, <2' }, true],
    ['2', { versionRange: '>=1.2,<2' }, false],
    ['1.4.0', { versionRange: '1' }, false],
    ['1.4.0', { versionRange: '==1.4' }, true],
    ['1.4.0', { versionRange: '>1, <=1.4' }, true],
    ['2.0.0-beta.1', { versionRange: '>=1, <2' }, true],
  ])('version %s against %j: %s', (version, wanted, met) => {
    const { needs, problems } = resolveDependencies([
      user(api('search', wanted)),
      provider('a', { version }),
    ]);
    expect(needs.get('user')).toEqual(met ? [{ id: 'a', optional: false }] : []);
    expect(problems.has('user')).toBe(!met);
  });

  it.each([
    [
      api('search', { versionRange: '>=2' }),
      provider('a'),
      'at version ">=2", but "a" provides version "1.4.0".',
    ],
    [
      api('search', { schemaHash: 'new' }),
      provider('a', { schemaHash: 'old' }),
      '"new", but "a" provides it with the schema hash "old".',
    ],
    [api('serch'), provider('a'), 'The nearest is "plugin/api/search", from "a".'],
    [api('something-else-entirely'), provider('a'), 'but no extension provides it.'],
    [api('search'), { ...provider('a'), runtime: undefined }, '"a" declares it and has no runtime.'],
  ])('says what there is instead of %j', (requirement, other, expected) => {
    const error = resolveDependencies([user(requirement), other]).problems.get('user');
    expect(error).toMatchObject({ code: 'DEPENDENCY_MISSING', extension: 'user' });
    expect(error?.message).toContain(expected);
  });

  it('lets an optional requirement go unmet', () => {
    const { needs, problems } = resolveDependencies([user(api('search', { optional: true }))]);
    expect([needs.get('user'), problems.size]).toEqual([[], 0]);
  });

  it('needs a provider once, and optionally only if every requirement is', () => {
    const needOf = (...flags) =>
      resolveDependencies([
        provider('a'),
        user(...flags.map((optional) => api('search', { optional }))),
      ]).needs.get('user');
    expect(needOf(true, true)).toEqual([{ id: 'a', optional: true }]);
    expect(needOf(false, true)).toEqual([{ id: 'a', optional: false }]);
    expect(needOf(true, false)).toEqual([{ id: 'a', optional: false }]);
  });

  it('minds several providers only when a requirement matches them, even an optional one', () => {
    const both = [provider('a'), provider('b', { version: '2' })];
    expect(resolveDependencies([...both, user(api('search', { version: '2' }))]).problems.size).toBe(0);
    const error = resolveDependencies([...both, user(api('search', { optional: true }))]).problems.get(
      'user',
    );
    expect(error?.code).toBe('DEPENDENCY_AMBIGUOUS');
    expect(error?.message).toContain('"a", "b"');
  });
});

describe('cycles', () => {
  it('gives each member its own path, and leaves those that only need one', () => {
    const { needs, problems } = resolveDependencies([
      node('a', ['b']),
      node('b', ['c']),
      node('c', ['a']),
      node('d', ['a']),
      node('e', ['e']),
    ]);
    expect([...problems.keys()].sort()).toEqual(['a', 'b', 'c', 'e']);
    expect(problems.get('b')).toMatchObject({
      code: 'DEPENDENCY_CYCLE',
      message: 'Extension "b" depends on itself: b → c → a → b.',
    });
    expect(problems.get('e')?.details).toEqual({ path: ['e', 'e'] });
    expect(Object.fromEntries(needs)).toEqual({
      a: [],
      b: [],
      c: [],
      d: [{ id: 'a', optional: false }],
      e: [],
    });
  });

  it('finds exactly the extensions that can reach themselves', () => {
    const ids = ['a', 'b', 'c', 'd', 'e', 'f', 'g'];
    const graphs = fc.record(
      Object.fromEntries(ids.map((id) => [id, fc.shuffledSubarray(ids, { maxLength: 2 })])),
    );
    fc.assert(
      fc.property(graphs, (graph) => {
        const { problems } = resolveDependencies(ids.map((id) => node(id, graph[id])));
        for (const id of ids) {
          const reached = new Set(graph[id]);
          for (const each of reached) for (const next of graph[each]) reached.add(next);
          expect(problems.has(id)).toBe(reached.has(id));
          const path = (problems.get(id)?.details?.path ?? [id]) as string[];
          expect([path[0], path.at(-1)]).toEqual([id, id]);
          expect(path.slice(1).every((to, step) => graph[path[step]].includes(to))).toBe(true);
        }
      }),
      { seed: 1, numRuns: 300 },
    );
  });

  it('takes a ring too long for recursion, with short messages', () => {
    const size = 15_000;
    const { problems } = resolveDependencies(
      Array.from({ length: size }, (_, n) => node(`${n}`, [`${(n + 1) % size}`])),
    );
    expect(problems.size).toBe(size);
    expect(problems.get('0')?.message).toContain('0 → 1 → 2 → 3 → 4 → 5 → 6 → 7 → 8 → … → 0.');
  });
});
