import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { onTestFinished } from 'vitest';
import { scratch } from '../support/extensions.js';
import { isRunning } from '../support/hosts.js';

export const examples = resolve(import.meta.dirname, '../../examples');

/** Runs an example as a process, with a temporary folder of its own as `TMPDIR` and `PILLION_HOME`. */
export function runExample(file: string, args: string[] = [], env: NodeJS.ProcessEnv = {}) {
  const temporary = join(scratch(), 'tmp');
  mkdirSync(temporary);
  const child = spawn(process.execPath, [join(examples, file), ...args], {
    env: { ...process.env, NO_COLOR: undefined, TMPDIR: temporary, PILLION_HOME: temporary, ...env },
  });
  const closed = once(child, 'close').then(([code]) => code as number | null);
  onTestFinished(async () => {
    child.kill('SIGTERM');
    await closed;
  });

  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text: string) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text: string) => (output.stderr += text));
  /** Without the layout's line breaks and padding. */
  const words = () => output.stdout.replace(/\s+/g, ' ');
  const pids = () => [...output.stdout.matchAll(/\(pid (\d+)\)/g)].map((match) => Number(match[1]));

  return {
    child,
    closed,
    output,
    words,
    pids,
    type: (...lines: string[]) => child.stdin.write(lines.map((line) => `${line}\n`).join('')),
    /** The match, once the output has one. It throws if the process ends first. */
    async printed(pattern: RegExp) {
      for (let ended = false; ;) {
        const match = pattern.exec(words());
        if (match) return match;
        if (ended) throw new Error(`It ended without printing ${pattern}:\n${output.stdout}${output.stderr}`);
        ended = await Promise.race([once(child.stdout, 'data').then(() => false), closed.then(() => true)]);
      }
    },
    leftovers: () => [...pids().filter(isRunning), ...readdirSync(temporary)],
  };
}
