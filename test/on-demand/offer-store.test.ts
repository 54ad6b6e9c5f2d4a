import { readdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { OfferStore } from '../../src/actors/sidecar/offer-store.js';
import { scratch } from '../support/extensions.js';

const limits = { files: 100, bytes: 10_000, fileBytes: 1_000 };

test.each([{ files: 2 }, { bytes: 250 }])('the oldest offers make room, within %o', async (limit) => {
  const folder = join(scratch(), 'offers');
  for (const [age, name] of ['a', 'b', 'c'].entries()) {
    await new OfferStore(folder, { ...limits, ...limit }).write(name, '{}');
    utimesSync(join(folder, `${name}.json`), age, age);
  }
  expect(readdirSync(folder)).toEqual(['b.json', 'c.json']);
});

test('an offer of another version, under another name or of too great a size is not taken', async () => {
  const folder = join(scratch(), 'offers');
  const store = new OfferStore(folder, limits);
  await store.write('a', '[1]');
  expect(await store.read('a')).toEqual([1]);
  const text = readFileSync(join(folder, 'a.json'), 'utf8');
  writeFileSync(join(folder, 'b.json'), text);
  writeFileSync(join(folder, 'a.json'), text.replace('"formatVersion":1', '"formatVersion":2'));
  expect([await store.read('a'), await store.read('b')]).toEqual([undefined, undefined]);
  await expect(store.write('c', JSON.stringify('x'.repeat(1_000)))).rejects.toThrow('larger than');
});
