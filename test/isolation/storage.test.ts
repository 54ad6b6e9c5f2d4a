import * as fs from 'node:fs/promises';
import { readdirSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { stateFile } from '../../src/features/state/state-file.js';
import { scratch } from '../support/extensions.js';
import { codeOf, place } from '../workspace/places.js';

vi.mock('node:fs/promises', { spy: true });
afterEach(() => {
  vi.resetAllMocks();
  vi.useRealTimers();
});

test('unchanged state is parsed once, and then not even read; any change is seen at once', async () => {
  const file = stateFile(scratch(), { extension: 'a' }, () => {});
  const put = (n: number) => {
    writeFileSync(file.path, JSON.stringify({ formatVersion: 1, schemaVersion: 0, values: { n } }));
    utimesSync(file.path, 1.5, 1.5);
  };
  for (const n of [1, 2, 3]) {
    put(n);
    expect((await file.read())?.values).toEqual({ n });
  }
  const known = await file.read();
  vi.setSystemTime(Date.now() + 5_000);
  expect(await file.read()).toBe(known);
  vi.mocked(fs.readFile).mockClear();
  expect(await file.read()).toBe(known);
  expect(fs.readFile).not.toHaveBeenCalled();
  put(40);
  expect((await file.read())?.values).toEqual({ n: 40 });
});

test("on a full disk, dropping checkpoints makes room, and spares another scope's content", async () => {
  const here = place({ a: 'a'.repeat(3000), b: 'b'.repeat(3000), kept: 'k'.repeat(5000) });
  const { workspace } = here.host();
  const kept = await workspace.checkpoint({ scope: 'kept' });
  await workspace.write('kept', 'new', { scope: 'kept' });
  await workspace.checkpoint({ scope: 'old' });
  for (const name of ['a', 'b']) await workspace.write(name, 'new', { scope: 'old' });

  const used = () =>
    readdirSync(here.home, { recursive: true, encoding: 'utf8' })
      .map((name) => statSync(join(here.home, name)))
      .reduce((sum, stats) => sum + (stats.isFile() ? stats.size : 0), 0);
  const capacity = used() - 4000;
  const { mkdir } = await vi.importActual<typeof fs>('node:fs/promises');
  vi.mocked(fs.mkdir).mockImplementation(async (path, options) => {
    if (String(path).startsWith(here.home) && used() > capacity)
      throw Object.assign(new Error('no space left on device'), { code: 'ENOSPC' });
    return mkdir(path, options);
  });

  expect(await codeOf(workspace.checkpoint())).toBe('CHECKPOINTS_UNAVAILABLE');
  await workspace.dropCheckpoints({ scope: 'old' });
  expect(await workspace.checkpoints()).toEqual([kept]);
  await workspace.rewind(kept);
  expect(here.text('kept')).toBe('k'.repeat(5000));
});
