import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { HookPoints } from '../contract/hook-point.js';
import { standardHooks } from '../contract/standard-hooks.js';
import { manifestFormats } from '../dialects/formats.js';
import { openclawHooks } from '../dialects/openclaw/hooks.js';
import { productizeHooks } from '../dialects/productize/hooks.js';
import type { Contract } from './inputs.js';

/** An OpenClaw event is open, so one has the main fields of all. */
const openclawEvent = {
  prompt: 'Say hello.',
  toolName: 'read_file',
  params: { path: 'README.md' },
  to: 'check',
  content: 'Hello.',
  message: { role: 'user', content: 'Say hello.' },
};

/** Each point takes the fields that it knows, and fills in the rest. */
const productizePayload = {
  run_id: 'check',
  job_id: 'check',
  workflow: 'check',
  mode: 'prd-tasks',
  prompt_text: 'Say hello.',
  path: 'check.txt',
  remote: 'origin',
  branch: 'check',
};

const sampledWith = (hooks: HookPoints, payload: object): Contract => ({
  hooks,
  samples: Object.fromEntries(Object.keys(hooks).map((point) => [point, payload])),
});

const contracts: Readonly<Record<string, Contract>> = {
  productize: sampledWith(productizeHooks, productizePayload),
  openclaw: sampledWith(openclawHooks, openclawEvent),
};

/** Without `--contract`: the standard hook points, and those of each folder's format. */
export function contractOfFormats(folders: readonly string[]): Contract {
  // By the manifest's name alone: under `dev`, one that cannot be read yet is repaired later.
  const found = folders.map((folder) => {
    const format = manifestFormats.find(({ manifests }) =>
      manifests.some((name) => existsSync(join(folder, name))),
    );
    return contracts[format?.name ?? ''];
  });
  return {
    hooks: Object.assign({}, standardHooks, ...found.map((it) => it?.hooks)) as Contract['hooks'],
    samples: Object.assign({}, ...found.map((it) => it?.samples)) as Contract['samples'],
  };
}
