import { mkdtempSync, readdirSync, rmSync, utimesSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, it } from 'vitest';
import { StateStore } from '../../src/features/state/store.js';
import { bundledChild } from '../storage/bundled-child.js';
import { freeze } from '../support/hosts.js';

const run = bundledChild(new URL('fixtures/state-host.ts', import.meta.url));
let folder, store, reports;
const open = (version) => store.open('notes', version, { signal: new AbortController().signal });

beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'pillion-state-'));
  reports = [];
  store = new StateStore({ folder, report: (error) => reports.push(error) });
});

afterEach(async () => {
  await store.close();
  rmSync(folder, { recursive: true, maxRetries: 3 });
});

function claims() {
  const lock = join(
    folder,
    readdirSync(folder).find((name) => name.endsWith('.lock'))!,
  );
  return readdirSync(lock).map((name) => join(lock, name));
}

/** Another host has staged a migration of `{ n: 1 }`, and a write of this host waits for it. */
async function duringMigration() {
  const state = await open(1);
  await state.set('n', 1);
  const other = run(folder, 'migrates');
  await other.printed(1);
  let outcome!: Promise<string>;
  await new Promise<void>((resolve) => {
    const write = state.swap('n', 1, 2, { waiting: () => (resolve(), () => {}) });
    outcome = write.then(() => 'written').catch((error) => error.code);
  });
  return { state, other, outcome };
}

it('loses no write of three competing hosts', async () => {
  const hosts = ['a', 'b', 'c'].map((name) => run(folder, 'counts to 40', name));
  await Promise.all(hosts.map((host) => host.printed(1)));
  for (const { child } of hosts) child.stdin.end();
  expect(await Promise.all(hosts.map((host) => host.exitCode))).toEqual([0, 0, 0]);
  const state = await open(1);
  expect(await state.get('count')).toBe(120);
  expect(await state.keys()).toHaveLength(121);
});

it('loses no acknowledged write of hosts that are killed while they write', async () => {
  const acknowledged: string[] = [];
  const lives = async (name) => {
    for (let life = 1; life <= 4; life++) {
      const host = run(folder, 'writes until killed', `${name}${life}-`);
      await host.printed(life * 3);
      await host.kill();
      acknowledged.push(...host.lines);
    }
  };
  await Promise.all([lives('a'), lives('b')]);
  const state = await open(1);
  await state.set('last', true);
  expect(await state.keys()).toEqual(expect.arrayContaining(acknowledged));
  expect([reports, claims()]).toEqual([[], []]);
});

it('rolls back the migration of a host that dies before commit', async () => {
  const { state, other, outcome } = await duringMigration();
  await other.kill();
  expect(await outcome).toBe('written');
  expect([await state.get('n'), claims()]).toEqual([2, []]);
});

it('keeps the migration of a host that dies right after commit', async () => {
  const { other, outcome } = await duringMigration();
  other.child.stdin.write('commit');
  expect(await outcome).toBe('STATE_SCHEMA_CHANGED');
  expect(await (await open(2)).get('n')).toBe('migrated');
});

it('takes the lock from a frozen host, whose commit then overwrites nothing', async () => {
  const { state, other, outcome } = await duringMigration();
  freeze(other.child.pid!);
  const [frozen] = claims().filter((claim) => claim.endsWith('held'));
  utimesSync(frozen, 0, 0);
  expect(await outcome).toBe('written');
  other.child.kill('SIGCONT');
  other.child.stdin.write('commit');
  await other.exitCode;
  expect(other.lines).toEqual(['staged', 'STATE_MIGRATION_FAILED']);
  expect(await state.get('n')).toBe(2);
});

it('installs no handler on the process, and lets it end even with a lock held', async () => {
  const host = run(folder, 'leaves a migration open');
  expect(await host.exitCode).toBe(0);
  expect(host.lines).toEqual(['0,0,0,0']);
});
