import assert from 'node:assert/strict';
import { createHost } from 'pillion';
import { copyEcho } from './copies.mjs';
import { echoTimes, interleave, median, time } from './measure.mjs';
import { echoThrough, startFloor, timeReload } from './subjects.mjs';

const CHAINS = [1, 2, 5, 10];
const HOSTS = [10, 30, 100];
const STAGES = ['Start', 'Reload, all changed', 'Reload, none changed', 'Stop'];

/** Every figure is for one sidecar, so a cost is linear when its ratio stays near 1. */
export default async function* scale() {
  const copies = copyEcho(Math.max(...HOSTS));
  try {
    yield* chains(copies);
    yield* lives(copies);
  } finally {
    copies.remove();
  }
}

async function* chains({ folders }) {
  const hosts = CHAINS.map((length) => createHost({ extensions: folders.slice(0, length) }));
  const floors = await Promise.all(Array.from({ length: Math.max(...CHAINS) }, startFloor));
  // What it costs the machine to wake many processes in turn.
  const bare = (length) => async (text) => {
    for (let index = 0; index < length; index++) text = await floors[index].echo(text);
    return text;
  };
  try {
    for (const host of hosts) await host.start();
    const jobs = [...hosts.map(echoThrough), ...CHAINS.map(bare)].map((echo) =>
      echoTimes({ echo }, 200, 200),
    );
    const times = await interleave(40, jobs);
    for (const name of ['A chain', 'A bare chain']) {
      const each = CHAINS.map((length) => times.shift() / length);
      for (const [index, length] of CHAINS.entries())
        yield { work: `${name} of ${length}, each`, unit: 'µs', subject: each[index], baseline: each[0] };
    }
  } finally {
    await Promise.all([...hosts, ...floors].map((it) => it.stop()));
  }
}

async function* lives(copies) {
  const samples = HOSTS.map(() => []);
  for (let round = 0; round < 3; round++) {
    for (const [index, count] of HOSTS.entries()) samples[index].push(await life(copies, count));
  }
  for (const [stage, name] of STAGES.entries()) {
    const each = HOSTS.map((count, index) => median(samples[index].map((times) => times[stage])) / count);
    for (const [index, count] of HOSTS.entries())
      yield { work: `${name}: ${count}, each`, unit: 'ms', subject: each[index], baseline: each[0] };
  }
}

/** Resolves to the time of each stage. */
async function life({ folders, edit }, count) {
  const host = createHost({ extensions: folders.slice(0, count) });
  const starts = (expected, begin) => async () => assert.equal((await begin()).started.length, expected);
  try {
    const start = await time(starts(count, () => host.start()));
    for (let index = 0; index < count; index++) edit(index);
    const changed = await timeReload(
      host,
      starts(count, () => host.reload()),
    );
    // It is so short that one sample would mostly show the clearing up after the reload before it.
    const [unchanged] = await interleave(12, [async () => [await time(starts(0, () => host.reload()))]]);
    return [start, changed, unchanged, await time(() => host.stop())];
  } finally {
    await host.stop();
  }
}
