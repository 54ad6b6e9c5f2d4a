import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { createHost } from 'pillion';
import { echoTimes, interleave } from './measure.mjs';
import { echoThrough } from './subjects.mjs';

const CALLS = 100;
/** Long enough for a sidecar to spend what it had saved of its budget. */
const LEAD_MS = 500;

const noises = {
  stderr: 'floods stderr with 12 KB lines',
  log: 'floods its log with 12 KB lines',
  stateReads: 'polls 0.6 MB of state',
  stateWrites: 'keeps changing 0.6 MB of state',
  fileReads: 'keeps reading 4 MiB files',
  fileWrites: 'fills the write queue',
  events: 'floods the bus',
};

/** Yields rows of { work, unit, subject, baseline }. */
export default async function* isolation() {
  const folder = mkdtempSync(join(tmpdir(), 'pillion-bench-'));
  const [home, workspaceRoot] = [join(folder, 'home'), join(folder, 'workspace')];
  mkdirSync(workspaceRoot);
  const extensions = ['echo', 'noisy'].map((name) =>
    fileURLToPath(new URL(`sidecars/${name}`, import.meta.url)),
  );
  const host = createHost({ extensions, home, workspaceRoot });
  // Logs cost nothing while nobody listens.
  host.events$.subscribe();
  const call = echoTimes({ echo: echoThrough(host) }, 200, 1);

  // Calls that follow each other at once would nearly all fall between two stalls, and the median would hide those.
  async function spaced() {
    const times = [];
    for (let made = 0; made < CALLS; made++) times.push(...(await setTimeout(2).then(call)));
    return times;
  }
  const beside = (noise) => async () => {
    const making = host.invoke('tools', 'make', { noise });
    await setTimeout(LEAD_MS);
    const times = await spaced();
    await Promise.all([host.invoke('tools', 'stop', {}), making]);
    return times;
  };

  try {
    await host.start();
    await host.invoke('tools', 'prepare', {});
    for (const [noise, what] of Object.entries(noises)) {
      const [subject, baseline] = await interleave(4, [beside(noise), spaced]);
      yield { work: `A call, while another ${what}`, unit: 'µs', subject, baseline };
    }
  } finally {
    await host.stop();
    rmSync(folder, { recursive: true });
  }
}
