// Makes the pictures of the inspector, from a real host. docs/inspector-call.png has a tool call. docs/inspector.png is
// taken after a crash and a rollback, with one generation draining and one staged.
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'pillion/inspect';
import { launchChromium } from './chromium.mjs';
import { createScene } from './scene.mjs';

const guard = `intercept: { async 'tool.before'(call) {
  await sleep(25);
  if (call.arguments.includes('production')) return { decision: 'block', reason: 'Production is frozen until Monday.' };
} }`;
const rewriter = `intercept: { async 'tool.before'(call) {
  await sleep(15);
  if (call.arguments.includes('--force'))
    return { decision: 'replace', patch: { arguments: call.arguments.replace('--force', '--dry-run') } };
} }`;
const model = (word) =>
  `providers: { 'fake/echo': { async *stream() { for (;;) yield await sleep(50, { type: 'text', text: '${word}' }); } } }`;
const { host, write, close } = createScene(
  {
    guard,
    rewriter,
    deploy: `tools: { deploy: { description: 'Deploys.', input: { type: 'object' }, run: () => sleep(90, 'done') } }`,
    memory: `intercept: { 'input.receive': () => {} }`,
    model: model('old'),
    scrubber: `intercept: { 'tool.after': () => sleep(20) }`,
  },
  { deploy: { activation: 'on-demand', idleMs: 1_000 } },
  [resolve('examples/plugin')],
);
const inspector = await inspect(host, { payloads: true });
const browser = await launchChromium();
const leaving = new AbortController();
const deploy = (flags, scope) => host.invoke('tools', 'deploy', { flags }, { scope }).catch(() => {});

try {
  const page = await browser.newPage({ viewport: { width: 1280, height: 780 }, deviceScaleFactor: 1.5 });
  await page.goto(inspector.url);
  await host.start();
  await deploy('--to staging', 'session-2');
  await deploy('--to production', 'session-2');
  await sleep(2_500);
  await deploy('--to staging --force --wait', 'session-1');
  await pictureCall();

  const work = keepCalling(leaving.signal);
  await sleep(2_000);
  process.kill(host.snapshot().extensions.find(({ id }) => id === 'memory').pid, 'SIGKILL');
  await sleep(2_500);
  write('guard', `${guard}, a syntax error`);
  await host.reload();
  await sleep(2_500);

  host.pin({ scope: 'session-1' });
  host.stream('plugin/model/fake/echo', { messages: [] }).subscribe({ error() {} });
  write('guard', `${guard},`);
  write('model', model('new'));
  await host.reload();

  await sleep(2_000);
  write('rewriter', `${rewriter}, ...(await sleep(60_000))`);
  host.reload().catch(() => {});
  await sleep(2_500);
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

async function pictureCall() {
  const page = await browser.newPage({ viewport: { width: 1040, height: 560 }, deviceScaleFactor: 1.5 });
  await page.goto(inspector.url);
  await page.getByRole('tab', { name: 'Calls' }).click();
  await page.getByRole('button', { name: 'Expand the panel' }).click();
  await page.getByRole('option', { name: /changed/ }).click();
  await page.locator('.panels').screenshot({ path: 'docs/inspector-call.png' });
  await page.close();
}

async function keepCalling(signal) {
  while (!signal.aborted) {
    await host.intercept('input.receive', { text: 'hello' });
    await sleep(30 + 25 * Math.sin(Date.now() / 700));
  }
}
