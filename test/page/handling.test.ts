import { expect, onTestFinished, test, vi } from 'vitest';
import { inspect } from '../../src/entries/inspect.js';
import { FakeSidecars, startTestHost } from '../../src/entries/testing.js';
import { connect } from '../inspect/support.js';
import { sdkExtension } from '../support/extensions.js';
import { startedHost, testHost } from '../support/hosts.js';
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

const focused = (page) =>
  page.evaluate('document.activeElement.ariaLabel ?? document.activeElement.textContent');

/** The texts of which a part is cut off, by their own box or by one around them. */
const cutOff = (locator) =>
  locator.evaluateAll((all) =>
    all
      .filter((it) =>
        [it, ...it.children].some((box) => box.clientWidth && box.scrollWidth > box.clientWidth),
      )
      .map((it) => it.textContent),
  );

test.skipIf(isSkipped)('forty long names are told apart, and a few keys lead to any cause', async () => {
  const names = Array.from({ length: 40 }, (_, n) => `acme-platform-security-path-guard-${n}`);
  const host = await startTestHost({ extensions: names.map((name) => ({ name, required: true })) });
  onTestFinished(() => host.stop());
  const { page } = await inspectInBrowser(host);
  const [active, timeline] = [region(page, 'Active'), region(page, 'Timeline')];
  await eventually(() => active.locator('.name').count()).toBe(40);
  expect(await cutOff(page.locator('.name'))).toEqual([]);
  const [board, column] = [await page.getByRole('tabpanel').boundingBox(), await active.boundingBox()];
  expect(column!.width / board!.width).toBeGreaterThan(0.9);

  await page.getByRole('tab', { name: 'Generations' }).focus();
  for (const key of ['Tab', 'ArrowDown', 'ArrowRight']) await page.keyboard.press(key);
  const second = await active.locator('.name').nth(1).innerText();
  expect(await focused(page)).toBe(`Restart ${second.split('@')[0]}`);
  await page.keyboard.press('Tab');
  expect(await timeline.locator(':focus').count()).toBe(1);
  await page.keyboard.press('/');
  await page.keyboard.type('guard-17');
  await eventually(() => textOf(page.locator('.sidecar .name'))).toMatch(/^\S+guard-17@\d+$/);
  await page.getByLabel('Search').fill('');

  const fake = host.fake(names[39]!);
  fake.edit({ starts: 'crashes' });
  await button(page, 'Reload').press('Enter');
  await eventually(() => lastNotice(page)).toContain('Rolled back: generation 1 stays.');
  const [notice, tabs] = [
    await page.locator('.notice').boundingBox(),
    await page.getByRole('tablist').boundingBox(),
  ];
  expect(notice!.y + notice!.height).toBeLessThan(tabs!.y);
  await button(page, /^Rollback to generation 1/).waitFor();
  await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  await eventually(() => textOf(page.getByRole('dialog'))).toMatch(/^Rollback to generation 1.*guard-39/);
  expect(await textOf(timeline)).toContain('Paused at');

  host.pin();
  fake.edit({ starts: 'normally' });
  await button(page, 'Reload').click();
  await eventually(() => textOf(active)).toContain('Generation 2');
  expect(await page.getByRole('dialog').count()).toBe(0);
  expect(await textOf(region(page, 'Draining'))).toMatch(/guard-39@\d+ superseded/);
  expect(await timeline.locator('.lane .span.leaving').getAttribute('title')).toBe('superseded');
  expect(await cutOff(page.locator('.name'))).toEqual([]);
});

test.skipIf(isSkipped)(
  'a form gets what was meant, keeps its draft, and every request runs once',
  async () => {
    const secret = 'correct-horse-battery-staple';
    const lookalike = 'sk-live-0123456789abcdefghij';
    vi.stubEnv('DEPLOY_TOKEN', secret);
    onTestFinished(() => void vi.unstubAllEnvs());
    const fields = [
      { key: 'kept', kind: 'input', label: 'Kept', default: secret },
      { key: 'extended', kind: 'input', label: 'Extended', default: lookalike },
      { key: 'branch', kind: 'select', label: 'Branch', required: true },
      { key: 'tags', kind: 'multiselect', label: 'Tags', options: [], default: ['old'] },
    ];
    const desk = sdkExtension(
      'desk',
      `actions: {
       async show(_, { ui }) {
         await ui.form('form', ${JSON.stringify({ fields })});
         await ui.card('card', { actions: [{ actionId: 'count', label: 'Count' }, { actionId: 'wait', label: 'Wait' }] });
       },
       count: () => 'count ' + ++count,
       wait: () => new Promise((resolve) => { count++; release = resolve; }),
       release: () => release(),
       got: () => JSON.stringify({ ...got, kept: got.kept.length, extended: got.extended.length, count }),
     },
     forms: { form: (values) => void (got = values) }`,
      { runtime: { capabilities: ['ui'] }, before: 'let count = 0, got, release;' },
    );
    const { host, events } = await startedHost([desk]);
    await host.ui.invoke('/desk:show');
    const { page } = await inspectInBrowser(host);

    await openPanel(page, 'Surfaces');
    expect(await page.getByLabel('Kept').inputValue()).toMatch(/^\[redacted/);
    await page.getByLabel('Extended').press('End');
    await page.keyboard.type('!');
    await page.getByLabel('Branch').fill('main');
    await page.getByLabel('Tags').fill('old\n\nnew\n');
    await button(page, 'Count').dblclick({ delay: 100 });
    await button(page, 'Wait').click();
    await openPanel(page, 'Logs');
    await openPanel(page, 'Surfaces');
    expect(await button(page, 'Wait').getAttribute('aria-busy')).toBe('true');
    await button(page, 'Wait').press('Enter');
    await host.ui.invoke('/desk:release');
    await eventually(() => button(page, 'Wait').getAttribute('aria-busy')).toBe('false');
    const mask = await page.getByLabel('Kept').inputValue();
    await page.getByLabel('Kept').fill(`${mask}!`);
    await button(page, 'Submit').click();
    await eventually(() => lastNotice(page)).toContain('expected its default as it is');
    await page.getByLabel('Kept').fill(mask);
    await button(page, 'Submit').click();
    await eventually(() => button(page, 'Submit').count()).toBe(0);
    expect(JSON.parse((await host.ui.invoke('/desk:got')).message!)).toEqual({
      kept: secret.length,
      extended: lookalike.length + 1,
      branch: 'main',
      tags: ['old', 'new'],
      count: 2,
    });

    await openPanel(page, 'Generations');
    await button(page, 'Restart desk').dblclick();
    await eventually(() => lastNotice(page)).toBe('Generation 2 is active.');
    await host.reload();
    expect(events.filter(({ type }) => type === 'generation.active')).toHaveLength(2);
  },
);

test.skipIf(isSkipped)('what failed before the page was there has its cause one click away', async () => {
  const broken = sdkExtension('broken', '', { before: 'throw new Error("no such database");' });
  const { host } = await startedHost([broken]);
  const { page } = await inspectInBrowser(host);
  await button(page, /^Show the cause for broken/).click();
  await eventually(() => textOf(page.getByRole('dialog'))).toContain('Error: no such database');
});

test.skipIf(isSkipped)('a ninth tab is told why it waits, and a failed start is called that', async () => {
  const fakes = new FakeSidecars();
  onTestFinished(() => fakes.dispose());
  const { path } = fakes.add({ name: 'vital', required: true, starts: 'crashes' });
  const { host } = testHost([path], { launcher: fakes.launcher });
  const inspector = await inspect(host);
  onTestFinished(() => inspector.close());
  const [other] = await Promise.all(Array.from({ length: 8 }, () => connect(inspector.url)));
  const page = await openPage(inspector.url);
  await eventually(() => textOf(page.getByRole('alert'))).toContain('open in 8 other tabs');

  await host.start().catch(() => {});
  other!.socket.close();
  await button(page, /^Failed start/).click();
  await eventually(() => textOf(page.getByRole('dialog'))).toMatch(/^Failed start.*"vital"/);
});
