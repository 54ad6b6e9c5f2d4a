// A small host with extensions in a temporary folder, for the inspector's screenshot and benchmark.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createHost } from 'pillion';

/**
 * `extensions` maps each name to the source of the members of its `serve({ … })`, and `settings` to more of its
 * entry. `others` are listed as they are.
 */
export function createScene(extensions, settings = {}, others = []) {
  const root = mkdtempSync(join(tmpdir(), 'pillion-scene-'));

  function write(name, members) {
    const runtime = {
      command: 'node',
      args: ['index.mjs'],
      intercepts: ['input.receive', 'tool.before', 'tool.after'].filter((point) => members.includes(point)),
      capabilities: members.includes('providers') ? ['ui', 'providers'] : ['ui'],
    };
    const contributes = { tools: members.startsWith('tools') ? [name] : [] };
    mkdirSync(join(root, name), { recursive: true });
    writeFileSync(
      join(root, name, 'pillion.json'),
      JSON.stringify({ name, version: '1.0.0', runtime, contributes }),
    );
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
    extensions: [
      ...Object.entries(extensions).map(([name, members]) => ({
        path: write(name, members),
        ...settings[name],
      })),
      ...others,
    ],
    timeouts: { graceMs: 30_000 },
  });
  async function close() {
    await host.stop();
    rmSync(root, { recursive: true, force: true });
  }
  return { host, write, close };
}
