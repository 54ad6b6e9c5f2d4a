import assert from 'node:assert/strict';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createCatalog } from 'pillion/catalog';
import { interleave } from './measure.mjs';

const SIZES = [125, 500, 2000];

/** Yields rows of { work, unit, subject, baseline }. Growth is linear when the ratio stays the same. */
export default async function* discovery() {
  const root = mkdtempSync(join(tmpdir(), 'pillion-bench-'));
  try {
    const jobs = SIZES.flatMap((count) => {
      const bundled = writeExtensions(join(root, String(count)), count);
      const catalog = createCatalog({ home: join(root, 'home'), workspaceRoot: root, folders: { bundled } });
      // All are enabled, so each goes through every check.
      const discover = async () =>
        (await catalog.discover()).records.filter(({ state }) => state === 'enabled');
      return [timed(discover, count), timed(() => parseManifests(bundled), count)];
    });
    const [first] = await jobs[2]();
    const times = await interleave(8, jobs);
    yield { work: 'Discover 500, the first time', unit: 'ms', subject: first, baseline: times[3] };
    for (const [index, count] of SIZES.entries())
      yield {
        work: `Discover ${count}`,
        unit: 'ms',
        subject: times[2 * index],
        baseline: times[2 * index + 1],
      };
  } finally {
    rmSync(root, { recursive: true });
  }
}

function timed(list, count) {
  return async () => {
    const began = performance.now();
    assert.equal((await list()).length, count);
    return [performance.now() - began];
  };
}

async function parseManifests(folder) {
  const manifests = [];
  for (const name of await readdir(folder))
    manifests.push(JSON.parse(await readFile(join(folder, name, 'pillion.json'), 'utf8')));
  return manifests;
}

/** Each has three files, and every fifth a config schema of its own. */
function writeExtensions(folder, count) {
  for (let index = 0; index < count; index++) {
    const name = `extension-${index}`;
    const runtime = { command: 'node', args: ['index.mjs'], intercepts: ['input.receive', 'tool.before'] };
    const configSchema =
      index % 5 === 0 ? { type: 'object', properties: { [name]: { type: 'string' } } } : undefined;
    mkdirSync(join(folder, name, 'lib'), { recursive: true });
    writeFileSync(
      join(folder, name, 'pillion.json'),
      JSON.stringify({ name, runtime, configSchema }, null, 2),
    );
    for (const file of ['index.mjs', 'lib/more.mjs']) writeFileSync(join(folder, name, file), '');
  }
  return folder;
}
