import assert from 'node:assert/strict';
import { setTimeout as pause } from 'node:timers/promises';
import { CHUNKS, MODEL, STAMPERS } from './extensions.mjs';

/** Between two jobs of one caller, so that on two cores the reloads get their share. */
const THINK_MS = 20;

/**
 * Keeps callers busy with intercepts, tool calls, streams and pinned turns, and checks every answer
 * against `versionsOf(generation)`: the versions that the soak knows that generation to have.
 */
export function startLoad(host, callers, { versionsOf, onFailure }) {
  const tally = { intercepts: 0, tools: 0, streams: 0, turns: 0 };
  let running = true;

  async function intercept(calls) {
    const { payload, generation, skipped } = await calls.intercept('input.receive', { text: 'in' });
    const versions = versionsOf(generation);
    assert.equal(payload.text, `in ${STAMPERS.map((name) => `${name}:${versions[name]}`).join(' ')}`);
    assert.deepEqual(skipped, []);
    tally.intercepts++;
    return generation;
  }

  /** Every step, before the tool and after it, must be of one generation that was active during the call. */
  async function tool(calls) {
    const current = () => calls.generation ?? host.snapshot().generation;
    const first = current();
    const [{ text }] = (await calls.invoke('tools', 'stamp', { text: 'in' })).content;
    const possible = Array.from({ length: current() - first + 1 }, (_, index) => {
      const versions = versionsOf(first + index);
      return `in ${[...STAMPERS, MODEL, ...STAMPERS].map((name) => `${name}:${versions[name]}`).join(' ')}`;
    });
    assert.ok(possible.includes(text), `a tool call mixed generations: ${text}`);
    tally.tools++;
  }

  const model = (calls) => stream(calls.stream(`plugin/${MODEL}/fake/stamp`, { messages: [] }));
  const operation = (calls) => stream(calls.invoke('counters', 'stamp', {}));

  /** Resolves to the one version that all its chunks came from. */
  async function stream(chunks) {
    const texts = [];
    for await (const { text } of chunks) texts.push(text);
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
      for (const streamed of [model, operation])
        assert.equal(await streamed(pin), versionsOf(pin.generation)[MODEL]);
      await tool(pin);
      assert.equal(await intercept(pin), pin.generation);
      tally.turns++;
    } finally {
      pin.release();
    }
  }

  const jobs = [...[intercept, model, tool, operation].map((job) => () => job(host)), turn];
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
