import { expect, test } from 'vitest';
import { pillionFormat } from '../../src/dialects/native/pillion-manifest.js';
import { Listing } from '../../src/reload/listing.js';
import { Surveyor } from '../../src/reload/scanner.js';
import { sdkExtension } from '../support/extensions.js';

test('a dry run remembers the folders of members, and no other that it was given', async () => {
  const entries = ['member', 'other'].map((name) => ({ path: sdkExtension(name, '').path }));
  const listing = new Listing({
    surveyor: new Surveyor([pillionFormat] as never, {}),
    members: () => [{ id: 'member', entry: entries[0] }] as never,
    foldersInUse: () => [],
  });
  const read = async () => (await listing.all(entries, true)).map(({ reading }) => reading!.descriptor);
  const [first, second] = [await read(), await read()];
  expect(second).toEqual(first);
  expect(second.map((descriptor, index) => descriptor === first[index])).toEqual([true, false]);
});
