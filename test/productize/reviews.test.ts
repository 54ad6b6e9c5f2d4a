import { expect, onTestFinished, test } from 'vitest';
import { createReviewBridge } from '../../src/entries/productize.js';
import type { Loose } from '../host/puppet.js';
import { scratch, sdkExtension } from '../support/extensions.js';
import { isRunning, rejection } from '../support/hosts.js';
import { aliases, forge } from './driver.js';
import { startedProductizeHost } from './peer.js';

function bridge(options: Loose) {
  const made = createReviewBridge({ home: scratch(), workspaceRoot: scratch(), ...options });
  onTestFinished(() => made.close());
  const pidOf = async (provider: string) => Number((await made.fetchReviews({ provider, pr: '1' }))[0].body);
  return { ...made, pidOf };
}

test('a host lists and invokes review providers, and a bridge uses its process', async () => {
  const extension = forge();
  const { host, status } = await startedProductizeHost([extension]);
  const { pid } = status('forge');
  expect(host.list('reviewProviders')).toMatchObject([
    { id: 'Forge', extension: 'forge', aliases: ['short'] },
  ]);
  expect(await host.invoke('reviewProviders', 'SHORT', { pr: '1', include_nitpicks: true })).toEqual([
    { title: 'Forge', file: '', body: String(pid) },
  ]);
  expect(await host.invoke('reviewProviders', 'forge', { pr: 'none' })).toEqual([]);
  expect((await rejection(host.invoke('reviewProviders', 'forge', { pr: 'bad' }))).code).toBe(
    'INVALID_RESULT',
  );
  expect(extension.paramsOf('fetch_reviews')[0]).toEqual({
    provider: 'Forge',
    pr: '1',
    include_nitpicks: true,
  });

  for (const extensions of [[extension.path], []]) {
    const reviews = bridge({ host, extensions });
    expect(await reviews.pidOf('short')).toBe(pid);
    await reviews.close();
  }
  expect(isRunning(pid!)).toBe(true);
});

test('a bridge starts one process at its first use, replaces it when it is dead, and stops it', async () => {
  const extension = forge();
  const others = aliases({ far: 'short', own: 'Built-In', lost: 'gone', a: 'b', b: 'a', self: 'self' });
  const fetchReviews = async ({ provider }: Loose) => [{ title: provider }];
  const reviews = bridge({
    extensions: [extension.path, others],
    builtIn: { 'built-in': { fetchReviews } },
    restart: { policy: 'on-reload' },
  });

  expect(await reviews.fetchReviews({ provider: 'own', pr: '1' })).toEqual([{ title: 'built-in' }]);
  for (const [provider, words] of [
    ['forg', 'Did you mean "forge"'],
    ['lost', 'stands for "gone"'],
    ['a', 'circle'],
    ['self', 'circle'],
  ]) {
    const error = await rejection(reviews.pidOf(provider));
    expect(error).toMatchObject({ code: 'UNKNOWN_CONTRIBUTION', message: expect.stringContaining(words) });
  }
  expect(extension.frames()).toEqual([]);

  const [first, same] = await Promise.all([reviews.pidOf('far'), reviews.pidOf('FORGE')]);
  expect(same).toBe(first);
  expect(extension.paramsOf('initialize')).toMatchObject([{ runtime: { run_id: '' } }]);
  const issues = [{ file_path: 'issue_001.md', provider_ref: 'thread' }];
  await reviews.resolveIssues({ provider: 'far', pr: '1', issues });
  expect(extension.paramsOf('resolve_issues')).toEqual([{ provider: 'Forge', pr: '1', issues }]);

  expect((await rejection(reviews.fetchReviews({ provider: 'forge', pr: 'crash' }))).code).toBe(
    'EXTENSION_EXITED',
  );
  const second = await reviews.pidOf('forge');
  expect(second).not.toBe(first);
  await reviews.close();
  expect([first, second].filter(isRunning)).toEqual([]);
  expect((await rejection(reviews.pidOf('forge'))).code).toBe('HOST_STOPPED');
});

test('a native extension may be a review provider too', async () => {
  const members = `contributes: { reviewProviders: { native: { fetch: ({ pr }) => [{ title: pr }], resolve() {} } } }`;
  const { path } = sdkExtension('native', members, { top: { contributes: { reviewProviders: ['native'] } } });
  const reviews = bridge({ extensions: [path, aliases({ other: 'native' })] });
  expect(await reviews.fetchReviews({ provider: 'other', pr: '7' })).toMatchObject([{ title: '7' }]);
});
