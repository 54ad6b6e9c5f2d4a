// Prints medians, and their ratio to a baseline that was measured in turn with them. Name suites to run only those.
import { availableParallelism, cpus, loadavg } from 'node:os';

// Node reads these certificates at every start, and only some of the contestants would inherit the variable.
delete process.env.NODE_EXTRA_CA_CERTS;

const suites = {
  calls: 'a bare NDJSON echo',
  contributions: 'what each row names',
  start: 'bare Node',
  sandbox: 'the same with no sandbox',
  load: 'importing the MCP client',
  reload: 'what each row names',
  isolation: 'the same call when all is quiet',
  scale: 'the smallest size',
  growth: '100 of them',
  sleepers: 'what each row names',
  reasonix: 'the real Reasonix',
  inspector: 'the same host with no inspector',
  dialects: 'a native SDK extension',
  mcp: "the official client's direct call",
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
  console.log(work.padEnd(52) + cells.map((cell) => cell.padStart(13)).join(''));

console.log(
  `Node ${process.version}, ${availableParallelism()} × ${cpus()[0]?.model}, load ${loadavg()[0].toFixed(1)}`,
);
for (const name of chosen) {
  console.log();
  const { default: suite } = await import(`./${name}.mjs`);
  let isHeaded = false;
  for await (const { work, unit, subject, baseline, mcp } of suite()) {
    if (!isHeaded)
      line(`Against ${suites[name]}`, 'Pillion', 'Baseline', 'Ratio', ...(mcp ? ['MCP SDK', 'Ratio'] : []));
    isHeaded = true;
    const against = (other) => (other ? [figure(other, unit), `${(subject / other).toFixed(2)}×`] : []);
    line(work, figure(subject, unit), ...against(baseline), ...against(mcp));
  }
}
