import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { afterAll, beforeAll, onTestFinished } from 'vitest';

/** Bundles a TypeScript fixture once for the test file, and returns a function that runs it as a process. */
export function bundledChild(source: URL) {
  const folder = mkdtempSync(join(tmpdir(), 'pillion-child-'));
  const outfile = join(folder, 'child.mjs');
  beforeAll(async () => {
    await build({
      entryPoints: [fileURLToPath(source)],
      outfile,
      bundle: true,
      format: 'esm',
      platform: 'node',
      target: 'node20.19',
    });
  });
  afterAll(() => rmSync(folder, { recursive: true }));

  return (...args: string[]) => {
    const child = spawn(process.execPath, [outfile, ...args], { stdio: ['pipe', 'pipe', 'inherit'] });
    const closed = once(child, 'close');
    const lines: string[] = [];
    const reader = createInterface(child.stdout).on('line', (line) => lines.push(line));
    const kill = async () => {
      child.kill('SIGKILL');
      await closed;
    };
    onTestFinished(kill);
    return {
      child,
      lines,
      kill,
      exitCode: closed.then(([code]) => code),
      async printed(count: number) {
        while (lines.length < count) await once(reader, 'line');
      },
    };
  };
}
