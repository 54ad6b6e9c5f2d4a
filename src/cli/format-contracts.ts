import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { standardHooks } from '../contract/standard-hooks.js';
import { dialects } from '../dialects/dialects.js';
import type { Contract } from './inputs.js';

/** Without `--contract`: the standard hook points, and those of each folder's format. */
export async function contractOfFormats(folders: readonly string[]): Promise<Contract> {
  const hooks = { ...standardHooks };
  const samples: Record<string, unknown> = {};
  for (const folder of folders) {
    // By the manifest's name alone: under `dev`, one that cannot be read yet is repaired later.
    const dialect = dialects.find(({ manifests }) =>
      manifests.some((name) => existsSync(join(folder, name))),
    );
    const format = await dialect?.format();
    Object.assign(hooks, format?.hooks);
    for (const point of Object.keys(format?.hooks ?? {})) samples[point] = format?.samplePayload;
  }
  return { hooks, samples };
}
