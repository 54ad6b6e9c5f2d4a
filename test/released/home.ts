import { hash } from 'node:crypto';
import { chmodSync, cpSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch } from '../support/extensions.js';

/** A copy of the fixture, as the first release would have written it in that place. */
export function releasedHome() {
  const root = scratch();
  cpSync(join(import.meta.dirname, 'fixture'), root, { recursive: true });
  const [home, workspaceRoot] = [join(root, 'homes/default'), join(root, 'workspace')];
  for (const file of [join(home, 'catalog.json'), join(root, 'trace.ndjson')])
    writeFileSync(
      file,
      readFileSync(file, 'utf8').replaceAll('/ROOT', () => root),
    );
  const checkpoints = join(home, 'checkpoints');
  renameSync(join(checkpoints, 'WORKSPACE'), join(checkpoints, hash('sha256', workspaceRoot).slice(0, 32)));
  // The journal has their modes, which git does not keep.
  for (const file of ['plan.txt', 'new.txt']) chmodSync(join(workspaceRoot, file), 0o644);
  return { root, home, workspaceRoot };
}

/** Asks the tool of one of the fixture's extensions for its value, after storing `value` if there is one. */
export async function valueOf(host, id: string, value?: string) {
  return (await host.invoke('tools', id, { value })).content[0].text;
}
