import { test } from 'vitest';
// It skips this file where nothing can be confined
import '../sandbox/confined.js';
import { sdkExtension } from '../support/extensions.js';
import { startedHost } from '../support/hosts.js';
import { eventually, inspectInBrowser, isSkipped, region, textOf } from './browser.js';

test.skipIf(isSkipped)('a confined sidecar is told by a word, and has its memory and CPU time', async () => {
  const { path } = sdkExtension('stranger', '');
  const { host } = await startedHost([{ path, sandbox: true, limits: { memoryMb: 512 } }]);
  const { page } = await inspectInBrowser(host);
  await eventually(() => textOf(region(page, 'Active'))).toMatch(
    / [1-9]\d* MiB of 512 MiB · CPU [\d.]+ m?s confined/,
  );
});
