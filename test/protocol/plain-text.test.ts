import fc from 'fast-check';
import { expect, it } from 'vitest';
import { plainText } from '../../src/base/plain-text.js';

it.each([
  ['colours', '\x1b[1;31mred\x1b[0m', 'red'],
  ['cursor and mode changes', 'a\x1b[2J\x1b[?1049h\x1b[1 qb', 'ab'],
  ['a window title', 'a\x1b]0;title\x07b', 'ab'],
  ['a hyperlink, but not its label', '\x1b]8;;https://example.com\x1b\\label\x1b]8;;\x1b\\', 'label'],
  ['device control strings', 'a\x1bP$qm\x1b\\b\x1b_G\x1b\\c', 'abc'],
  ['the 8-bit forms', 'a\x9b31mb\x9d0;title\x9cc\x85', 'abc'],
  ['short escapes', 'a\x1bcb\x1b(0c\x1b', 'abc'],
  ['an unterminated string up to the end of its line', 'a\x1b]0;title\nb', 'a\nb'],
  ['other control characters', 'a\0\b\x07\v\f\x7fb', 'ab'],
  ['bidirectional overrides', 'a\u202eb\u202c\u2066c\u2069', 'abc'],
  ['carriage returns', 'a\r\nb\rc\r\r\nd', 'a\nb\nc\nd'],
])('removes %s', (_, text, expected) => {
  expect(plainText(text)).toBe(expected);
});

it('keeps text of any script, tabs and newlines', () => {
  const text = 'é 日本語 עברית 👩‍💻\t[31m\n\n';
  expect(plainText(text)).toBe(text);
});

it('leaves no control character, however sequences are nested or cut', () => {
  const part = fc.constantFrom(...'\x1b [ ] P \\ 1 ; m \x07 \x9b \x9d \x9c \r \n \0 \u202e'.split(' '));
  fc.assert(
    fc.property(fc.array(part, { maxLength: 30, size: 'max' }), (parts) => {
      expect(plainText(parts.join('')).replaceAll('\n', '')).toMatch(/^[ -~]*$/);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

// In quadratic time, any of these would take far longer than the test may.
it.each(['\x1b]', '\x9d', '\x1b[', '\x1b ', '\r', ';', ' '])('ends on a flood of %j', (unit) => {
  expect(plainText(`\x1b[${unit.repeat(2 ** 20)}`).trim()).toBe('');
});
