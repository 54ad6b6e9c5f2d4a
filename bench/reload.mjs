import assert from 'node:assert/strict';
import { createHost } from 'pillion';
import { copyEcho } from './copies.mjs';
import { echoTimes, interleave, time } from './measure.mjs';
import { echoThrough, startPillion, timeReload } from './subjects.mjs';

const EXTENSIONS = 8;

export default async function* reload() {
  const copies = copyEcho(EXTENSIONS);
  const host = createHost({ extensions: copies.folders });
  const reloadOne = async () => {
    copies.edit(0);
    assert.deepEqual((await host.reload()).started, ['echo-0']);
  };
  try {
    await host.start();
    const [unchanged, changed, start] = await interleave(32, [
      async () => [await time(async () => assert.equal((await host.reload()).status, 'unchanged'))],
      async () => [await timeReload(host, reloadOne)],
      async () => {
        let subject;
        const ms = await time(async () => (subject = await startPillion()));
        await subject.stop();
        return [ms];
      },
    ]);
    yield {
      work: `Nothing of ${EXTENSIONS} changed / one start`,
      unit: 'ms',
      subject: unchanged,
      baseline: start,
    };
    yield { work: `One of ${EXTENSIONS} changed / one start`, unit: 'ms', subject: changed, baseline: start };

    const chain = { echo: echoThrough(host) };
    const calls = echoTimes(chain, 200, 20);
    const callsWhile = async (work) => {
      const samples = [];
      const progress = { isOver: false };
      const working = work().finally(() => (progress.isOver = true));
      while (!progress.isOver) samples.push(...(await calls()));
      await working;
      return samples;
    };
    const [subject, baseline] = await interleave(12, [
      () =>
        callsWhile(async () => {
          for (let count = 0; count < 4; count++) await reloadOne();
          await timeReload(host, reloadOne);
        }),
      echoTimes(chain, 200, 500),
    ]);
    yield { work: `A chain of ${EXTENSIONS}, during reloads / quiet`, unit: 'µs', subject, baseline };
  } finally {
    await host.stop();
    copies.remove();
  }
}
