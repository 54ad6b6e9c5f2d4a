import { expect } from 'vitest';
import { manifest, writeFiles } from '../catalog/catalogs.js';
import { startedHost } from '../support/hosts.js';

/** An extension `notes`, whose tool stores a value both in its state and in its data folder, and returns the two. */
export function keeper(folder: string, version = '1.0.0') {
  return writeFiles(folder, {
    'pillion.json': manifest(
      'notes',
      { capabilities: ['state'] },
      { version, contributes: { tools: ['keep'] } },
    ),
    'index.mjs': `import { existsSync, readFileSync, writeFileSync } from 'node:fs';
      import { serve } from 'pillion/sdk';
      async function run({ value }, { state, dataDir }) {
        const file = dataDir + '/value';
        if (value) writeFileSync(file, value), await state.set('value', value);
        return JSON.stringify([await state.get('value'), existsSync(file) ? readFileSync(file, 'utf8') : null]);
      }
      serve({ name: 'notes', version: '${version}', tools: { keep: { description: 'Keeps.', input: { type: 'object' }, run } } });`,
  });
}

export async function keptBy(host, value?: string) {
  const [inState, inFolder] = JSON.parse((await host.invoke('tools', 'keep', { value })).content[0].text);
  expect(inFolder).toBe(inState);
  return inState;
}

/** Runs a host for one call. */
export async function kept(extensions, options, value?: string) {
  const { host } = await startedHost(extensions, { home: undefined, ...options });
  return keptBy(host, value).finally(() => host.stop());
}
