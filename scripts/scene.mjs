// A small host with extensions in a temporary folder, for the inspector's screenshot and benchmark.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createHost } from 'pillion';

/** `extensions` maps each name to the source of the members of its `serve({ … })`. */
export function createScene(extensions) {
  const root = mkdtempSync(join(tmpdir(), 'pillion-scene-'));

  function write(name, members) {
    const runtime = {
      command: 'node',
      args: ['index.mjs'],
      intercepts: members.includes('input.receive') ? ['input.receive'] : [],
      capabilities: members.includes('providers') ? ['ui', 'providers'] : ['ui'],
    };
    mkdirSync(join(root, name), { recursive: true });
    writeFileSync(join(root, name, 'pillion.json'), JSON.stringify({ name, version: '1.0.0', runtime }));
    writeFileSync(
      join(root, name, 'index.mjs'),
      `import { serve } from ${JSON.stringify(import.meta.resolve('pillion/sdk'))};
       import { setTimeout as sleep } from 'node:timers/promises';
       serve({ name: '${name}', version: '1.0.0', ${members} });`,
    );
    return join(root, name);
  }

  const host = createHost({
    home: join(root, '.home'),
    extensions: Object.entries(extensions).map(([name, members]) => write(name, members)),
    timeouts: { graceMs: 30_000 },
  });
  async function close() {
    await host.stop();
    rmSync(root, { recursive: true, force: true });
  }
  return { host, write, close };
}
