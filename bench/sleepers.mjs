import assert from 'node:assert/strict';
import { dirname, join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { createHost } from 'pillion';
import { copyEcho } from './copies.mjs';
import { interleave, time } from './measure.mjs';
import { echoThrough } from './subjects.mjs';

const FEW = 20;
const MANY = 1000;
const HEAP_GOAL_KB = 100;

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

/** A start is all of `createHost` and `start`, with every folder and kept offer read from the disk. */
export default async function* sleepers() {
  const copies = copyEcho(MANY, { withTool: true });
  const home = join(dirname(copies.folders[0]), 'home');
  const hostOf = (count, options) =>
    createHost({ home, extensions: copies.folders.slice(0, count), activation: 'on-demand', ...options });

  /** A job whose sample is what `measure` makes of a started host. */
  const job =
    (count, activation, measure = (_, startMs) => startMs) =>
    async () => {
      let host;
      const startMs = await time(() => (host = hostOf(count, { activation })).start());
      try {
        const processes = host.snapshot().extensions.filter(({ pid }) => pid !== undefined);
        assert.equal(processes.length, activation === 'eager' ? count : 0);
        assert.equal(host.list('tools').length, count);
        return [await measure(host, startMs)];
      } finally {
        await host.stop();
      }
    };
  const row = async (work, rounds, jobs) => {
    const [subject, baseline] = await interleave(rounds, jobs);
    return { work, unit: 'ms', subject, baseline };
  };

  try {
    await learn(copies.folders, hostOf);
    const [few, many] = [job(FEW, 'on-demand'), job(MANY, 'on-demand')];
    yield await row(`Start of ${FEW} sleepers, against eager ones`, 8, [few, job(FEW, 'eager')]);
    yield await row(`Start of ${MANY} sleepers, against ${FEW}`, 12, [many, few]);

    const before = heapKB();
    const [subject] = await job(MANY, 'on-demand', () => (heapKB() - before) / MANY)();
    yield { work: 'Heap of a sleeper, against the goal', unit: 'KB', subject, baseline: HEAP_GOAL_KB };

    const call = (host) => time(() => echoThrough(host)('x'));
    const startAndCall = async (host, startMs) => startMs + (await call(host));
    yield await row('A call that wakes, against a start and a call', 32, [
      job(1, 'on-demand', call),
      job(1, 'eager', startAndCall),
    ]);
  } finally {
    copies.remove();
  }
}

/** Each extension runs once, a few at a time. */
async function learn(folders, hostOf) {
  for (let from = 0; from < folders.length; from += FEW) {
    const host = hostOf(0, { extensions: folders.slice(from, from + FEW) });
    await host.start();
    await host.stop();
  }
}

function heapKB() {
  collectGarbage();
  return process.memoryUsage().heapUsed / 1000;
}
