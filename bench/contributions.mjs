import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';
import { createHost } from 'pillion';
import { echoTimes, interleave } from './measure.mjs';
import { echoThrough } from './subjects.mjs';

const LOOKUPS = 2_000;

async function startTools(count) {
  const path = fileURLToPath(new URL('sidecars/tools', import.meta.url));
  const host = createHost({ extensions: [{ path, config: { count } }] });
  await host.start();
  assert.equal(host.list('tools').length, count);
  // The last one, which a search would find last.
  const id = `echo${count}`;
  return { host, id, echo: async (text) => (await host.invoke('tools', id, { text })).content[0].text };
}

/** Yields rows of { work, unit, subject, baseline }. */
export default async function* contributions() {
  const [few, many] = [await startTools(10), await startTools(1_000)];
  const intercept = { echo: echoThrough(few.host) };
  const row = async (work, unit, rounds, jobs) => {
    const [subject, baseline] = await interleave(rounds, jobs);
    return { work, unit, subject, baseline };
  };
  const echoes = (subjects, bytes) => subjects.map((subject) => echoTimes(subject, bytes, 200));
  const lookups =
    (kind, nameOf = (id) => id) =>
    ({ host, id }) =>
    () => {
      const began = performance.now();
      for (let turn = 0; turn < LOOKUPS; turn++) assert.ok(host.find(kind, nameOf(id)));
      return [((performance.now() - began) * 1e6) / LOOKUPS];
    };

  try {
    yield await row('Tool call, 200 B, against an intercept', 'µs', 120, echoes([few, intercept], 200));
    yield await row('Tool call, 16 KiB, against an intercept', 'µs', 32, echoes([few, intercept], 16 * 1024));
    yield await row('Tool call among 1,000, against 10', 'µs', 80, echoes([many, few], 200));
    yield await row('Lookup among 1,000, against 10', 'ns', 80, [many, few].map(lookups('tools')));
    const routeLookups = lookups('httpRoutes', (id) => `/${id}/a/b`);
    yield await row('Route lookup among 1,000, against 10', 'ns', 40, [many, few].map(routeLookups));
  } finally {
    await Promise.all([few.host.stop(), many.host.stop()]);
  }
}
