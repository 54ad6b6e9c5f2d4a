import { cpSync, readFileSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { SimulatedClock } from 'xstate';
import { LoopDetector } from '../../src/features/watch/loop-detector.js';
import { Events } from '../../src/ports/events.js';
import { puppet, say, says } from '../generations/puppet.js';
import { startedHost, testHost } from '../support/hosts.js';

const watch = { debounceMs: 0 };

/** Does `act`, and resolves at the first reload by the watcher that ends with this status. */
function after({ next }: Pick<ReturnType<typeof testHost>, 'next'>, act: () => void, status = 'committed') {
  const finished = next(
    'reload.finished',
    ({ cause, report }) => cause === 'watch' && report.status === status,
  );
  act();
  return finished;
}

test('edits, saves by rename, new files and deleted ones all reload', async () => {
  const a = puppet('a');
  const made = await startedHost([a], { watch });
  const index = join(a.path, 'index.mjs');
  await after(made, () => a.become('a2'));
  for (const tag of ['a3', 'a4']) {
    await after(made, () => {
      a.write('index.mjs.tmp', readFileSync(index, 'utf8').replace(/ a\d'/, ` ${tag}'`));
      renameSync(`${index}.tmp`, index);
    });
    expect(await say(made.host)).toBe(`hi ${tag}`);
  }
  await after(made, () => a.become('a5'));
  await after(made, () => a.write('lib/deep/new.mjs', ''));
  await after(made, () => rmSync(join(a.path, 'lib'), { recursive: true }));
  expect(made.host.snapshot().generation).toBe(7);
});

test('a burst is one reload, and what does not count is none', async () => {
  const a = puppet('a');
  a.write('node_modules/dep/index.js', '');
  const clock = new SimulatedClock();
  const waits = vi.spyOn(clock, 'setTimeout');
  const debounces = () => waits.mock.calls.filter(([, ms]) => ms === 123).length;
  const made = await startedHost([a], { watch: { debounceMs: 123 }, clock });
  for (const file of ['node_modules/dep/index.js', 'run.log', '.git/HEAD', 'cache/x.bin', 'a.db'])
    a.write(file, 'x');
  for (const [before, file] of ['one.mjs', 'two.mjs', 'three.mjs'].entries()) {
    a.write(file, '');
    await vi.waitFor(() => expect(debounces()).toBe(before + 1), { timeout: 20_000, interval: 5 });
    clock.increment(122);
  }
  expect(made.events.filter((event) => event.type === 'reload.state' && event.cause === 'watch')).toEqual([]);
  await after(made, () => clock.increment(1));
  expect(debounces()).toBe(3);
});

test('a half-written manifest rolls back, and its repair is seen', async () => {
  const a = puppet('a');
  const made = await startedHost([a], { watch });
  await after(made, a.breakManifest, 'rolled-back');
  expect(await say(made.host)).toBe('hi a1');
  await after(made, () => a.remanifest({}, { files: ['*.mjs', '.config/*'] }));
  await after(made, () => a.write('.config/now-it-counts', ''));
});

test('a folder that is replaced whole, or removed and made again, is still watched', async () => {
  const a = puppet('a');
  const made = await startedHost([a], { watch });
  cpSync(a.path, `${a.path}.next`, { recursive: true });
  await after(made, () => a.become('a2'));
  await after(made, () => {
    renameSync(a.path, `${a.path}.old`);
    renameSync(`${a.path}.next`, a.path);
  });
  expect(await say(made.host)).toBe('hi a1');
  await after(made, () => a.become('a3'));

  await after(made, () => rmSync(a.path, { recursive: true }), 'rolled-back');
  expect(await say(made.host)).toBe('hi a3');
  await after(made, () => (a.become('a4'), a.remanifest()));
  await after(made, () => a.become('a5'));
  expect(await say(made.host)).toBe('hi a5');
});

test('a link that is pointed at another folder is followed', async () => {
  const [first, second] = [puppet('a'), puppet('a')];
  const link = `${first.path}.current`;
  symlinkSync(first.path, link);
  const made = await startedHost([link], { watch });
  await after(made, () => first.become('a2'));
  await after(made, () => {
    symlinkSync(second.path, `${link}.next`);
    renameSync(`${link}.next`, link);
  });
  await after(made, () => second.become('a3'));
  expect(await say(made.host)).toBe('hi a3');
});

test('an edit during the start is not lost, and an extension added later is watched', async () => {
  const [a, b] = [puppet('a', { gated: true }), puppet('b')];
  const made = testHost([a], { watch });
  const starting = made.host.start();
  await says(made, 'a', 'waiting');
  await after(made, () => (a.become('a2'), a.open()));
  await starting;
  await made.host.reload({ extensions: [a.path, b.path] });
  await after(made, () => b.become('b2'));
  expect(await say(made.host)).toBe('hi a2 b2');
});

test('an extension that keeps triggering its own reload is reported, and edits to its code still count', async () => {
  const before = `import { writeFileSync } from 'node:fs'; writeFileSync('run-' + process.pid + '.json', '');`;
  const a = puppet('a', { before });
  const made = await startedHost([a], { watch });
  const { error } = await made.seen('warning');
  expect(error).toMatchObject({
    code: 'WATCH_FAILED',
    extension: 'a',
    message: expect.stringMatching(/run-\d+\.json/),
  });
  expect(made.host.snapshot().generation).toBeLessThanOrEqual(13);
  a.become('a2');
  await vi.waitFor(async () => expect(await say(made.host)).toBe('hi a2'), 20_000);
});

test('the last of many saves is served, though each comes during the reload for the one before', async () => {
  const before = `import { readFileSync as read } from 'node:fs'; console.error('read ' + read('prompt.txt'));`;
  const a = puppet('a', { before });
  a.write('prompt.txt', '0');
  const made = await startedHost([a], { watch });
  for (let save = 1; save <= 14; save++) {
    const read = says(made, 'a', `read ${save}`);
    a.write('prompt.txt', String(save));
    await read;
  }
  await made.seen('generation.active', ({ generation }) => generation === 15);
  expect(made.status('a').state).toBe('ready');
});

function detector() {
  const [clock, events, warnings] = [new SimulatedClock(), new Events(), [] as unknown[]];
  events.events$.subscribe((event) => warnings.push(event));
  const loops = new LoopDetector(clock, events);
  /** How long each of these saves waits for its reload. */
  async function delaysOf(
    saves: number,
    file: string,
    everyMs: number,
    isDuringReload = false,
    restarted = ['a'],
  ) {
    const delays: number[] = [];
    const change = { extension: 'a', file, isDuringReload };
    while (delays.length < saves) {
      clock.increment(everyMs);
      delays.push(loops.delayOf(change));
      clock.increment(delays.at(-1)!);
      await loops.record(change, Promise.resolve(restarted));
    }
    return delays;
  }
  return { loops, warnings, delaysOf };
}

test.each([
  ['a test that saves after each reload', 200, 'index.mjs', 1, false, ['a']],
  ['a person who saves code every few seconds', 1000, 'lib/rules.py', 2500, false, ['a']],
  ['a person who edits data', 1000, 'rules.yaml', 11_000, false, ['a']],
  ['a person who saves eight times, during reloads', 8, 'prompt.txt', 100, true, ['a']],
  ['a program that writes what was there', 1000, 'stats.json', 500, false, []],
])('%s is never taken for a loop', async (_, saves, file, everyMs, isDuringReload, restarted) => {
  const { delaysOf, warnings } = detector();
  expect(await delaysOf(saves, file, everyMs, isDuringReload, restarted)).toEqual(Array(saves).fill(0));
  expect(warnings).toEqual([]);
});

test.each([
  ['data on a timer', 'stats.json', false, 12],
  ['data while it starts', 'stats.json', true, 12],
  ['code while it starts', 'generated.js', true, 12],
  ['code once it is up', 'generated.js', false, 300],
])(
  'a program that writes %s restarts ever more rarely, until a pause or a reload by hand',
  async (_, file, duringReload, limit) => {
    const { loops, delaysOf, warnings } = detector();
    const delays = await delaysOf(limit + 20, file, 500, duringReload);
    expect(delays.slice(0, limit + 4)).toEqual([...Array(limit).fill(0), 1500, 3500, 7500, 15_500]);
    expect(delays.at(-1)).toBe(3_600_000 - 500);
    expect(warnings).toHaveLength(1);
    expect(await delaysOf(1, file, 11_000, duringReload)).toEqual([0]);
    await delaysOf(1000, file, 500, duringReload);
    loops.reset();
    expect(await delaysOf(1, file, 1, duringReload)).toEqual([0]);
  },
);
