import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Census } from '../../src/actors/process/census.js';
import { millisecondsIn, readPsTable } from '../../src/actors/process/process-table.js';
import { writeFiles } from '../catalog/catalogs.js';
import { appends, onInput, scratch, sdkExtension } from '../support/extensions.js';
import { isRunning, rejection, startedHost } from '../support/hosts.js';
import { needs } from '../support/programs.js';

const MiB = 2 ** 20;
/** It fills memory as fast as it can, up to an amount that no machine minds. */
const HOG =
  'const kept = []; while (kept.length < 128) kept.push(Buffer.alloc(2 ** 23, 1)); setInterval(() => {}, 1e3);';

/** Its one tool runs the code that it is given. */
const runner = () =>
  sdkExtension(
    'runner',
    `tools: { run: { description: 'Runs code', run: async ({ code }) => String(await eval(code)) } }`,
    {
      top: { contributes: { tools: ['run'] } },
      before: `import { spawn, execFileSync } from 'node:child_process'; const never = new Promise(() => {});`,
    },
  );

async function limitedTo(memoryMb) {
  const other = sdkExtension('other', appends('!'), { runtime: onInput });
  const made = await startedHost([{ path: runner().path, limits: { memoryMb } }, other]);
  return { ...made, run: (code) => made.host.invoke('tools', 'run', { code }) };
}

describe.skipIf(process.platform === 'win32')('a memory limit', () => {
  test('ends one that allocates as fast as it can, names the cause, and restarts it alone', async () => {
    const { host, run, status, seen } = await limitedTo(128);
    const [before, other] = [status('runner').pid, status('other').pid];
    const error = await rejection(run(`${HOG} never`));
    expect(error).toMatchObject({
      code: 'MEMORY_EXCEEDED',
      extension: 'runner',
      hint: expect.stringContaining('limits.memoryMb'),
      details: { limitBytes: 128 * MiB },
    });
    expect(error.details.memoryBytes).toBeLessThan(1024 * MiB);
    expect((await seen('sidecar.state', (it) => it.phase === 'restarting')).error.code).toBe(
      'MEMORY_EXCEEDED',
    );
    expect(await run('6 * 7')).toMatchObject({ content: [{ text: '42' }] });
    expect([isRunning(before), status('runner').restarts, status('other').pid]).toEqual([false, 1, other]);
    expect((await host.intercept('input.receive', { text: '' })).payload.text).toBe('!');
  });

  test('counts its processes together, one that has left its group too, and ends them all', async () => {
    const { run, seen } = await limitedTo(160);
    const hold = 'globalThis.kept = Buffer.alloc(90 * 2 ** 20, 1); setTimeout(() => {}, 60e3)';
    const start = `spawn(process.execPath, ['-e', '${hold}'], { detached: true, stdio: 'ignore' }).pid`;
    const { content } = await run(`[${start}, ${start}]`);
    await seen('sidecar.state', (it) => it.error?.code === 'MEMORY_EXCEEDED');
    await vi.waitFor(() => expect(content[0].text.split(',').map(Number).filter(isRunning)).toEqual([]));
  });

  test.runIf(process.platform === 'linux')('counts once what a fork shares with its parent', async () => {
    const { run, status } = await limitedTo(200);
    await run(
      `globalThis.kept = Buffer.alloc(120 * 2 ** 20, 1); for (let n = 0; n < 40; n++) execFileSync('true')`,
    );
    expect(status('runner')).toMatchObject({ state: 'ready', restarts: 0 });
    expect(readFileSync(`/proc/${status('runner').pid}/oom_score_adj`, 'utf8')).toBe('500\n');
  });

  test("holds for a plugin's hook command, whose point stays closed", async () => {
    const command = `"${process.execPath}" -e '${HOG}'`;
    const path = writeFiles(join(scratch(), 'plugin'), {
      '.claude-plugin/plugin.json': { name: 'plugin' },
      'hooks/hooks.json': { hooks: { PreToolUse: [{ hooks: [{ type: 'command', command }] }] } },
    });
    const bash = { description: 'Runs nothing', run: vi.fn() };
    const { host, seen } = await startedHost([{ path, limits: { memoryMb: 64 } }], { tools: { bash } });
    expect((await rejection(host.invoke('tools', 'bash', {}))).message).toContain('its limit is 64 MiB');
    expect(bash.run).not.toHaveBeenCalled();
    await seen('sidecar.state', (it) => it.state === 'ready' && it.restarts === 1);
  });

  test('fails a start that outgrows it', async () => {
    const { path } = sdkExtension('hog', '', { before: `${HOG} await new Promise(() => {});` });
    const { report } = await startedHost([{ path }], { limits: { memoryMb: 64 } });
    expect(report.failed).toMatchObject([{ error: { code: 'MEMORY_EXCEEDED' } }]);
  });
});

describe.skipIf(process.platform === 'win32')('usage', () => {
  test('is in the snapshot while there is a process', async () => {
    const { host, run } = await limitedTo(false);
    const usage = (id) => host.snapshot({ usage: true }).extensions.find((it) => it.id === id).usage;
    const before = await vi.waitUntil(() => usage('runner'));
    await run(`globalThis.kept = Buffer.alloc(80 * 2 ** 20, 1);
      for (const from = process.cpuUsage(); process.cpuUsage(from).user < 150e3; );`);
    const after = await vi.waitUntil(
      () => usage('runner').cpuMs > before.cpuMs + 100 && usage('runner'),
      5_000,
    );
    expect(after.memoryBytes - before.memoryBytes).toBeGreaterThan(70 * MiB);
    expect(after.memoryBytes - before.memoryBytes).toBeLessThan(130 * MiB);
    expect(usage('other').memoryBytes).toBeLessThan(70 * MiB);
    expect(host.snapshot().extensions.filter((it) => it.usage)).toEqual([]);
    await host.stop();
    expect(host.snapshot({ usage: true }).extensions.filter((it) => it.usage)).toEqual([]);
  });

  test('is read from ps where there is no /proc', async () => {
    needs('procps');
    const hold = 'globalThis.kept = Buffer.alloc(100 * 2 ** 20, 1); console.log(); process.stdin.resume()';
    const shell = spawn('sh', ['-c', `"${process.execPath}" -e '${hold}'; true`]);
    onTestFinished(() => void shell.stdin.end());
    await once(shell.stdout, 'data');
    const table = await readPsTable();
    const census = new Census();
    const tree = census.add(shell.pid);
    census.measure([tree], table);
    expect(tree.members.size).toBe(2);
    expect(tree.usage.memoryBytes).toBeGreaterThan(100 * MiB);
    expect(['0:01.25', '61:00.00', '1-02:03:04'].map(millisecondsIn)).toEqual([1_250, 3_660_000, 93_784_000]);
  });
});
