// The page while its host makes 1,000 intercepts a second.
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'pillion/inspect';
import { createScene } from '../../scripts/scene.mjs';

const RATE = 1_000;
const MOST_IN_FLIGHT = 200;
const panels = ['Calls', 'Generations', 'Calls', 'Logs'];

export async function measureLive(page, seconds = 60, count = 3) {
  const { host, close } = createScene({
    rewriter: `intercept: { 'input.receive': ({ text }) => {
    if (text.endsWith('0')) console.error(text);
    return { decision: 'replace', replacement: { text: text + '!' } };
  } }`,
    ...Object.fromEntries(Array.from({ length: count - 1 }, (_, index) => [`idle-${index}`, ''])),
  });
  const inspector = await inspect(host, { payloads: true });

  try {
    await host.start();
    const devtools = await page.context().newCDPSession(page);
    await devtools.send('Performance.enable', { timeDomain: 'threadTicks' });
    await page.goto(inspector.url);
    await page.locator('.state.active').waitFor();
    await page.evaluate(timeClicks);

    const before = await metrics(devtools);
    const began = performance.now();
    const calling = call(host, began + seconds * 1000);
    const heaps = [];
    for (let turn = 0; performance.now() < began + seconds * 1000; turn++) {
      await page.getByRole('tab', { name: panels[turn % panels.length] }).click();
      await sleep(500);
      if (performance.now() - began < (heaps.length + 1) * seconds * 250) continue;
      await devtools.send('HeapProfiler.collectGarbage');
      heaps.push(((await metrics(devtools)).JSHeapUsedSize / 2 ** 20).toFixed(1));
    }
    const after = await metrics(devtools);
    const clicks = (await page.evaluate(() => globalThis.clickTimes)).sort((a, b) => a - b);
    const share = (part) => clicks[Math.floor((clicks.length - 1) * part)].toFixed(0);
    const busy = (after.TaskDuration - before.TaskDuration) / ((performance.now() - began) / 1000);

    console.log(
      `${Math.round((await calling) / seconds)} intercepts a second for ${seconds} s, ${count} extensions`,
    );
    console.log(
      `Click to next frame: median ${share(0.5)} ms, p95 ${share(0.95)} ms, of ${clicks.length} clicks`,
    );
    console.log(`The page's main thread used ${Math.round(busy * 100)}% of a core`);
    console.log(`Its heap after each quarter: ${heaps.join(', ')} MiB`);
  } finally {
    await page.close();
    await inspector.close();
    await close();
  }
}

/** Resolves to the number of calls that were answered. */
async function call(host, until) {
  const began = performance.now();
  let [sent, answered] = [0, 0];
  while (performance.now() < until) {
    const due = ((performance.now() - began) * RATE) / 1000;
    while (sent < due && sent - answered < MOST_IN_FLIGHT) {
      void host.intercept('input.receive', { text: `call ${sent++}` }).then(() => answered++);
    }
    await sleep(5);
  }
  return answered;
}

async function metrics(devtools) {
  const { metrics: all } = await devtools.send('Performance.getMetrics');
  return Object.fromEntries(all.map(({ name, value }) => [name, value]));
}

/** Runs in the page. A timer set in a frame's callback fires once that frame is drawn. */
function timeClicks() {
  globalThis.clickTimes = [];
  addEventListener('click', ({ timeStamp }) => {
    requestAnimationFrame(() => setTimeout(() => globalThis.clickTimes.push(performance.now() - timeStamp)));
  });
}
