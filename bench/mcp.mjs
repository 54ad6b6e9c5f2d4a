import { fileURLToPath } from 'node:url';
import { createHost } from 'pillion';
import { echoTimes, interleave } from './measure.mjs';
import { startMcp } from './subjects.mjs';

const file = (path) => fileURLToPath(new URL(path, import.meta.url));
const config = file('sidecars/bare-mcp.json');

async function startHost() {
  const host = createHost({ extensions: [{ path: config, required: true }] });
  await host.start();
  return {
    echo: async (text) => (await host.invoke('tools', 'echo', { text })).content[0].text,
    stop: () => host.stop(),
  };
}

/** Yields rows of { work, unit, subject, baseline }. All three call the same server, each its own process of it. */
export default async function* mcp() {
  const subjects = [
    await startMcp([file('sidecars/bare-mcp.mjs')]),
    await startHost(),
    await startMcp([file('../dist/entries/cli.js'), 'serve', config]),
  ];
  try {
    const jobs = subjects.map((subject) => echoTimes(subject, 200, 200));
    const [baseline, hosted, served] = await interleave(80, jobs);
    yield { work: 'MCP tool call, 200 B, by a host', unit: 'µs', subject: hosted, baseline };
    yield { work: 'MCP tool call, 200 B, through serve', unit: 'µs', subject: served, baseline };
  } finally {
    await Promise.all(subjects.map((subject) => subject.stop()));
  }
}
