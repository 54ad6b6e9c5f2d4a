import { expect, test } from 'vitest';
import * as z from 'zod/mini';
import { decode, validate } from '../../src/base/validate.js';

const list = z.strictObject({ items: z.array(z.string()) });

test('a problem names the first fields, and counts the rest', () => {
  expect(decode(list, { items: [1, 2, 3, 4, 5] }, 'result').problem).toMatch(
    /^result\.items\[0\]: expected string.*result\.items\[2\].*; and 2 more$/,
  );
});

test('a misspelt key comes with the nearest', () => {
  expect(decode(list, { items: [], itmes: [] }, 'result').problem).toBe(
    'result: Unrecognized key: "itmes" (did you mean "items"?)',
  );
});

test('half a million problems are answered at once with the first', () => {
  expect(decode(list, { items: Array(500_000).fill(1) }, 'result')).toEqual({
    problem: 'result.items[0]: expected string, received number',
  });
});

test('the only problem of a large value is found at its very end', () => {
  expect(decode(list, { items: [...Array(20_000).fill('ok'), 1] }, 'result')).toEqual({
    problem: 'result.items[20000]: expected string, received number',
  });
});

test('a schema that throws, now or later, gives a problem', async () => {
  const fail = () => {
    throw new Error('no database');
  };
  const standard = (check) => ({ '~standard': { version: 1 as const, vendor: 'test', validate: check } });
  const problem = 'payload: its schema threw: no database';
  expect(decode(z.string().check(z.refine(fail)), '', 'payload')).toEqual({ problem });
  expect(await validate(z.string().check(z.refine(fail)), '', 'payload')).toEqual({ problem });
  expect(validate(standard(fail), '', 'payload')).toEqual({ problem });
  expect(
    await validate(
      standard(async () => fail()),
      '',
      'payload',
    ),
  ).toEqual({ problem });
});

test('a zod schema may wait', async () => {
  const free = z.string().check(z.refine(async (name) => name !== 'root', 'is taken'));
  expect(await validate(free, 'root', 'name')).toEqual({ problem: 'name: is taken' });
  expect(await validate(free, 'ada', 'name')).toEqual({ value: 'ada' });
});
