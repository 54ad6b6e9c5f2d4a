import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'smol-toml';
import { expect, test } from 'vitest';
import { readManifest } from '../../src/manifest/read-manifest.js';
import { dialects } from '../../src/dialects/dialects.js';
import { parseDuration } from '../../src/dialects/productize/duration.js';
import { describe as describeManifest } from '../../src/dialects/productize/manifest.js';
import { folderWith } from '../catalog/helpers.js';

const fixtures = process.env.PILLION_FIXTURES && join(process.env.PILLION_FIXTURES, 'productize/manifests');
if (!fixtures) console.warn('Skipped: real Productize manifests. PILLION_FIXTURES is not set.');

const toml = `[extension]
name = " demo "
version = "v1.2"
description = """
Two [lines]
# of text"""
min_productize_version = "0.1.10"

[subprocess]
command = "./bin/run" # in the folder
env = { A = "1", "B.C" = '2' }

[security]
capabilities = [
  "plan.mutate",
  "providers.register",
]

[[hooks]]
event = "plan.pre_group"

[[hooks]]
event = "plan.post_group"
priority = 0
required = true
timeout = "1.5s"

[[providers.model]]
name = "fast"
target = "small"
`;

const describe = (text: string, file = 'extension.toml') =>
  describeManifest({ folder: '/demo', path: `/demo/${file}`, text });

function failure(text: string, file?: string) {
  try {
    return describe(text, file) as never;
  } catch (error) {
    return error as { code: string; message: string; details: object };
  }
}

test('TOML and JSON give the same descriptor', () => {
  const expected = {
    id: 'demo',
    dialect: 'productize',
    description: 'Two [lines] # of text',
    runtime: { command: './bin/run', env: { A: '1', 'B.C': '2' } },
    subscriptions: [
      { name: 'plan.pre_group', priority: 500, required: undefined, timeoutMs: undefined },
      { name: 'plan.post_group', priority: 0, required: true, timeoutMs: 1500 },
    ],
    providers: [{ kind: 'model', name: 'fast' }],
  };
  expect(describe(toml)).toMatchObject(expected);
  for (const end of ['\r\n', '\r']) expect(describe(toml.replaceAll('\n', end))).toEqual(describe(toml));
  const json = JSON.stringify(parse(toml));
  expect(describe(json, 'extension.json')).toMatchObject(expected);
  expect(describe(json.replace('"1.5s"', '1500000000'), 'extension.json')).toMatchObject(expected);
  expect(describe(toml.replace('min_productize', 'min_compozy')).dialect).toBe('compozy');
});

test.each([
  ['name = " demo "', 'name = "../x"', 2, 'extension.name', 'ASCII letters'],
  ['"v1.2"', '"latest"', 3, 'extension.version', 'not a version'],
  ['min_productize_version = "0.1.10"', '', 1, 'extension.min_productize_version', 'Missing'],
  ['"0.1.10"', '"0.3.1"', 7, 'extension.min_productize_version', 'protocol of 0.3.0'],
  [
    'productize_version = "0.1.10"',
    'compozy_version = "0.3.0"',
    7,
    'extension.min_compozy_version',
    '0.2.15',
  ],
  ["'2'", '2', 11, 'subprocess.env."B.C"', 'Expected a string'],
  ['"providers.register"', '"provider.register"', 16, 'security.capabilities[1]', '"providers.register"'],
  ['  "plan.mutate",', '', 20, 'hooks[0].event', 'needs "plan.mutate"'],
  ['plan.post_group', 'plan.post_grup', 23, 'hooks[1].event', '"plan.post_group"'],
  ['priority = 0', 'priority = 1001', 24, 'hooks[1].priority', 'at most 1000'],
  ['required =', 'requierd =', 25, 'hooks[1].requierd', 'Unknown field'],
  ['"1.5s"', '"1d"', 26, 'hooks[1].timeout', '"1d" is not a duration'],
  ['"1.5s"', '1500', 26, 'hooks[1].timeout', 'not a duration'],
  ['target = "small"', '', 28, 'providers.model[0].target', 'Missing'],
  [/\[subprocess\].*\n.*\n.*/, '\n\n', 19, 'hooks[0]', '"subprocess" section'],
  ['"small"', '"small', 30, undefined, 'not valid TOML'],
])('%s changed to %s is refused, with its place', (from, to, line, field, words) => {
  const { code, message, details } = failure(toml.replace(from, to));
  expect({ code, ...details }).toMatchObject({
    code: 'MANIFEST_INVALID',
    file: '/demo/extension.toml',
    line,
  });
  expect((details as { field?: string }).field).toBe(field);
  expect(message).toContain(words);
});

test('a duration is read as Go reads it', () => {
  const good = {
    '1m30s': 90_000,
    '1.5h': 5_400_000,
    '.5s': 500,
    '+2ms': 2,
    '-1s': -1000,
    '500µs': 0.5,
    0: 0,
    '': 0,
  };
  expect(Object.keys(good).map(parseDuration)).toEqual(Object.values(good));
  for (const bad of ['5', '1d', 's', '1 s', '1s2', '-', '1S']) expect(parseDuration(bad)).toBeUndefined();
});

test('TOML wins over JSON with a warning, and a broken one does not give way', async () => {
  const json = JSON.stringify(parse(toml.replace('demo', 'other')));
  const read = (text: string) =>
    readManifest(folderWith({ 'extension.toml': text, 'extension.json': json }), dialects);
  expect((await read(toml)).descriptor).toMatchObject({
    id: 'demo',
    warnings: [expect.stringContaining('extension.json')],
  });
  await expect(read(toml.slice(0, 20))).rejects.toMatchObject({ code: 'MANIFEST_INVALID' });
});

test.skipIf(!fixtures)('every real manifest loads', async () => {
  const names = readdirSync(fixtures!);
  const read = await Promise.all(names.map((name) => readManifest(join(fixtures!, name), dialects)));
  expect(read.map(({ descriptor }) => descriptor.id)).toEqual(names);
  expect(names.length).toBeGreaterThan(5);
});
