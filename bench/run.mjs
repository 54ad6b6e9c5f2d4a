// Prints medians, and their ratio to a baseline that was measured in turn with them. Name suites to run only those.
import { availableParallelism, cpus, loadavg } from 'node:os';

const suites = {
  calls: 'a bare NDJSON echo',
  inspector: 'the same host with no inspector',
  discovery: 'only parsing each manifest',
};

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(suites);
const unknown = chosen.find((name) => !Object.hasOwn(suites, name));
if (unknown) {
  console.error(`There is no suite "${unknown}". Choose from: ${Object.keys(suites).join(', ')}.`);
  process.exit(2);
}

const figure = (value, unit) => `${value.toLocaleString('en', { maximumSignificantDigits: 3 })} ${unit}`;
const line = (work, ...cells) =>
  console.log(work.padEnd(40) + cells.map((cell) => cell.padStart(15)).join(''));

console.log(
  `Node ${process.version}, ${availableParallelism()} × ${cpus()[0]?.model}, load ${loadavg()[0].toFixed(1)}`,
);
for (const name of chosen) {
  console.log();
  line(`Against ${suites[name]}`, 'Pillion', 'Baseline', 'Ratio');
  const { default: suite } = await import(`./${name}.mjs`);
  for await (const { work, unit, subject, baseline } of suite()) {
    line(work, figure(subject, unit), figure(baseline, unit), `${(subject / baseline).toFixed(2)}×`);
  }
}
