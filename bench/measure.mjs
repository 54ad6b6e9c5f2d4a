import assert from 'node:assert/strict';

export function median(values) {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

/**
 * Runs the jobs in turn, round after round, so that a busy moment hits all alike. A job resolves
 * to its samples. The first quarter of the rounds only warms up. Resolves to each job's median.
 */
export async function interleave(rounds, jobs) {
  const samples = jobs.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (let turn = 0; turn < jobs.length; turn++) {
      const index = (round + turn) % jobs.length;
      const measured = await jobs[index]();
      if (round >= rounds / 4) samples[index].push(...measured);
    }
  }
  return samples.map(median);
}

/** A job that times `calls` echoes one after another, in microseconds each. */
export function echoTimes(subject, bytes, calls) {
  const text = 'x'.repeat(bytes);
  return async () => {
    const times = [];
    for (let call = 0; call < calls; call++) {
      const began = performance.now();
      const answer = await subject.echo(text);
      times.push((performance.now() - began) * 1000);
      assert.equal(answer.length, bytes);
    }
    return times;
  };
}

/** A job whose one sample is how many units `work` did in a second. */
export function rate(units, work) {
  return async () => {
    const began = performance.now();
    await work();
    return [units / ((performance.now() - began) / 1000)];
  };
}

/** How long `work` takes, in milliseconds. */
export async function time(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}
