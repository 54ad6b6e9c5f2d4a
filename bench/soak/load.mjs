import assert from 'node:assert/strict';
import { setTimeout as pause } from 'node:timers/promises';
import { CHUNKS, MODEL, STAMPERS } from './extensions.mjs';

/** Between two jobs of one caller, so that on two cores the reloads get their share. */
const THINK_MS = 20;

/**
 * Keeps callers busy with intercepts, streams and pinned turns, and checks every answer against
 * `versionsOf(generation)`: the versions that the soak knows that generation to have.
 */
export function startLoad(host, callers, { versionsOf, onFailure }) {
  const tally = { intercepts: 0, streams: 0, turns: 0 };
  let running = true;

  async function intercept(calls) {
    const { payload, generation, skipped } = await calls.intercept('input.receive', { text: 'in' });
    const versions = versionsOf(generation);
    assert.equal(payload.text, `in ${STAMPERS.map((name) => `${name}:${versions[name]}`).join(' ')}`);
    assert.deepEqual(skipped, []);
    tally.intercepts++;
    return generation;
  }

  /** Resolves to the one version that all its chunks came from. */
  async function stream(calls) {
    const texts = [];
    for await (const { text } of calls.stream(`plugin/${MODEL}/fake/stamp`, { messages: [] }))
      texts.push(text);
    const version = Number(texts[0]?.split(':')[1]);
    assert.deepEqual(
      texts,
      Array.from({ length: CHUNKS }, (_, index) => `${index} ${MODEL}:${version}`),
    );
    tally.streams++;
    return version;
  }

  async function turn(attempt) {
    const pin = host.pin();
    attempt.pinnedTo = pin.generation;
    try {
      assert.equal(await intercept(pin), pin.generation);
      assert.equal(await stream(pin), versionsOf(pin.generation)[MODEL]);
      assert.equal(await intercept(pin), pin.generation);
      tally.turns++;
    } finally {
      pin.release();
    }
  }

  const jobs = [() => intercept(host), () => stream(host), () => intercept(host), turn];
  async function caller(job) {
    for (;;) {
      if (!running) return;
      const attempt = { began: performance.now() };
      await job(attempt).catch((error) => onFailure(error, attempt));
      await pause(THINK_MS);
    }
  }

  const done = Promise.all(Array.from({ length: callers }, (_, index) => caller(jobs[index % jobs.length])));
  return async () => {
    running = false;
    await done;
    return tally;
  };
}
