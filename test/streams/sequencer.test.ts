import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Sequencer } from '../../src/calls/sequencer.js';

const seeded = { seed: 20262, numRuns: 300 };
const END = 0;

/** The numbers from 1 to `last` and the end, some of them twice, in any order. */
const arrivals = fc.integer({ min: 0, max: 60 }).chain((last) => {
  const all = Array.from({ length: last + 1 }, (_, index) => index);
  const shuffled = fc
    .subarray(all)
    .chain((again) => fc.shuffledSubarray([...all, ...again], { minLength: all.length + again.length }));
  return fc.tuple(fc.constant(last), shuffled);
});

function play(last: number, order: number[]) {
  const delivered: number[] = [];
  const sequencer = new Sequencer<number>((position) => delivered.push(position));
  const problems = order.flatMap(
    (seq, position) => (seq === END ? sequencer.end(last) : sequencer.add(seq, position, 1)) ?? [],
  );
  return { delivered, problems, isComplete: sequencer.isComplete };
}

const firstCopies = (count: number, order: number[]) =>
  Array.from({ length: count }, (_, index) => order.indexOf(index + 1));

test('in any order and with any duplicates, the first copy of each is delivered once, in order', () => {
  const property = fc.property(arrivals, ([last, order]) => {
    expect(play(last, order)).toEqual({
      delivered: firstCopies(last, order),
      problems: [],
      isComplete: true,
    });
  });
  fc.assert(property, seeded);
});

test('with one missing, exactly those before it are delivered', () => {
  const property = fc.property(arrivals, fc.nat(), ([last, all], pick) => {
    fc.pre(last > 0);
    const missing = 1 + (pick % last);
    const order = all.filter((seq) => seq !== missing);
    expect(play(last, order)).toEqual({
      delivered: firstCopies(missing - 1, order),
      problems: [],
      isComplete: false,
    });
  });
  fc.assert(property, seeded);
});

test('what waits for a missing item is bounded, in number and in bytes', () => {
  const sequencer = new Sequencer(() => {});
  expect(sequencer.add(256, 'a', 17 * 2 ** 20)).toBeUndefined();
  expect(sequencer.add(2, 'b', 1)).toContain('too far ahead');
  expect(new Sequencer(() => {}).add(257, 'a', 1)).toContain('chunk 1 is still missing');
});
