import { PassThrough } from 'node:stream';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ThreadBudget } from '../../src/base/thread-budget.js';
import { FrameReader } from '../../src/protocol/rpc/frame-reader.js';
import { LineSplitter, LineTooLongError } from '../../src/protocol/rpc/line-splitter.js';
import { MAX_NESTING, outlineIfTooDeep } from '../../src/protocol/rpc/nesting.js';

const seeded = { seed: 20261, numRuns: 200 };
const line = fc.string({ unit: 'binary', maxLength: 40 }).map((text) => text.replaceAll('\n', ''));
const cuts = fc.array(fc.nat(), { maxLength: 60 });

function split(text: string, at: number[]) {
  const bytes = Buffer.from(text);
  const ends = [...new Set([...at.map((cut) => cut % (bytes.length + 1)), bytes.length])].sort(
    (a, b) => a - b,
  );
  return ends.map((end, index) => bytes.subarray(ends[index - 1] ?? 0, end));
}

test('however the bytes are cut and the reader is paused, the same lines come out', async () => {
  const property = fc.asyncProperty(fc.array(line), line, cuts, async (lines, last, at) => {
    const input = new PassThrough();
    const read: [string, number][] = [];
    await new Promise<void>((end, tooLong) => {
      const reader = new FrameReader(input, 1024, {
        budget: new ThreadBudget(),
        line(text, bytes) {
          read.push([text, bytes]);
          if (bytes % 3 === 0) {
            reader.setPaused(true);
            setImmediate(() => reader.setPaused(false));
          }
          return true;
        },
        end,
        tooLong,
      });
      for (const piece of split(lines.map((text) => `${text}\n`).join('') + last, at)) input.write(piece);
      input.end();
    });
    expect(read).toEqual([...lines, ...(last ? [last] : [])].map((text) => [text, Buffer.byteLength(text)]));
  });
  await fc.assert(property, seeded);
});

test('however the bytes are cut, a line is refused exactly when it passes the limit with its newline', () => {
  const property = fc.property(cuts, (at) => {
    const splitter = new LineSplitter(32);
    for (const piece of split(`${'x'.repeat(31)}\n${'x'.repeat(32)}\n`, at)) splitter.push(piece);
    expect(splitter.next()).toHaveLength(31);
    expect(() => splitter.next()).toThrow(LineTooLongError);
  });
  fc.assert(property, seeded);
});

test('lines that straddle reads share one buffer, unless it has grown large', () => {
  const splitter = new LineSplitter(8 * 2 ** 20);
  const allocate = vi.spyOn(Buffer, 'allocUnsafe');
  onTestFinished(() => allocate.mockRestore());
  const buffersFor = (length: number, letter: string) => {
    const bytes = Buffer.from(`${letter.repeat(length)}\n`);
    allocate.mockClear();
    for (const piece of [bytes.subarray(0, length - 1), bytes.subarray(length - 1)]) splitter.push(piece);
    expect(splitter.next()).toBe(letter.repeat(length));
    return allocate.mock.calls.length;
  };
  const lengths = [100_000, 10, 200_000, 2 ** 20, 10];
  expect(lengths.map((length, index) => buffersFor(length, String(index)))).toEqual([1, 0, 0, 1, 1]);
});

test('nesting is measured by brackets outside strings only', () => {
  const tricky = fc.string({
    unit: fc.constantFrom('[', '{', ']', '"', '\\', 'é'),
    maxLength: 900,
    size: 'max',
  });
  const property = fc.property(tricky, fc.integer({ min: -2, max: 2 }), (text, over) => {
    let result: unknown = text;
    for (let depth = 1; depth < MAX_NESTING + over; depth++) result = depth % 2 ? [result] : { a: result };
    const outline = outlineIfTooDeep(JSON.stringify({ text, result, id: 7 }));
    expect(outline && JSON.parse(outline)).toEqual(over > 0 ? { text, result: {}, id: 7 } : undefined);
  });
  fc.assert(property, seeded);
});
