import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { DigestCache, listTree } from '../../src/manifest/digests.js';
import { listFiles } from '../../src/manifest/list-files.js';
import { Puppet, started } from '../host/puppet.js';
import { scratch } from '../support/extensions.js';
import { codeOf } from '../workspace/places.js';

test("one that fills its share of the write queue takes no room of another's, or of the host's", async () => {
  const [greedy, modest] = ['greedy', 'modest'].map(
    (name) =>
      new Puppet(name, {
        runtime: { capabilities: ['workspace'] },
        hello: { pillion: { features: ['services'] } },
      }),
  );
  const write = (peer: Puppet, bytes: number) => {
    const params = { path: peer.name, base64: Buffer.alloc(bytes).toString('base64') };
    return peer.request('pillion/service/call', { service: 'workspace', method: 'write', params });
  };
  const { host } = await started([greedy, modest], { workspaceRoot: scratch() });
  let release!: () => void;
  await new Promise<void>((isHeld) => {
    void host.workspace.exclusive(() => new Promise<void>((resolve) => ((release = resolve), isHeld())));
  });

  const writes = Array.from({ length: 17 }, () => write(greedy, 4 << 20));
  expect((await Promise.race(writes)).error.data.pillion.code).toBe('LIMIT_EXCEEDED');
  const others = [write(modest, 1), codeOf(host.workspace.write('own', 'x'))];
  await modest.roundTrip();
  release();
  expect(await Promise.all(others)).toMatchObject([{ result: {} }, 'ok']);
  expect((await Promise.all(writes)).filter(({ error }) => error)).toHaveLength(1);
});

test('a folder of many files is taken in slices, between which the thread is free', async () => {
  const root = join(scratch(), 'many');
  mkdirSync(root);
  for (let index = 0; index < 1500; index++) writeFileSync(join(root, `${index}.txt`), '');
  /** The most calls of `step` within one turn of the event loop. */
  async function longestRun(work: (step: () => void) => Promise<unknown>) {
    let [run, longest] = [0, 0];
    await work(() => {
      if (run++ === 0) setImmediate(() => (run = 0));
      longest = Math.max(longest, run);
    });
    return longest;
  }

  const limits = { files: 2000, entries: 2000 };
  const listing = (step) => listFiles(root, { enters: () => true, includes: () => (step(), true) }, limits);
  expect(await longestRun(listing)).toBe(256);

  const tree = [...(await listTree(root, () => false))];
  expect(tree).toHaveLength(1500);
  const counted = (step) =>
    tree.map(([name, stats]) => ({
      stats,
      get path() {
        return (step(), join(root, name));
      },
    }));
  // A file's path is looked at twice.
  expect(
    await longestRun((step) => new DigestCache().read('many', async () => counted(step))),
  ).toBeLessThanOrEqual(512);
});
