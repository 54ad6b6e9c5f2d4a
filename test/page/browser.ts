import type { Browser, Locator, Page } from 'playwright-core';
import { afterAll, expect, onTestFinished, vi } from 'vitest';
import { chromiumPath, launchChromium, noChromium } from '../../scripts/chromium.mjs';
import { inspect, type InspectOptions } from '../../src/entries/inspect.js';

export const isSkipped = !chromiumPath && process.env.CI !== 'true';
if (isSkipped) process.stderr.write(`The page's browser tests are skipped. ${noChromium}\n`);

// Bounds for a hung test. A browser beside real sidecars is the first to starve on a busy machine.
const WAIT_MS = 60_000;
vi.setConfig({ testTimeout: 3 * WAIT_MS });

let browser: Promise<Browser> | undefined;
afterAll(async () => (await browser)?.close());

/** The test fails on any console error, uncaught error, policy violation, dialog or outside request. */
export async function openPage(url: string): Promise<Page> {
  browser ??= launchChromium();
  const context = await (
    await browser
  ).newContext({ viewport: { width: 1280, height: 720 }, reducedMotion: 'reduce' });
  const page = await context.newPage();
  page.setDefaultTimeout(WAIT_MS);

  const faults: string[] = [];
  const watch = (address: string) => {
    if (new URL(address.replace(/^blob:/, '')).host !== new URL(url).host)
      faults.push(`requested ${address}`);
  };
  context.on('request', (request) => watch(request.url()));
  page.on('websocket', (socket) => watch(socket.url()));
  page.on('pageerror', (error) => faults.push(String(error)));
  page.on('dialog', (dialog) => faults.push(`opened a dialog: ${dialog.message()}`));
  page.on('console', (message) => message.type() === 'error' && faults.push(message.text()));
  await page.addInitScript(
    `addEventListener('securitypolicyviolation', (it) => console.error('violated', it.violatedDirective, it.blockedURI))`,
  );
  await page.addInitScript(`
    const notices = (window.notices = []);
    new MutationObserver(() => {
      const text = document.querySelector('[role=status]')?.textContent;
      if (text && text !== notices.at(-1)) notices.push(text);
    }).observe(document, { subtree: true, childList: true, characterData: true });`);
  onTestFinished(async () => {
    const seen = [...faults];
    await context.close();
    expect(seen).toEqual([]);
  });

  await page.goto(url);
  return page;
}

export async function inspectInBrowser(host: Parameters<typeof inspect>[0], options?: InspectOptions) {
  const inspector = await inspect(host, options);
  onTestFinished(() => inspector.close());
  return { inspector, page: await openPage(inspector.url) };
}

export const eventually = <Value>(read: () => Promise<Value>) => expect.poll(read, { timeout: WAIT_MS });

/** The words in an element, with single spaces between them. */
export const textOf = async (locator: Locator) =>
  (await locator.allInnerTexts()).join(' ').replace(/\s+/g, ' ');

/** The last notice that was shown. Good news leaves the page by itself, perhaps before a test has looked. */
export const lastNotice = (page: Page) => page.evaluate<string>(`notices.at(-1) ?? ''`);

export const button = (page: Page, name: string | RegExp) => page.getByRole('button', { name, exact: true });
export const region = (page: Page, name: string) => page.getByRole('region', { name, exact: true });

export async function openPanel(page: Page, name: string) {
  await page.getByRole('tab', { name }).click();
  return page.getByRole('tabpanel');
}

/** The ids of the states that the chart lights up. */
export const litStates = (page: Page) =>
  page.locator('.state.active').evaluateAll((all) => all.map((it) => it.getAttribute('data-state')));
