// Reloads under load, with broken edits, kills, bursts and stalls. Exits 1 if a promise was broken.
import { parseArgs } from 'node:util';
import { soak } from './scenario.mjs';

const MiB = 1024 * 1024;
const HEAP_GROWTH_LIMIT = 10 * MiB;
const PROBLEMS_SHOWN = 20;

const { values } = parseArgs({
  options: { reloads: { type: 'string', default: '10000' }, seed: { type: 'string', default: '1' } },
});
const [reloads, seed] = [Number(values.reloads), Number(values.seed)];
if (!Number.isInteger(reloads) || reloads < 10 || !Number.isInteger(seed) || seed < 1) {
  console.error('Usage: npm run soak -- [--reloads <10 or more>] [--seed <1 or more>]');
  process.exit(2);
}

let problems = 0;
function onProblem(problem) {
  if (++problems <= PROBLEMS_SHOWN) console.log(`  PROBLEM    ${problem}`);
  process.exitCode = 1;
}

const samples = [];
function onSample(sample) {
  const { round, heap, descriptors, actors } = sample;
  samples.push(sample);
  const seconds = process.uptime().toFixed(0);
  console.log(
    `  ${String(round).padEnd(10)} ${seconds} s, heap ${(heap / MiB).toFixed(1)} MiB, ${descriptors} descriptors, ${actors} actors`,
  );
}

console.log(`${reloads} reloads with seed ${seed}`);
const { tally, lost, ...counts } = await soak({ reloads, seed, onSample, onProblem });

// The first sample comes after the warm-up.
const series = (name) => samples.map((sample) => sample[name]);
if (Math.max(...series('heap')) - series('heap')[0] > HEAP_GROWTH_LIMIT)
  onProblem('the heap grew by more than 10 MiB');
for (const name of ['descriptors', 'actors']) {
  if (Math.min(...series(name).slice(-3)) > Math.max(...series(name).slice(0, 3)))
    onProblem(`${name} pile up`);
}

console.log(`  reloads    ${counts.committed} committed, ${counts.migrations} of them with a migration; ${counts.rolledBack} rolled back
  checked    ${tally.intercepts} intercepts, ${tally.tools} tool calls, ${tally.blocked} blocked ones, ${tally.writes} writes, ${tally.streams} streams, ${tally.events} events, ${tally.turns} pinned turns
  bad luck   ${counts.bursts} bursts, ${counts.stalls} stalls, ${counts.killed} of ${counts.started} processes killed
  in flight  ${lost.calls} calls and ${lost.events} events failed with a killed process
  problems   ${problems}`);
