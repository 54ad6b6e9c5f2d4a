// Makes docs/inspector.png: a real host after a crash and a rollback, with one generation draining and one staged.
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'pillion/inspect';
import { launchChromium } from './chromium.mjs';
import { createScene } from './scene.mjs';

const passes = `intercept: { 'input.receive': () => {} }`;
const model = (word) =>
  `providers: { 'fake/echo': { async *stream() { for (;;) yield await sleep(50, { type: 'text', text: '${word}' }); } } }`;
const { host, write, close } = createScene({
  audit: passes,
  guard: passes,
  memory: passes,
  model: model('old'),
  rewriter: passes,
  telemetry: passes,
});
const inspector = await inspect(host);
const browser = await launchChromium();
const leaving = new AbortController();

try {
  const page = await browser.newPage({ viewport: { width: 1280, height: 780 }, deviceScaleFactor: 1.5 });
  await page.goto(inspector.url);
  await host.start();
  const work = keepCalling(leaving.signal);
  await sleep(2_000);
  process.kill(host.snapshot().extensions.find(({ id }) => id === 'memory').pid, 'SIGKILL');
  await sleep(2_500);
  write('guard', `${passes}, a syntax error`);
  await host.reload();
  await sleep(2_500);

  host.pin({ scope: 'session-1' });
  host.stream('plugin/model/fake/echo', { messages: [] }).subscribe({ error() {} });
  write('guard', `${passes},`);
  write('model', model('new'));
  await host.reload();

  await sleep(2_000);
  write('rewriter', `${passes}, ...(await sleep(60_000))`);
  host.reload().catch(() => {});
  await sleep(2_000);
  await page.locator('.state.atomic.active').waitFor();
  await page.screenshot({ path: 'docs/inspector.png' });
  leaving.abort();
  await work;
} finally {
  leaving.abort();
  await browser.close();
  await inspector.close();
  await close();
}

async function keepCalling(signal) {
  while (!signal.aborted) {
    await host.intercept('input.receive', { text: 'hello' });
    await sleep(30 + 25 * Math.sin(Date.now() / 700));
  }
}
