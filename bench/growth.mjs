import assert from 'node:assert/strict';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createHost } from 'pillion';
import { FakeSidecars } from 'pillion/testing';
import { median, time } from './measure.mjs';

const SIZES = [1_000, 100];
const LISTS = 20;

/** Every figure is for one tool or one extension, so a cost is linear when its ratio is at most about 1. */
export default async function* growth() {
  yield* rows('tools', 7, toolsLife);

  const fakes = new FakeSidecars();
  const paths = Array.from({ length: SIZES[0] }, (_, index) => fakes.add(scriptOf(index)).path);
  const life = (activation) => (count) => extensionsLife(fakes, paths.slice(0, count), activation);
  try {
    // This teaches the home what each offers.
    await life('on-demand')(SIZES[0]);
    yield* rows('sleepers', 3, life('on-demand'));
    yield* rows('running', 1, life('eager'));
  } finally {
    fakes.dispose();
  }
}

async function* rows(noun, rounds, life) {
  await life(SIZES[1]);
  const samples = SIZES.map(() => []);
  for (let round = 0; round < rounds; round++)
    for (const [index, count] of SIZES.entries()) samples[index].push(await life(count));
  for (const stage of Object.keys(samples[0][0])) {
    const [subject, baseline] = SIZES.map(
      (count, index) => (1000 * median(samples[index].map((times) => times[stage]))) / count,
    );
    yield { work: `${stage}: 1,000 ${noun}, each`, unit: 'µs', subject, baseline };
  }
}

/** One real extension has them all. */
async function toolsLife(count) {
  const path = fileURLToPath(new URL('sidecars/tools', import.meta.url));
  const host = createHost({ extensions: [{ path, config: { count } }] });
  try {
    return {
      Start: await time(() => host.start()),
      List: await timeList(host, count),
      Reload: await time(() => host.reload({ force: true })),
    };
  } finally {
    await host.stop();
  }
}

const scriptOf = (index) => ({
  name: `fake-${index}`,
  intercept: { 'input.receive': () => {} },
  tools: { [`tool${index}`]: { run: () => '' } },
});

/** With fakes: 1,000 processes would need over 40 GiB, and would hide the host's own cost. */
async function extensionsLife({ launcher, folder }, extensions, activation) {
  const timeouts = { startMs: 600_000, graceMs: 600_000 };
  const host = createHost({ extensions, activation, launcher, timeouts, home: join(folder, '.home') });
  const starts = (expected, force) =>
    time(async () => assert.equal((await host.reload({ force })).started.length, expected));
  try {
    return {
      Start: await time(() => host.start()),
      List: await timeList(host, extensions.length),
      'Reload, none changed': await starts(0),
      'Reload, one changed': await starts(1, ['fake-0']),
      ...(activation === 'eager' && {
        'A call through all': await time(() => host.intercept('input.receive', { text: 'x' })),
      }),
      Stop: await time(() => host.stop()),
    };
  } finally {
    await host.stop();
  }
}

async function timeList(host, count) {
  const ms = await time(() => {
    for (let turn = 0; turn < LISTS; turn++) assert.equal(host.list('tools').length, count);
  });
  return ms / LISTS;
}
