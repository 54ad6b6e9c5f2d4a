import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parseFrame } from '../../src/protocol/rpc/envelope.js';
import { parseJson, toJson } from '../../src/base/json.js';
import { shorten, shortenStart } from '../../src/base/shorten.js';

describe('toJson', () => {
  const circle = { next: {} };
  circle.next = circle;

  it.each([
    [NaN, 'NaN'],
    [-Infinity, '-Infinity'],
    [1n, 'a BigInt'],
    [new Map([[1, 2]]), 'a Map'],
    [new Set([1]), 'a Set'],
    [new Error('lost'), 'an Error'],
    [/a/, 'a RegExp'],
    [Promise.resolve(), 'a Promise'],
    [new Uint8Array(1), 'a Uint8Array'],
    [new Date('never'), 'an invalid Date'],
    [() => {}, 'a function'],
    [Symbol('s'), 'a symbol'],
    [{ toJSON: () => NaN }, 'NaN'],
  ])('refuses %o, naming the field', (odd, what) => {
    expect(() => toJson({ rows: [0, { odd }] }, 'result')).toThrow(
      `result.rows[1].odd: JSON cannot carry ${what}`,
    );
  });

  it('names the field that closes a circle', () => {
    expect(() => toJson(circle, 'meta')).toThrow('meta.next: JSON cannot carry a circular reference');
  });

  it('writes ordinary values as JSON.stringify does', () => {
    const shared = { a: 0.1 };
    const point = new (class {
      x = 1e21;
    })();
    const value = {
      gone: undefined,
      at: new Date(0),
      url: new URL('https://a.test'),
      point,
      twice: [shared, shared],
    };
    expect(toJson(value, 'value')).toBe(JSON.stringify(value));
  });
});

describe('parseJson', () => {
  it.each([
    '1234567890123456789',
    '-9007199254740993',
    '9007199254740993.0',
    '1152921504606846976',
    '1e999',
    '1e-999',
    '3.141592653589793238462',
  ])('refuses %s, naming the field', (number) => {
    expect(() => parseJson(`{"a:[":"1e999,", "rows": [[1,2], {"x":{}, "id": ${number}}]}`, 'input')).toThrow(
      `input.rows[1].id: a double cannot carry ${number}`,
    );
  });

  it.each([
    '0.1',
    '0.10000000000000001',
    '1e21',
    '1000000000000000000000',
    '9007199254740992',
    '-0.0',
    '0e999',
    '1.50E+3',
  ])('reads %s', (number) => expect(parseJson(`[${number}]`, 'input')).toEqual([Number(number)]));

  it('reads whatever JavaScript writes', () => {
    const values = fc.tuple(fc.jsonValue(), fc.double({ noNaN: true, noDefaultInfinity: true }));
    fc.assert(
      fc.property(values, (value) => {
        const json = toJson(value, 'value');
        expect(parseJson(json, 'value')).toEqual(JSON.parse(json));
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  it('takes the range of a 64-bit integer in a schema, and only there', () => {
    const bound = '{"maximum":9223372036854775807}';
    expect(parseJson(`{"inputSchema":${bound}}`, 'tool')).toEqual({ inputSchema: { maximum: 2 ** 63 } });
    expect(() => parseJson(bound, 'result')).toThrow('result.maximum');
  });
});

it('reads a frame with the NaN of Python, and says what was altered', () => {
  expect(parseFrame('{"jsonrpc":"2.0","id":3,"result":{"mean":NaN,"top":-Infinity}}')).toMatchObject({
    id: 3,
    result: { mean: 'NaN', top: '-Infinity' },
    altered: expect.stringContaining('result.mean: JSON cannot carry NaN'),
  });
});

describe('shortening', () => {
  it.each(['😀', '👨‍👩‍👧', '🇩🇪', 'e\u0301'])('never cuts through %s, and shows the cut', (character) => {
    const text = character.repeat(5);
    for (let length = 0; length < text.length; length++) {
      const kept = character.repeat(Math.floor(length / character.length));
      expect([shorten(text, length), shortenStart(text, length)]).toEqual([`${kept}…`, `…${kept}`]);
    }
    expect([shorten(text, text.length), shortenStart(text, text.length)]).toEqual([text, text]);
  });

  it('cuts an endless grapheme between code points', () => {
    expect(shorten('👨‍'.repeat(200), 100)).toBe(`${'👨‍'.repeat(33)}…`);
  });
});
