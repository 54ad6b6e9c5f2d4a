import { chmodSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { SimulatedClock } from 'xstate';
import { createProcessLauncher, type Launcher } from '../../src/entries/index.js';
import { enters, kill, puppet, say, says } from '../generations/puppet.js';
import { onInput, plainExtension, scratch } from '../support/extensions.js';
import { isRunning, rejection, startedHost, testHost } from '../support/hosts.js';
import { leavesAChild, stubborn } from './stubborn.js';

async function childOf({ seen }: Pick<ReturnType<typeof testHost>, 'seen'>) {
  return Number((await seen('log', ({ message }) => message.startsWith('child '))).message.slice(6));
}

test('a launcher script in a path with spaces starts the real server, and both go at stop', async () => {
  const a = puppet('a', {
    runtime: { command: './run it.sh', args: ['an argument; $HOME'] },
    before: `console.error('child ' + process.pid); console.error(process.argv[2]);`,
  });
  a.write('run it.sh', `#!/bin/sh\n"${process.execPath}" index.mjs "$1"\nsleep 120\n`);
  chmodSync(join(a.path, 'run it.sh'), 0o755);
  const path = `${a.path} with spaces`;
  renameSync(a.path, path);
  const made = await startedHost([path], { timeouts: { shutdownMs: 100 } });
  expect(await say(made.host)).toBe('hi a1');
  await made.seen('log', ({ message }) => message === 'an argument; $HOME');
  const both = [made.status('a').pid!, await childOf(made)];
  expect(new Set(both.filter(isRunning)).size).toBe(2);
  await made.host.stop();
  expect(both.filter(isRunning)).toEqual([]);
});

test.each(['stop', 'crash', 'reload'])('a sleeping child does not outlive its sidecar: %s', async (how) => {
  const made = await startedHost([puppet('a', { before: leavesAChild() })], { restart: { policy: 'never' } });
  const child = await childOf(made);
  expect(isRunning(child)).toBe(true);
  const stopped = enters(made, 'a', 'stopped');
  if (how === 'crash') await say(made.host, 'crash a');
  else await (how === 'stop' ? made.host.stop() : made.host.reload({ extensions: [] }));
  await stopped;
  expect(isRunning(child)).toBe(false);
});

test('the exit code of a sidecar that leaves a child is not lost', async () => {
  const a = puppet('a', { before: leavesAChild(), runtime: { required: true, restart: 'never' } });
  const { host } = await startedHost([a]);
  expect(await rejection(say(host, 'crash a'))).toMatchObject({ details: { exitCode: 7 } });
});

test('a stubborn sidecar is asked, then gets EOF, SIGTERM and SIGKILL, each at its time', async () => {
  const clock = new SimulatedClock();
  const made = await startedHost([stubborn('a')], { clock });
  const both = [made.status('a').pid!, await childOf(made)];
  const stopping = made.host.stop();
  for (const [step, waitMs] of [
    ['shutdown', 5000],
    ['EOF', 750],
    ['SIGTERM', 1000],
  ] as const) {
    await made.seen('log', ({ message }) => message === step);
    expect(both.filter(isRunning)).toEqual(both);
    clock.increment(waitMs);
  }
  await stopping;
  expect(both.filter(isRunning)).toEqual([]);
});

test('a sidecar that closes its stdin fails the call, with its stderr, and is restarted', async () => {
  const a = puppet('a', {
    runtime: { required: true },
    before: `import { closeSync } from 'node:fs';
      process.on('SIGUSR2', () => {
        setInterval(() => {}, 1000);
        process.stdin.pause();
        closeSync(0);
        console.error('deaf');
      });`,
  });
  const made = await startedHost([a]);
  // With nothing left unread, only the next write can tell the host.
  await say(made.host);
  process.kill(made.status('a').pid!, 'SIGUSR2');
  await says(made, 'a', 'deaf');
  const error = await rejection(say(made.host));
  expect(error.code).toBe('EXTENSION_EXITED');
  expect(error.message).toMatch(/closed its stdin[^]*deaf/);
  expect(await say(made.host)).toBe('hi a1');
});

test('a sidecar that dies while the host writes fails every pending call with its exit code', async () => {
  const { host } = await startedHost([puppet('a', { runtime: { required: true } })]);
  const texts = ['crash a', ...Array<string>(100).fill('x'.repeat(30_000))];
  for (const error of await Promise.all(texts.map((text) => rejection(say(host, text)))))
    expect(error).toMatchObject({ code: 'EXTENSION_EXITED', details: { exitCode: 7, stderr: 'crashing' } });
});

test('a grandchild that has left the group and holds stdout does not hide the exit', async () => {
  const before = leavesAChild(`{ stdio: 'inherit', detached: true }`);
  const made = await startedHost([puppet('a', { before, runtime: { required: true, restart: 'never' } })]);
  const child = await childOf(made);
  onTestFinished(() => void process.kill(child, 'SIGKILL'));
  expect(await rejection(say(made.host, 'crash a'))).toMatchObject({ details: { exitCode: 7 } });
  await made.host.stop();
  expect(isRunning(child)).toBe(true);
});

test('256 KiB of stderr before every answer stalls nothing, and a bounded, redacted tail is kept', async () => {
  const members = `on: { async 'extension/intercept'({ payload }) {
    await new Promise((go) => process.stderr.write('noise '.repeat(44000) + '\\n' + process.env.API_TOKEN + ' last\\n', go));
    return payload.text === 'crash' ? process.exit(1) : { decision: 'continue' };
  } }`;
  const { path } = plainExtension('noisy', members, { runtime: onInput });
  const { host } = await startedHost([{ path, required: true, env: { API_TOKEN: 'canary-0123456789' } }]);
  for (let calls = 0; calls < 20; calls++) expect(await say(host)).toBe('hi');
  const error = await rejection(say(host, 'crash'));
  expect(error.message).toMatch(/ last$/);
  expect(JSON.stringify(error)).not.toContain('canary');
  expect(JSON.stringify(error).length).toBeLessThan(20_000);
});

test("a host's launcher sees every start, and one that throws fails only that extension", async () => {
  const real = createProcessLauncher();
  const launched: string[] = [];
  const launcher: Launcher = (spec) => {
    launched.push(spec.id);
    if (spec.id === 'b') throw new Error('not in this sandbox');
    return real(spec);
  };
  const made = await startedHost([puppet('a'), puppet('b')], { launcher, parallelStarts: 1 });
  expect(made.report.failed).toMatchObject([{ id: 'b', error: { code: 'SPAWN_FAILED' } }]);
  expect(made.report.failed[0]?.error.message).toContain('not in this sandbox');
  await kill(made, 'a');
  expect(launched).toEqual(['a', 'b', 'a']);
});

test.each([
  ['works', 'kill -KILL "$2"'],
  ['fails', 'exit 1'],
])('the Windows launcher ends a process tree with taskkill, also if that %s', async (_, ending) => {
  const bin = join(scratch(), 'System32');
  mkdirSync(bin);
  writeFileSync(join(bin, 'taskkill.exe'), `#!/bin/sh\necho "$@" > "${bin}/args"\n${ending}\n`, {
    mode: 0o755,
  });
  vi.stubEnv('SystemRoot', dirname(bin));
  onTestFinished(() => void vi.unstubAllEnvs());
  const made = await startedHost([plainExtension('a', 'stays: true')], {
    launcher: createProcessLauncher('win32'),
    timeouts: { shutdownMs: 100 },
  });
  const { pid } = made.status('a');
  await made.host.stop();
  expect(readFileSync(join(bin, 'args'), 'utf8')).toBe(`/pid ${pid} /T /F\n`);
  expect(isRunning(pid!)).toBe(false);
});
