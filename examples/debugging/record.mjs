// Meets the bug in ./tickets, and saves the trace.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createHost } from 'pillion';
import { record } from 'pillion/inspect';

const home = mkdtempSync(join(tmpdir(), 'tickets-'));
const host = createHost({
  extensions: [{ path: join(import.meta.dirname, 'tickets'), required: true }],
  home,
});
const recording = record(host, { payloads: true });

await host.start();
try {
  await host.invoke('tools', 'open_ticket', { title: 'The printer jams' });
  await host.reload({ force: true });
  await host.invoke('tools', 'open_ticket', { title: 'The door squeaks' });
} catch (error) {
  console.log(error.message);
  await recording.saveTrace('bug.ndjson');
} finally {
  await host.stop();
  rmSync(home, { recursive: true });
}
