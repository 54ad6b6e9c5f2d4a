import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import type { StandardHooks } from '../../src/contract/standard-hooks.js';
import { readTrace } from '../../src/entries/inspect.js';
import { checkReloads, type ReloadModel } from '../../src/entries/testing.js';
import { sdkExtension } from '../support/extensions.js';
import { rejection } from '../support/hosts.js';

// A long run, with PILLION_MODEL_RUNS, takes as long as it takes.
const timeout = process.env.PILLION_MODEL_RUNS ? 0 : 300_000;

describe('random interleavings keep P1 to P8', { timeout }, () => {
  test('with the default options', async () => {
    const { runs, overlaps } = await checkReloads({ runs: 60 });
    expect(overlaps).toBeGreaterThan(runs / 2);
  });

  test('with one start at a time, short limits and a small restart budget', async () => {
    const { overlaps } = await checkReloads({
      runs: 25,
      seed: 2,
      host: {
        parallelStarts: 1,
        timeouts: { startMs: 6_000, graceMs: 500, drainMs: 4_000, shutdownMs: 1_000 },
        restart: { maxRestarts: 1 },
        health: { intervalMs: 1_000, timeoutMs: 500 },
      },
    });
    expect(overlaps).toBeGreaterThan(0);
  });

  test('with extensions that run on demand', async () => {
    const { runs, sleeps } = await checkReloads({ runs: 15, seed: 4, host: { activation: 'on-demand' } });
    expect(sleeps).toBeGreaterThan(runs);
  });

  test('with required dependencies, a required stop-first extension and no restarts', async () => {
    const { overlaps } = await checkReloads({
      runs: 25,
      seed: 3,
      host: { restart: { policy: 'on-reload' } },
      extensions: [
        { name: 'db', runtime: { stopFirst: true } },
        { name: 'policy', required: true, needs: ['db'] },
        { name: 'extra' },
      ],
    });
    expect(overlaps).toBeGreaterThan(0);
  });
});

test.each([
  [
    'a call outlives the release of a pin taken in a handover',
    ['slow edit store', 'reload', 'pin', 'pinned call', 'release', 'thaw'],
  ],
  [
    'a dependency that crashes during the stop is not restarted',
    ['hang addon', 'stop', 'wait call', 'crash model'],
  ],
  [
    'a successor gets the events that waited, in order',
    ['backlog for guard', 'edit guard', 'reload', 'event for guard', 'wait call'],
  ],
  [
    "a pinned turn's write outlasts a migration",
    ['pin', 'new schema guard', 'reload', 'pinned write in guard', 'write in guard'],
  ],
  [
    'a write that waits for a migration goes on at the cutover',
    ['new schema guard', 'slow edit model', 'reload', 'write in guard', 'thaw'],
  ],
  [
    'a pinned guard is restarted after its replacement',
    ['pin', 'force reload', 'crash oldest guard', 'pinned call'],
  ],
  [
    'the watcher follows the folder above',
    ['watch files', 'swap parent folder', 'wait debounce', 'edit guard', 'wait grace'],
  ],
])('%s', async (_, replay) => {
  expect(await checkReloads({ replay })).toMatchObject({ runs: 1, steps: replay.length });
});

describe("a host's own model", () => {
  afterEach(() => void vi.unstubAllEnvs());
  const plainly = () => (vi.stubEnv('PILLION_MODEL_RUNS', ''), vi.stubEnv('PILLION_MODEL_SEED', ''));

  /** A host that fills a cache once, and forgets that reloads outdate it. */
  const staleCache: ReloadModel<Record<string, never>, { generation?: number }> = {
    extensions: [{ name: 'only' }],
    setup: () => ({}),
    commands: { 'fill cache': ({ host, state }) => (state.generation ??= host.snapshot().generation) },
    invariants: {
      'the cache is fresh': ({ host, state }) => (state.generation ?? Infinity) >= host.snapshot().generation,
    },
  };

  test('fails with a short sequence, which replays', async () => {
    plainly();
    const error = await rejection(checkReloads(staleCache));
    const trace = String(error.details?.trace);
    onTestFinished(() => rmSync(trace));
    expect(error.message).toContain(`pillion trace ${trace}`);
    expect((await readTrace(trace)).records.filter(({ type }) => type === 'mark')).toMatchObject([
      { text: 'start' },
      { text: 'fill cache' },
      { text: 'repair and reload, at the end', problems: error.details?.problems },
    ]);
    expect(error).toMatchObject({ code: 'MODEL_FAILED', details: { steps: ['fill cache'], seed: 1 } });
    expect(error.message).toContain('The invariant "the cache is fresh" does not hold.');
    expect(error.message).toContain('replay: ["fill cache"]');

    const replay = ['fill cache', 'call', 'edit only', 'reload', 'call'];
    const replayed = await rejection(checkReloads({ ...staleCache, replay }));
    expect(replayed.details?.steps).toEqual(replay.slice(0, -1));
  });

  test("lets the host refuse a command's call, but fails when the command itself does", async () => {
    const model: ReloadModel = {
      extensions: [{ name: 'guard', required: true, intercept: { 'tool.before': () => {} } }],
      commands: {
        async tool({ host }) {
          using turn = host.pin();
          await turn.intercept('tool.before', { name: 'bash' });
        },
        wrong: ({ host }) => host.intercept('tool.before', {} as never),
      },
    };
    await checkReloads({ ...model, replay: ['hang guard', 'tool', 'edit guard', 'reload', 'wait call'] });
    expect((await rejection(checkReloads({ ...model, replay: ['wrong'] }))).message).toContain(
      'The command "wrong" failed',
    );
  });

  test('takes its number of runs from the environment, and is the same for one seed', async () => {
    plainly();
    vi.stubEnv('PILLION_MODEL_RUNS', '3');
    const summary = await checkReloads({ runs: 50, seed: 7 });
    expect(summary.runs).toBe(3);
    expect(await checkReloads({ seed: 7 })).toEqual(summary);
  });

  test.each<[ReloadModel, string]>([
    [{ replay: ['edit gaurd'] }, '"edit guard"'],
    [{ commands: { reload() {} } }, "one of the model's own steps"],
    [{ runs: 0 }, 'runs: expected a whole number'],
    [{ extensions: [{ name: 'a', needs: ['b'] }] }, '"a" needs "b"'],
    [{ host: { parallelStarts: -1 } }, 'parallelStarts'],
    [{ extensions: [{ name: 'a', required: true, starts: 'crashes' }] }, 'exited with code 1'],
    [{ replay: [], invariants: { later: () => Promise.resolve(true) } }, 'must not be asynchronous'],
  ])('names a mistake in it: %j', async (model, words) => {
    plainly();
    expect((await rejection(checkReloads(model))).message).toContain(words);
  });
});

describe('a real extension in the model', { timeout }, () => {
  const counter = (update: string) =>
    sdkExtension('counter', `tools: { count: { run: async (_, { state }) => String(${update}) } }`, {
      top: { contributes: { tools: ['count'] } },
      runtime: { capabilities: ['state'] },
    });
  const modelOf = (folder: string): ReloadModel<StandardHooks, { counts: string[] }> => ({
    extensions: [folder, { name: 'bystander' }],
    setup: () => ({ counts: [] }),
    commands: {
      count: async ({ host, state }) =>
        state.counts.push((await host.invoke('tools', 'count')).content[0].text!),
    },
    invariants: { 'no count repeats': ({ state }) => new Set(state.counts).size === state.counts.length },
  });

  test('passes if it keeps its count in its state', async () => {
    const { path } = counter(`await state.update('count', (n = 0) => n + 1)`);
    expect((await checkReloads({ ...modelOf(path), runs: 3 })).steps).toBeGreaterThan(0);
  });

  test.each(['force reload', 'kill real extensions'])(
    'fails at "%s" if it keeps it in memory',
    async (step) => {
      const { path } = counter('(globalThis.count = (globalThis.count ?? 0) + 1)');
      const error = await rejection(checkReloads({ ...modelOf(path), replay: ['count', step, 'count'] }));
      expect(error.details?.problems).toEqual(['The invariant "no count repeats" does not hold.']);
    },
  );
});

test('without fast-check, a replay still runs, and a search says what to install', async () => {
  vi.doMock('fast-check', () => Promise.reject(new Error('not installed')));
  vi.resetModules();
  const fresh = await import('../../src/entries/testing.js');
  expect((await fresh.checkReloads({ replay: ['call'] })).runs).toBe(1);
  expect((await rejection(fresh.checkReloads())).hint).toContain('npm install --save-dev fast-check');
  vi.doUnmock('fast-check');
});

test('the oracle shares no code with the runtime', () => {
  const folder = join(import.meta.dirname, '../../src/testing/oracle');
  const imported = readdirSync(folder).flatMap((file) =>
    [...readFileSync(join(folder, file), 'utf8').matchAll(/^import (?!type )[^;]*'(.+)';/gm)].map(
      ([, from]) => from,
    ),
  );
  expect(new Set(imported)).toEqual(
    new Set(
      readdirSync(folder)
        .filter((file) => file !== 'oracle.ts')
        .map((file) => `./${file.replace(/ts$/, 'js')}`),
    ),
  );
});
