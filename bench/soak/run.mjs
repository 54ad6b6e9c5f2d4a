// Two runs of reloads under load, the second with sidecars killed at random. Exits 1 if a promise was broken.
import { parseArgs } from 'node:util';
import { soak } from './scenario.mjs';

const MiB = 1024 * 1024;
const HEAP_GROWTH_LIMIT = 10 * MiB;

const { values } = parseArgs({
  options: { reloads: { type: 'string', default: '1000' }, seed: { type: 'string', default: '1' } },
});
const [reloads, seed] = [Number(values.reloads), Number(values.seed)];
if (!Number.isInteger(reloads) || reloads < 10 || !Number.isInteger(seed) || seed < 1) {
  console.error('Usage: npm run soak -- [--reloads <10 or more>] [--seed <1 or more>]');
  process.exit(2);
}

for (const kills of [false, true]) {
  console.log(
    `\n${reloads} reloads under 32 callers${kills ? ', with sidecars killed at random' : ''} (seed ${seed})`,
  );
  const began = performance.now();
  const { tally, samples, problems, left, ...counts } = await soak({ reloads, kills, seed });

  // The first sample comes after the warm-up.
  const series = (name) => samples.map((sample) => sample[name]);
  const growth = (name) => Math.max(...series(name)) - series(name)[0];
  if (growth('heap') > HEAP_GROWTH_LIMIT) problems.push('the heap grew by more than 10 MiB');
  for (const name of ['handles', 'actors']) {
    if (Math.min(...series(name).slice(-3)) > Math.max(...series(name).slice(0, 3)))
      problems.push(`${name} pile up`);
  }
  if (left.length > 0) problems.push(`processes are left in the groups ${left.join(', ')}`);

  console.log(
    `  reloads    ${counts.committed} committed, ${counts.rolledBack} rolled back, in ${((performance.now() - began) / 1000).toFixed(0)} s`,
  );
  console.log(
    `  checked    ${tally.intercepts} intercepts, ${tally.tools} tool calls, ${tally.streams} streams, ${tally.turns} pinned turns`,
  );
  if (kills)
    console.log(
      `  killed     ${counts.killed} sidecars, failing ${counts.failedInFlight} calls in flight, and ${counts.failedPinned} turns pinned to a victim with a successor`,
    );
  console.log(`  processes  ${counts.processes} became ready, ${left.length} left`);
  console.log(
    `  heap, MiB  ${series('heap')
      .map((heap) => (heap / MiB).toFixed(1))
      .join(' ')}`,
  );
  console.log(`  handles    ${series('handles').join(' ')}`);
  console.log(`  actors     ${series('actors').join(' ')}`);
  console.log(`  problems   ${problems.length}`);
  for (const problem of [...new Set(problems)].slice(0, 10)) console.log('   ', problem);
  if (problems.length > 0) process.exitCode = 1;
}
