import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readManifest } from '../../src/manifest/read-manifest.js';
import { dialects } from '../../src/dialects/dialects.js';
import { rejection } from '../support/hosts.js';
import { pluginFolder } from './plugins.js';

const read = async ({ path }: { path: string }) => (await readManifest(path, dialects)).descriptor;

test('a manifest gives the id, and package.json what it leaves out', async () => {
  const folder = pluginFolder(
    'notes',
    {
      'package.json': {
        name: '@acme/notes-plugin',
        version: '2026.3.13',
        description: 'From the package',
        openclaw: { extensions: ['./src/one.ts', 'src\\two.js'], install: { npmSpec: '@acme/notes-plugin' } },
      },
      'skills/write/SKILL.md': '',
    },
    {
      description: 'Its own',
      kind: 'memory',
      channels: ['irc'],
      skills: ['./skills'],
      activation: { onStartup: true },
    },
  );
  expect(await read(folder)).toMatchObject({
    id: 'notes',
    dialect: 'openclaw',
    version: '2026.3.13',
    description: 'Its own',
    kind: 'memory',
    runtime: { args: ['src/one.ts', 'src/two.js'] },
    assets: [{ kind: 'skills', path: join(folder.path, 'skills') }],
    providers: [{ kind: 'channel', name: 'irc' }],
    warnings: [],
  });
});

test('without listed entries, the first index file counts', async () => {
  const folder = pluginFolder('a', { 'index.cjs': '', 'package.json': { openclaw: { extensions: [] } } });
  for (const index of ['index.cjs', 'index.mjs', 'index.js', 'index.ts']) {
    folder.write(index, '');
    expect((await read(folder)).runtime?.args).toEqual([index]);
  }
});

test('a manifest of ours in the same folder wins', async () => {
  expect((await read(pluginFolder('a', { 'pillion.json': { name: 'ours' } }))).id).toBe('ours');
});

test('both files may be saved as editors save them', async () => {
  const files = {
    'openclaw.plugin.json': '\uFEFF{\r\n// why\r\n"ID": " a ", "configSchema": {}, "kind": null,\r\n}',
    'package.json': '\uFEFF{ "version": "1.0.0", }',
  };
  expect(await read(pluginFolder('a', files))).toMatchObject({ id: 'a', version: '1.0.0' });
});

test('an unknown kind is a warning', async () => {
  const { kind, warnings } = await read(pluginFolder('a', {}, { kind: 'memroy' }));
  expect([kind, warnings]).toEqual([undefined, [expect.stringContaining('Did you mean "memory"?')]]);
});

test.each([
  [{ id: undefined }, {}, /openclaw\.plugin\.json:1:1: id: Missing/],
  [{ configSchema: undefined }, {}, /configSchema: Missing\. Expected an object/],
  [{ configSchema: [] }, {}, /configSchema: Expected an object, but found a list/],
  [{ skills: ['../elsewhere'] }, {}, /skills\[0\]: .* stays inside/],
  [{}, { 'package.json': '{ "openclaw": ' }, /package\.json:1:\d+/],
  [{}, { 'package.json': { openclaw: { extensions: 'index.ts' } } }, /openclaw\.extensions: Expected a list/],
  [{}, { 'package.json': { openclaw: { extensions: ['../x.ts'] } } }, /extensions\[0\]: .* stays inside/],
])('%j with %j is refused by its place', async (manifest, files, message) => {
  const error = await rejection(read(pluginFolder('a', files, manifest)));
  expect(error).toMatchObject({ code: 'MANIFEST_INVALID', message: expect.stringMatching(message) });
});

test('an entry may not be a link out of the folder', async () => {
  const folder = pluginFolder('a');
  symlinkSync(join(pluginFolder('b', { 'index.js': '' }).path, 'index.js'), join(folder.path, 'index.js'));
  expect((await rejection(read(folder))).message).toContain('through a link');
});
