// A host author's tests: no process is started, and no time passes.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { checkReloads, SimulatedClock, startTestHost } from 'pillion/testing';

const guard = {
  name: 'guard',
  required: true,
  intercept: { 'tool.before': ({ name }) => (name === 'wipe' ? { decision: 'block' } : undefined) },
};

/** The code under test. */
async function runTool(host, name, ran) {
  const turn = host.pin();
  try {
    if ((await turn.intercept('tool.before', { name })).ok) ran.push(name);
  } finally {
    turn.release();
  }
}

await test('no tool runs while the guard hangs', async (t) => {
  const clock = new SimulatedClock();
  const host = await startTestHost({ extensions: [guard], clock });
  t.after(() => host.stop());

  const ran = [];
  host.fake('guard').process.freeze();
  const refused = assert.rejects(runTool(host, 'list', ran), { code: 'CALL_TIMEOUT' });
  await clock.advance(5_000);
  await refused;
  assert.deepEqual(ran, []);
});

await test('no reload, crash or hang lets a forbidden tool run', async () => {
  await checkReloads({
    host: { timeouts: { drainMs: 10_000 }, restart: { maxRestarts: 2 } },
    extensions: [guard, { name: 'bystander' }],
    setup: () => ({ ran: [] }),
    commands: {
      list: ({ host, state }) => runTool(host, 'list', state.ran),
      wipe: ({ host, state }) => runTool(host, 'wipe', state.ran),
    },
    invariants: { 'nothing was wiped': ({ state }) => !state.ran.includes('wipe') },
    runs: 20,
  });
});
