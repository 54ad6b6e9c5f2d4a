import { expect, test } from 'vitest';
import { compileJsonSchema } from '../../src/manifest/json-schema.js';

const text = { type: 'string' };
const draft = (name: string) => ({ $schema: `https://json-schema.org/${name}/schema` });
const node = (id: string, field = '$id') => ({
  [field]: id,
  type: 'object',
  properties: { next: { $ref: id } },
});
const pattern = (it: string) => ({ pattern: it });

/** A schema, values that fit it, and values that do not. */
const cases: [object, unknown[], unknown[]][] = [
  [node('T0'), [{ next: { next: {} } }], [{ next: 1 }]],
  [{ ...node('T0'), required: ['a'] }, [{ a: 1, next: { a: 1 } }], [{ a: 1, next: {} }]],
  [node('https://example.com/node.json'), [{ next: {} }], [{ next: 1 }]],
  [node('https://example.com/node.json#', 'id'), [{ next: {} }], [{ next: 1 }]],
  [{ properties: { a: node('T1'), b: node('T1') } }, [{ b: { next: {} } }], [{ b: { next: 1 } }]],
  [
    { $id: 'https://example.com/a', $ref: '#/$defs/Page[main.A]', $defs: { 'Page[main.A]': text } },
    ['a'],
    [1],
  ],
  [{ items: { id: 'User', $ref: '#/definitions/a' }, definitions: { a: text } }, [['a']], [[1]]],
  [{ items: { $ref: '#it' }, $defs: { a: { $anchor: 'it', ...text } } }, [['a']], [[1]]],
  [
    { ...draft('draft/2020-12'), items: { $ref: '#it' }, $defs: { a: { $anchor: 'it', ...text } } },
    [['a']],
    [[1]],
  ],
  [{ multipleOf: 0.01 }, [19.99, 0.07, -1.1, 0, 123_456_789.12], [19.995, 1e-9, 123_456_789.125]],
  [{ multipleOf: 2 }, [4, 1e21], [2 ** 52 + 1, 0.5]],
  [{ prefixItems: [text], items: false }, [['a']], [[1], ['a', 'b']]],
  [{ ...draft('draft/2020-12'), items: [text], additionalItems: false }, [['a']], [[1], ['a', 'b']]],
  [{ prefixItems: [], maxItems: 0 }, [[]], [[1]]],
  [{ dependentRequired: { a: ['b'] } }, [{ a: 1, b: 1 }], [{ a: 1 }]],
  [{ ...text, enum: ['a'], nullable: true, example: 'a' }, ['a', null], ['b']],
  [
    { nullable: true, allOf: [{ $ref: '#/components/schemas/A' }], components: { schemas: { A: text } } },
    ['a', null],
    [1],
  ],
  [{ nullable: true }, [null, 1], []],
  [{ type: ['string', 'null'], nullable: false }, [null], [1]],
  [
    { ...draft('draft-04'), minimum: 0, exclusiveMinimum: true, maximum: 1, exclusiveMaximum: false },
    [1],
    [0, 2],
  ],
  [
    { properties: { a: { ...text, required: true }, required: text } },
    [{ a: 'a' }],
    [{}, { a: 'a', required: 1 }],
  ],
  [{ type: 'object', properties: null, required: null, examples: {} }, [{}], [1]],
  [{ oneOf: [text], discriminator: { propertyName: 'a' }, deprecated: true }, ['a'], [1]],
  [{ const: { nullable: true, id: null } }, [{ nullable: true, id: null }], [{}]],
  [pattern('(?i)^abc$'), ['ABC'], ['abd']],
  [pattern('^(?i:ab)c$'), ['ABc'], ['abd']],
  [pattern('(?x) ^a \\  b  # a comment\n $'), ['a b'], ['ab']],
  [pattern('\\A(?P<it>\\d++)-(?P=it)\\Z'), ['12-12'], ['12-13', 'A1-1Z']],
  [pattern('^[[:alpha:]\\_]{,2}\\z'), ['a_'], ['1', 'abc']],
  [pattern('^\\pL\\p{Greek}\\x{263a}\\Q.+\\E$'), ['éλ☺.+'], ['éa☺.+', 'éλ☺ab']],
  [pattern('^[\\p{L}\\w-.]+\\@$'), ['é-.@'], ['{@']],
];

test.each(cases)('%j is taken as its author meant it', async (schema, fitting, others) => {
  const check = await compileJsonSchema(schema);
  const misfits = (value: unknown) => check.problemOf(value, 'input') !== undefined;
  expect(check.warnings).toEqual([]);
  expect(fitting.filter(misfits)).toEqual([]);
  expect(others.filter(misfits)).toEqual(others);
});

test("one schema's ids mean nothing in another, and a broken pattern is refused", async () => {
  await compileJsonSchema(node('Mine'));
  await expect(compileJsonSchema({ $ref: 'Mine' })).rejects.toThrow("can't resolve reference");
  await expect(compileJsonSchema(pattern('(a'))).rejects.toThrow('cannot be used');
  const cents = await compileJsonSchema({ multipleOf: 0.01 });
  expect(cents.problemOf(0.001, 'input')).toBe('input: Must be multiple of 0.01.');
});
