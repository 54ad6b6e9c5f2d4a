// A host in a process of its own. It runs one load against the extension in a folder, and prints how much it grew.
import { setImmediate as nextTurn, setTimeout as delay } from 'node:timers/promises';
import { createHost } from 'pillion';

const [load, path, home] = process.argv.slice(2);
const host = createHost({ extensions: [{ path, required: true }], home });
await host.start();

/** What the operating system sees, garbage included; and what is left after a collection. */
const meters = {
  resident: () => process.memoryUsage.rss(),
  live: () => {
    // The second waits for the buffers that the first has found to be freed.
    globalThis.gc();
    globalThis.gc();
    const { heapUsed, arrayBuffers } = process.memoryUsage();
    return heapUsed + arrayBuffers;
  },
};
const meter = load === 'stream' ? meters.resident : meters.live;
const before = meter();
let peak = before;
const sample = () => (peak = Math.max(peak, meter()));

const loads = {
  async stream() {
    let count = 0;
    for await (const { text } of host.stream('plugin/model/fake/echo', { messages: [] })) {
      if (Number.parseInt(text) !== ++count) throw new Error(`chunk ${count} is out of order`);
      if (count % 1000 === 0) await nextTurn().then(sample);
      // Long enough for an unchecked provider to get far ahead.
      if (count % 50_000 === 1) await delay(count === 1 ? 500 : 50);
    }
    return count;
  },
  async abandon() {
    let count = 0;
    for (let round = 0; round < 40; round++) {
      const controller = new AbortController();
      const calls = Array.from({ length: 500 }, () =>
        host
          .intercept('input.receive', { text: 'never' }, { signal: controller.signal })
          .catch(() => count++),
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

const count = await loads[load]();
sample();
console.log(JSON.stringify({ count, grownMiB: (peak - before) / 2 ** 20 }));
await host.stop();
