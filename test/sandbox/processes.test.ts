import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createProcessLauncher } from '../../src/entries/index.js';
import { startTestHost } from '../../src/entries/testing.js';
import { writeExtension, writeFiles } from '../catalog/catalogs.js';
import { on } from '../plugins/plugin.js';
import { isRunning } from '../support/hosts.js';
import { attemptsOn, machine, quoted as q } from './confined.js';

function treeOf(pid) {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean);
  return [pid, ...children.map(Number).flatMap(treeOf)];
}

/** It heeds no request to stop, and has a child in a session of its own. */
const STUBBORN = `process.exit = () => {}; setInterval(() => {}, 1000); void cp.spawn('sleep', ['600'], { detached: true, stdio: 'ignore' })`;

test('SIGTERM reaches it with time to act, and nothing that it started is left', async () => {
  const { probe, start } = machine();
  const { attempt, host, status } = await start([{ path: probe(), sandbox: true }], {
    timeouts: { shutdownMs: 1000 },
  });
  const farewell = join(await attempt('ctx.dataDir'), 'farewell');
  await attempt(
    `process.on('SIGTERM', () => setTimeout(() => process.reallyExit(write(${q(farewell)}) && 0), 50)); ${STUBBORN}`,
  );
  const tree = treeOf(status('probe').pid);
  expect(tree).toHaveLength(4);
  await host.stop();
  expect([existsSync(farewell), tree.filter(isRunning)]).toEqual([true, []]);
});

test('an exit code and a signal are reported as they are outside', async () => {
  const { probe, start } = machine();
  const { attempt } = await start([{ path: probe(), sandbox: true, required: true }]);
  await expect(attempt('process.exit(7)')).rejects.toThrow('exited with code 7');
  await expect(attempt(`process.kill(process.pid, 'SIGKILL')`)).rejects.toThrow('was ended by SIGKILL');
});

test('a start that fails names a missing program, or else the sandbox', async () => {
  const { user, key, probe, start } = machine();
  const lost = writeExtension(join(user, 'lost'), 'lost', { command: 'no-such-program' });
  const { report } = await start([lost, probe(undefined, {}, `fs.readFileSync(${q(key)});`)], {
    sandbox: true,
  });
  expect(report.failed.map(({ error }) => error)).toMatchObject([
    { code: 'SPAWN_FAILED', message: expect.stringContaining('is not a program that can be found') },
    { code: 'EXTENSION_EXITED', hint: expect.stringContaining('It runs in a sandbox') },
  ]);
});

test('a call that fails tells of the sandbox', async () => {
  const { probe, start } = machine();
  const { host } = await start([{ path: probe(), sandbox: true }]);
  // JSON cannot hold it, so the tool throws.
  await expect(host.invoke('tools', 'attempt', { code: '1n' })).rejects.toMatchObject({
    hint: expect.stringContaining('It runs in a sandbox'),
  });
});

test('a host that is killed leaves no process of a sandbox', async () => {
  const { root, probe } = machine();
  writeFiles(root, {
    'host.mjs': `import { createHost } from 'pillion';
      const host = createHost({ extensions: [{ path: ${q(probe())}, required: true }], sandbox: true, home: 'home' });
      await host.start();
      await host.invoke('tools', 'attempt', { code: ${q(`process.on('SIGTERM', () => {}); ${STUBBORN}`)} });
      console.log(host.snapshot().extensions[0].pid);`,
  });
  const host = spawn(process.execPath, ['host.mjs'], { cwd: root, stdio: ['ignore', 'pipe', 'inherit'] });
  onTestFinished(() => void host.kill('SIGKILL'));
  const tree = treeOf(Number(await once(host.stdout, 'data')));
  expect(tree).toHaveLength(4);
  host.kill('SIGKILL');
  await vi.waitFor(() => expect(tree.filter(isRunning)).toEqual([]), { timeout: 20_000 });
});

test('bubblewrap gets none of the variables, and a launcher may wrap the default', async () => {
  const { probe, start } = machine();
  const launch = createProcessLauncher();
  const launcher = (spec) => launch({ ...spec, command: '/usr/bin/env', args: [spec.command, ...spec.args] });
  const { attempt, status } = await start([{ path: probe(), sandbox: true, env: { WORD: 'two\nlines' } }], {
    launcher,
  });
  expect(await attempt('process.env.WORD')).toBe('two\nlines');
  for (const file of ['environ', 'cmdline'])
    expect(readFileSync(`/proc/${status('probe').pid}/${file}`, 'utf8')).not.toContain('lines');
});

test('a test host with a sandbox runs its fakes, and wakes a confined sleeper', async () => {
  const { probe, workspaceRoot, key } = machine();
  const host = await startTestHost({
    extensions: [{ name: 'fake' }, { path: probe(), activation: 'on-demand', idleMs: 0 }],
    sandbox: true,
    workspaceRoot,
  });
  onTestFinished(() => host.stop());
  await vi.waitUntil(() => host.status('probe').phase === 'asleep', { timeout: 20_000 });
  expect([host.status('fake').state, await attemptsOn(host)(`read(${q(key)})`)]).toEqual(['ready', 'ENOENT']);
});

const hindrances = {
  'no bubblewrap': [/apt install bubblewrap/, ({ root }) => void vi.stubEnv('PATH', root)],
  'no user namespaces': [
    /user namespaces/,
    ({ root }) => {
      writeFiles(root, {
        'bin/bwrap': '#!/bin/sh\necho "bwrap: No permissions to create a new namespace" >&2; exit 1\n',
      });
      chmodSync(join(root, 'bin/bwrap'), 0o755);
      vi.stubEnv('PATH', `${root}/bin:${process.env.PATH}`);
    },
  ],
  macOS: [
    /Linux/,
    () => {
      const spy = vi.spyOn(process, 'platform', 'get').mockReturnValue('darwin');
      onTestFinished(() => spy.mockRestore());
    },
  ],
  'a launcher of the host’s own': [
    /createProcessLauncher/,
    () => {
      const launch = createProcessLauncher();
      return { launcher: ({ id, command, args, cwd, env }) => launch({ id, command, args, cwd, env }) };
    },
  ],
} as const;

test.each(Object.keys(hindrances))('with %s, the start fails and says what to do', async (name) => {
  const made = machine();
  const [hint, arrange] = hindrances[name];
  const ran = join(made.root, 'ran');
  const path = made.probe(undefined, {}, `(await import('node:fs')).writeFileSync(${q(ran)}, '');`);
  const plugin = writeFiles(join(made.user, 'kit'), {
    'hooks/hooks.json': { hooks: { Stop: on(undefined, 'true') } },
  });
  const { report } = await made.start([path, plugin], { sandbox: true, ...arrange(made) });
  const error = { code: 'SANDBOX_UNAVAILABLE', hint: expect.stringMatching(hint) };
  expect(report.failed).toMatchObject([{ error }, { error }]);
  expect(existsSync(ran)).toBe(false);
});
