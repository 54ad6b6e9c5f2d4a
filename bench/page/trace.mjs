// The page on an hour's trace of 200 extensions: opening it, searching, scrolling and scrubbing.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspectTrace, record } from 'pillion/inspect';
import { startTestHost } from 'pillion/testing';

const EXTENSIONS = 200;
const MINUTES = 60;
const CALLS_PER_MINUTE = 300;

export async function measureTrace(page) {
  const folder = mkdtempSync(join(tmpdir(), 'pillion-bench-'));
  const path = join(folder, 'hour.ndjson');
  try {
    const count = await writeHour(path);
    console.log(
      `A trace of ${EXTENSIONS} extensions: ${count} records, ${Math.round(statSync(path).size / 2 ** 20)} MiB`,
    );
    await measureOn(page, path);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

async function measureOn(page, path) {
  const viewer = await inspectTrace(path);
  try {
    const began = performance.now();
    await page.goto(viewer.url);
    await page.getByText(`Generation ${MINUTES + 1}`).waitFor({ timeout: 300_000 });
    console.log(`Shown whole after ${((performance.now() - began) / 1000).toFixed(1)} s`);
    const devtools = await page.context().newCDPSession(page);
    await devtools.send('Performance.enable', { timeDomain: 'threadTicks' });
    const time = (what, steps) => report(page, devtools, what, steps);
    const press = (key) => () => page.keyboard.press(key);
    const typing = [...'guard-17z'.split(''), ...Array(9).fill('Backspace')].map(press);
    const scrolling = Array.from({ length: 20 }, () => () => page.mouse.wheel(0, 120));

    for (const name of ['Generations', 'Contributions', 'Calls', 'Logs']) {
      await page.getByRole('tab', { name }).click();
      await page.getByLabel('Search').focus();
      await time(`A key in the search, on ${name}`, typing);
    }
    await page.getByRole('tab', { name: 'Generations' }).click();
    for (const name of ['Active', 'Timeline']) {
      await page.getByRole('region', { name, exact: true }).hover();
      await time(`A turn of the wheel, on ${name}`, scrolling);
    }
    await page.getByRole('slider').focus();
    await time('Six minutes back in time', Array(9).fill(press('PageDown')));
  } finally {
    await viewer.close();
  }
}

/** By the time of the page's main thread, which other load on the machine does not lengthen. */
async function report(page, devtools, what, steps) {
  const spent = async () => {
    await page.evaluate('new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))');
    const { metrics } = await devtools.send('Performance.getMetrics');
    return metrics.find(({ name }) => name === 'TaskDuration').value * 1000;
  };
  const times = [];
  for (const step of steps) {
    const before = await spent();
    await step();
    times.push((await spent()) - before);
  }
  times.sort((a, b) => a - b);
  console.log(
    `${what}: median ${times[times.length >> 1].toFixed(0)} ms, most ${times.at(-1).toFixed(0)} ms`,
  );
}

/** Records a real host with fake sidecars as fast as it goes, and spreads the records over an hour. */
async function writeHour(path) {
  const extensions = Array.from({ length: EXTENSIONS }, (_, index) => ({
    name: `acme-platform-security-guard-${index}`,
    tools: {
      [`tool_${index}`]: { description: 'Does one thing.', input: { type: 'object' }, run: () => 'done' },
    },
    intercept: index < 3 ? { 'tool.before': () => {} } : {},
  }));
  const host = await startTestHost({ extensions });
  const recording = record(host, { maxBytes: 128 * 2 ** 20, callsPerSecond: 100_000 });
  try {
    for (let minute = 0; minute < MINUTES; minute++) {
      for (let call = 0; call < CALLS_PER_MINUTE; call++) {
        const index = (minute * 7 + call) % EXTENSIONS;
        await host.invoke('tools', `tool_${index}`, {}, { scope: `session-${minute}` });
      }
      host.fake(extensions[minute].name).edit();
      assert.equal((await host.reload()).status, 'committed');
    }
    const { header, records: recorded } = recording.trace();
    // Fakes do not log.
    const records = recorded.flatMap((it) => (it.type === 'call' ? [it, logOf(it)] : it));
    const at = (index) => header.startedAt + Math.round((index / records.length) * MINUTES * 60_000);
    const lines = [header, ...records.map((it, index) => ({ ...it, seq: index + 1, at: at(index) }))];
    writeFileSync(path, lines.map((it) => `${JSON.stringify(it)}\n`).join(''));
    return records.length;
  } finally {
    await recording.close();
    await host.stop();
  }
}

function logOf({ at, call: { extension, name, scope } }) {
  const message = `ran ${name} for ${scope}`;
  return { type: 'host', event: { type: 'log', at, extension, source: 'log', level: 'info', message } };
}
