import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect, onTestFinished, test, vi } from 'vitest';
import { puppet } from '../generations/puppet.js';
import { onInput, scratch, sdkExtension } from '../support/extensions.js';
import { isRunning } from '../support/hosts.js';
import { needs } from '../support/programs.js';
import { stubborn } from './stubborn.js';

/** A host in a process of its own, on the build. `body` has `host`, `paths` and `print`. */
function hostProcess(extensions: { path: string }[], options: object, body: string) {
  const root = scratch();
  const paths = extensions.map(({ path }) => path);
  const source = `import { createHost } from 'pillion';
    const print = (value) => console.log(JSON.stringify(value));
    const paths = ${JSON.stringify(paths)};
    const host = createHost({ extensions: paths, home: 'home', timeouts: { graceMs: 60000 }, ...${JSON.stringify(options)} });
    ${body}`;
  writeFileSync(join(root, 'host.mjs'), source);
  const child = spawn(process.execPath, ['host.mjs'], { cwd: root, stdio: ['ignore', 'pipe', 'inherit'] });
  onTestFinished(() => void child.kill('SIGKILL'));
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return { child, exited: once(child, 'exit'), printed: async () => JSON.parse((await lines.next()).value) };
}

function childrenOf(parent: number) {
  const rows = execFileSync('ps', ['-A', '-o', 'pid=,ppid=,comm='], { encoding: 'utf8' }).trim().split('\n');
  return rows
    .map((row) => row.trim().split(/\s+/))
    .flatMap(([pid, ppid, name]) => (Number(ppid) === parent ? [{ pid: Number(pid), name }] : []));
}

const patiently = { timeout: 20_000, interval: 25 };

test.each(['SIGKILL', 'SIGINT', 'SIGKILL after its watchdog'])(
  'a host ended by %s leaves no process',
  async (how) => {
    needs('procps');
    const { child, printed } = hostProcess(
      ['a', 'b', 'c'].map((name) => stubborn(name)),
      {},
      `await host.start();
     process.kill(host.snapshot().extensions[1].pid, 'SIGKILL');
     host.events$.subscribe((event) => event.state === 'ready' && print(host.snapshot().extensions.map(({ pid }) => pid)));`,
    );
    const sidecars: number[] = await printed();
    const sleepers = sidecars.flatMap(childrenOf).map(({ pid }) => pid);
    expect(sleepers).toHaveLength(3);
    const watchdogs = () => childrenOf(child.pid!).flatMap(({ pid }) => (sidecars.includes(pid) ? [] : pid));
    expect(watchdogs()).toHaveLength(1);

    if (how.includes('watchdog')) {
      const [first] = watchdogs();
      process.kill(first!, 'SIGKILL');
      await vi.waitUntil(() => watchdogs().some((pid) => pid !== first), patiently);
      // Once the host has restarted a sidecar, it has long told the new watchdog of the other groups.
      process.kill(sidecars[0]!, 'SIGKILL');
      sidecars.push(...(await printed()));
    }
    const all = [...sidecars, ...sleepers, ...watchdogs()];
    child.kill(how === 'SIGINT' ? 'SIGINT' : 'SIGKILL');
    await vi.waitFor(() => expect(all.filter(isRunning)).toEqual([]), patiently);
  },
);

test('no signal handler is installed, and after stop() Node exits by itself', async () => {
  const members = `intercept: { 'input.receive': async (_, { state }) => void (await state.set('seen', true)) }`;
  const stateful = sdkExtension('stateful', members, { runtime: { ...onInput, capabilities: ['state'] } });
  const { printed, exited } = hostProcess(
    [stateful, puppet('a')],
    { watch: true },
    `import { writeFileSync } from 'node:fs';
     const listeners = () => process.eventNames().filter((name) => /^(SIG|uncaught|unhandled|beforeExit)/.test(String(name)));
     process.exit = () => print('process.exit was called');
     await host.start();
     host.pin();
     await host.intercept('input.receive', { text: 'crash a' });
     await host.intercept('input.receive', { text: 'hi' });
     await host.reload({ force: true });
     writeFileSync(paths[1] + '/new.mjs', '');
     const during = listeners();
     const reload = host.reload({ force: true });
     await Promise.all([host.stop(), reload]);
     process.on('exit', () => print(during));`,
  );
  expect(await printed()).toEqual([]);
  expect(await exited).toEqual([0, null]);
});

test('after a failed start Node exits by itself, even if files changed meanwhile', async () => {
  // It repairs itself and then fails, so a reload that the watcher had queued would succeed.
  const guard = puppet('guard', {
    runtime: { required: true },
    before: `import { writeFileSync } from 'node:fs';
      if (!existsSync('repaired.txt')) {
        writeFileSync('repaired.txt', '');
        await new Promise((go) => setTimeout(go, 300));
        process.exit(3);
      }`,
  });
  const { printed, exited } = hostProcess(
    [puppet('a'), guard],
    { watch: true },
    `const error = await host.start().catch((it) => it);
     process.on('exit', () => print([error.code, host.snapshot().generation]));`,
  );
  expect(await printed()).toEqual(['EXTENSION_EXITED', 0]);
  expect(await exited).toEqual([0, null]);
});
