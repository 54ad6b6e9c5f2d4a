// A host in a process of its own. It runs one load against the extension in a folder, and prints how much it grew.
import { setImmediate as nextTurn, setTimeout as delay } from 'node:timers/promises';
import { createHost } from 'pillion';

const [load, path, home] = process.argv.slice(2);
const host = createHost({ extensions: [{ path, required: true }], home });
await host.start();

const peak = { resident: 0, live: 0 };
let before;
function sample() {
  const resident = process.memoryUsage.rss();
  globalThis.gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  const now = { resident, live: heapUsed + arrayBuffers };
  before ??= now;
  for (const kind in peak) peak[kind] = Math.max(peak[kind], (now[kind] - before[kind]) / 2 ** 20);
}

const loads = {
  async stream() {
    let count = 0;
    for await (const { text } of host.stream('plugin/model/fake/echo', { messages: [] })) {
      if (Number.parseInt(text) !== ++count) throw new Error(`chunk ${count} is out of order`);
      if (count % 1000 === 0) await nextTurn();
      // Long enough for an unchecked provider to get far ahead.
      if (count % 50_000 === 1) await delay(count === 1 ? 500 : 50).then(sample);
    }
    return count;
  },
  async abandon() {
    let count = 0;
    for (let round = 0; round < 40; round++) {
      const controller = new AbortController();
      const calls = Array.from({ length: 500 }, () =>
        host.intercept('input.receive', { text: 'never' }, { signal: controller.signal }).catch(() => count++),
      );
      await host.intercept('input.receive', { text: 'answer' });
      controller.abort();
      await Promise.all(calls);
    }
    return count;
  },
  async flood() {
    const timer = setInterval(sample, 400);
    const { reason } = await host.intercept('input.receive', { text: 'flood' });
    clearInterval(timer);
    return Number(reason);
  },
};

sample();
const count = await loads[load]();
sample();
console.log(JSON.stringify({ count, residentMiB: peak.resident, liveMiB: peak.live }));
await host.stop();
