import assert from 'node:assert/strict';
import { echoTimes, interleave, rate } from './measure.mjs';
import { startFloor, startMcp, startPillion } from './subjects.mjs';

const IN_FLIGHT = 64;
const CALLS_EACH = 50;
const CHUNKS = 50_000;

/** Yields rows of { work, unit, subject, baseline, mcp }. */
export default async function* calls() {
  const subjects = [await startPillion(), await startFloor(), await startMcp()];
  const row = async (work, unit, rounds, job) => {
    const [subject, baseline, mcp] = await interleave(rounds, subjects.map(job));
    return { work, unit, subject, baseline, mcp };
  };
  const text = 'x'.repeat(200);
  async function caller(subject) {
    for (let call = 0; call < CALLS_EACH; call++) assert.equal(await subject.echo(text), text);
  }

  try {
    yield await row('Intercept, 200 B', 'µs', 160, (subject) => echoTimes(subject, 200, 200));
    yield await row('Intercept, 16 KiB', 'µs', 60, (subject) => echoTimes(subject, 16 * 1024, 100));
    yield await row('Intercept, 1 MiB', 'µs', 20, (subject) => echoTimes(subject, 1024 * 1024, 5));
    yield await row(`${IN_FLIGHT} intercepts in flight`, '/s', 40, (subject) =>
      rate(IN_FLIGHT * CALLS_EACH, () =>
        Promise.all(Array.from({ length: IN_FLIGHT }, () => caller(subject))),
      ),
    );
    yield await row('Stream chunks', '/s', 16, (subject) =>
      rate(CHUNKS, async () => assert.equal(await subject.count(CHUNKS), CHUNKS)),
    );

    const [{ host }, floor] = subjects;
    const unheard = { echo: async (name) => (await host.intercept('tool.before', { name })).payload.name };
    const [subject, baseline] = await interleave(
      40,
      [unheard, floor].map((it) => echoTimes(it, 200, 200)),
    );
    yield { work: 'Intercept, no extension on the point', unit: 'µs', subject, baseline };
  } finally {
    await Promise.all(subjects.map((subject) => subject.stop()));
  }
}
