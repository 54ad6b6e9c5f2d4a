import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'pillion/inspect';
import { launchChromium } from './chromium.mjs';
import { createScene } from './scene.mjs';
const passes = `intercept: { 'input.receive': () => {} }`;
const { host, write, close } = createScene(
  Object.fromEntries(
    Array.from({ length: 50 }, (_, i) => [i % 7 ? `ext-${i}` : `a-rather-long-extension-name-${i}`, passes]),
  ),
);
const inspector = await inspect(host);
const browser = await launchChromium();
try {
  const page = await browser.newPage({ viewport: { width: 1280, height: 720 }, colorScheme: 'dark' });
  const t0 = Date.now();
  page.on('websocket', (w) => {
    console.log('open', Date.now() - t0);
    w.on('close', () => console.log('close', Date.now() - t0));
  });
  await page.goto(inspector.url);
  await host.start();
  write('ext-9', `${passes}, a syntax error`);
  await host.reload();
  await sleep(500);
  await page.getByRole('button', { name: /roll/i }).first().click();
  await sleep(800);
  await page.screenshot({ path: '/tmp/r5/a.png' });
  await host.stop();
  await sleep(95000 - (Date.now() - t0));
  console.log('end', Date.now() - t0);
} finally {
  await browser.close();
  await inspector.close();
  await close();
}
