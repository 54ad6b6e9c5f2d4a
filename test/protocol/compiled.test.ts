import fc from 'fast-check';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { standardHooks } from '../../src/contract/standard-hooks.js';
import { compiled } from '../../src/base/compiled.js';
import { interceptResult } from '../../src/protocol/v2/intercept.js';
import { validate } from '../../src/base/validate.js';

const inSteadyUse = (schema) => Array.from({ length: 200 }, () => compiled(schema)).at(-1);

test('a compiled schema gives the same value or the same problem', () => {
  const field = fc.oneof(
    fc.constantFrom('', '{}', 'replace', 'block', 0, -1, true, null, undefined),
    fc.jsonValue({ maxDepth: 1 }),
  );
  const schemas = [
    interceptResult,
    ...Object.values(standardHooks).flatMap((it) => [it.payload, it.replacement ?? it.payload]),
  ];
  const seen = { valid: 0, invalid: 0 };
  for (const schema of schemas) {
    const fast = inSteadyUse(schema);
    expect(fast).not.toBe(schema);
    const keys = fc.constantFrom(...Object.keys(schema.shape), '__proto__');
    const same = fc.property(fc.dictionary(keys, field), (value) => {
      const expected = validate(schema, value, 'payload');
      seen[expected.problem ? 'invalid' : 'valid']++;
      expect(validate(fast, value, 'payload')).toStrictEqual(expected);
    });
    fc.assert(same, { seed: 1, numRuns: 60 });
  }
  expect(Math.min(seen.valid, seen.invalid)).toBeGreaterThan(50);
});

test('a schema that waits, without saying so, is still waited for', async () => {
  const schema = z.object({ name: z.string().refine((name) => Promise.resolve(name === 'ok'), 'is not ok') });
  const fast = inSteadyUse(schema);
  expect(await validate(fast, { name: 'no' }, 'payload')).toEqual({ problem: 'payload.name: is not ok' });
  expect(await validate(fast, { name: 'ok' }, 'payload')).toMatchObject({ value: { name: 'ok' } });
});

test('a schema of another library is left as it is', () => {
  const schema = { '~standard': { version: 1, vendor: 'other', validate: (value) => ({ value }) } };
  expect(inSteadyUse(schema)).toBe(schema);
});
