import { setTimeout as sleep } from 'node:timers/promises';
import { spawn } from 'node:child_process';
import { inspectTrace } from 'pillion/inspect';
import { launchChromium } from './chromium.mjs';
const demo = spawn(process.execPath, ['examples/agent/main.mjs', '--inspect'], {
  stdio: ['pipe', 'pipe', 'inherit'],
});
let out = '';
demo.stdout.on('data', (d) => (out += d));
const browser = await launchChromium();
const t = await inspectTrace('/tmp/r5/t.ndjson');
try {
  const page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
  page.on('console', (m) => console.log('console', m.text()));
  page.on('pageerror', (e) => console.log('ERR', e));
  const shot = (n) => page.screenshot({ path: `/tmp/r5/${n}.png` });
  const tab = (n) => page.getByRole('tab', { name: n }).click();
  await page.goto(t.url);
  await page.getByRole('button', { name: /roll/i }).first().click();
  await sleep(2500);
  await shot('a');
  await page.setViewportSize({ width: 960, height: 720 });
  await tab('Intercepts');
  await sleep(500);
  await shot('b');
  await page.setViewportSize({ width: 700, height: 1000 });
  await sleep(500);
  await shot('c');
  await page.setViewportSize({ width: 390, height: 700 });
  await tab('Generations');
  await page.getByRole('slider').scrollIntoViewIfNeeded();
  await sleep(500);
  await page.screenshot({ path: '/tmp/r5/d.png', fullPage: true });
  console.log(out);
  await page.setViewportSize({ width: 1280, height: 720 });
  await page.goto(out.match(/http:\S+/)[0]);
  await tab('Surfaces');
  await sleep(2500);
  await shot('e');
  await tab('Intercepts');
  await page.getByLabel('Which calls').selectOption('Replaced');
  await sleep(300);
  await shot('f');
  demo.kill('SIGINT');
  await sleep(1500);
  console.log(await page.getByRole('alert').innerText());
} finally {
  demo.kill('SIGINT');
  await browser.close();
  await t.close();
}
