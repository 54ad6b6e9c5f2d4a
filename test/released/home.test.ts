import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createCatalog } from '../../src/entries/catalog.js';
import { readTrace } from '../../src/entries/inspect.js';
import { replayTrace } from '../../src/entries/testing.js';
import { startedHost } from '../support/hosts.js';
import { releasedHome, valueOf } from './home.js';

test('a home of the first release opens whole', async () => {
  const { root, home, workspaceRoot } = releasedHome();
  vi.stubEnv('PILLION_HOME', join(root, 'homes'));
  onTestFinished(() => void vi.unstubAllEnvs());
  const audited = readFileSync(join(home, 'audit.jsonl'), 'utf8');

  const catalog = createCatalog({ workspaceRoot, folders: { bundled: join(root, 'bundled') } });
  const { records } = await catalog.discover();
  expect(Object.fromEntries(records.map(({ id, state }) => [id, state]))).toEqual({
    installed: 'enabled',
    linked: 'enabled',
    // That release did not record to which code a person agreed.
    project: expect.stringMatching(/^(enabled|needs-consent)$/),
    unwanted: 'disabled',
  });
  expect((await catalog.doctor()).filter(({ id }) => id !== 'project')).toEqual([]);
  await (await catalog.prepareEnable('project')).commit();

  const listed = [join(root, 'listed'), join(root, 'plugin')];
  const { host, events } = await startedHost(listed, { catalog, home: undefined, audit: true });
  expect(await valueOf(host, 'installed')).toBe('installed 2');
  for (const id of ['linked', 'project', 'listed', 'plugin']) expect(await valueOf(host, id)).toBe(`${id} 1`);

  const [checkpoint, ...others] = await host.workspace.checkpoints();
  expect([checkpoint!.label, others]).toEqual(['before', []]);
  expect(await host.workspace.rewind(checkpoint!)).toMatchObject({
    state: [{ extension: 'installed', key: 'value' }],
    conflicts: [],
  });
  expect(await valueOf(host, 'installed')).toBe('installed 1');
  expect(readFileSync(join(workspaceRoot, 'plan.txt'), 'utf8')).toBe('first\n');
  expect(existsSync(join(workspaceRoot, 'new.txt'))).toBe(false);

  const journal = join(home, 'checkpoints', readdirSync(join(home, 'checkpoints'))[0]!, 'journal.jsonl');
  // What was added has fields which that release would misread.
  expect(readFileSync(journal, 'utf8')).toMatch(/^{"formatVersion":2,/);

  await host.stop();
  expect(events.filter(({ type }) => type === 'warning')).toEqual([]);
  const log = readFileSync(join(home, 'audit.jsonl'), 'utf8');
  expect(log.slice(0, audited.length)).toBe(audited);
  const added = log.slice(audited.length).trim().split('\n');
  expect(added.map((line) => JSON.parse(line))).toContainEqual(
    expect.objectContaining({ extension: 'installed', method: 'invoke' }),
  );
});

test('a trace of the first release is read and replayed', async () => {
  const file = join(releasedHome().root, 'trace.ndjson');
  const { header, records, problems } = await readTrace(file);
  expect([records.length, problems]).toEqual([header!.records, []]);
  expect(await replayTrace(file)).toMatchObject({ ok: true, problems: [] });
});
