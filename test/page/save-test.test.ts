import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { inspectTrace } from '../../src/entries/inspect.js';
import { checkReloads, startTestHost } from '../../src/entries/testing.js';
import { scratch } from '../support/extensions.js';
import { rejection } from '../support/hosts.js';
import {
  button,
  eventually,
  inspectInBrowser,
  isSkipped,
  lastNotice,
  openPage,
  openPanel,
  region,
  textOf,
} from './browser.js';

test.skipIf(isSkipped)('one click saves a stretch, or a wrong answer, as a test', async () => {
  const tools = { count: { run: () => 'three' }, fail: { run: () => Promise.reject(new Error('no ink')) } };
  const host = await startTestHost({ extensions: [{ name: 'printer', tools }] });
  onTestFinished(() => host.stop());
  const { page } = await inspectInBrowser(host, { payloads: true });
  async function saved(name) {
    const [download] = await Promise.all([page.waitForEvent('download'), button(page, name).click()]);
    expect(download.suggestedFilename()).toBe('bug.test.ts');
    return readFileSync(await download.path(), 'utf8');
  }

  await button(page, 'Save as test').click();
  await eventually(() => lastNotice(page)).toContain('no call, reload or crash to repeat');

  await host.reload({ force: true });
  await host.invoke('tools', 'count', {});
  const panel = await openPanel(page, 'Calls');
  expect(await saved('Wrong answer? Save as test')).toMatch(
    /force: \['printer'\][^]*not\.toMatchObject[^]*'three'/,
  );

  await rejection(host.invoke('tools', 'fail', {}));
  await eventually(() => textOf(panel)).toContain('no ink');
  expect(await saved('Save as test')).toMatch(/'count'[^]*The bug: .*no ink[^]*'fail'/);
  await eventually(() => lastNotice(page)).toContain('It fails while the bug is there.');
});

test.skipIf(isSkipped)("a model's failure opens at the step that broke the promise", async () => {
  const traceFile = join(scratch(), 'failure.ndjson');
  const invariants = { 'it is the first generation': ({ host }) => host.snapshot().generation === 1 };
  const replay = ['call', 'edit only', 'reload', 'call'];
  await rejection(checkReloads({ extensions: [{ name: 'only' }], invariants, replay, traceFile }));
  const inspector = await inspectTrace(traceFile);
  onTestFinished(() => inspector.close());
  const page = await openPage(inspector.url);

  const steps = region(page, 'Model test');
  await eventually(() => textOf(steps)).toContain(
    'failed after “reload”. The invariant "it is the first generation"',
  );
  await eventually(() => textOf(region(page, 'Timeline'))).toContain('Paused at');
  expect(await textOf(steps.locator('[aria-current]'))).toBe('reload');
  expect(await textOf(page.getByRole('tabpanel'))).toContain('Generation 2');

  await button(page, 'edit only').click();
  await eventually(() => textOf(steps.locator('[aria-current]'))).toBe('edit only');
  expect(await textOf(page.getByRole('tabpanel'))).not.toContain('Generation 2');
});
