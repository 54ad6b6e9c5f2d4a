import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join, resolve } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { main } from '../../src/cli/main.js';
import { scratch } from '../support/extensions.js';

export const cli = resolve(import.meta.dirname, '../../dist/entries/cli.js');

let turn: Promise<unknown> = Promise.resolve();

/** The `pillion` command, in a temporary folder and with a temporary home. */
export function terminal(cwd = scratch(), command = cli) {
  const home = join(scratch(), 'home');

  function start(args: string[], { node = [] as string[], env = {}, wrapper = [] as string[] } = {}) {
    const [program, ...rest] = [...wrapper, process.execPath, ...node, command, ...args];
    const child = spawn(program, rest, {
      cwd,
      env: { ...process.env, PILLION_HOME: home, ...env },
    });
    const output = { stdout: '', stderr: '' };
    let unread = '';
    for (const name of ['stdout', 'stderr'] as const) {
      child[name].setEncoding('utf8').on('data', (text) => {
        output[name] += text;
        unread += text;
        child.emit('output');
      });
    }
    const ended = once(child, 'close').then(([code]) => ({ code, ...output }));
    onTestFinished(async () => {
      child.kill('SIGKILL');
      await ended;
    });
    return {
      child,
      ended,
      /** Waits for output that matches, and reads on from its end next time. */
      async until(this: void, pattern: RegExp) {
        for (;;) {
          const match = pattern.exec(unread);
          if (match) {
            unread = unread.slice(match.index + match[0].length);
            return match;
          }
          const end = await Promise.race([once(child, 'output').then(() => undefined), ended]);
          if (end && !pattern.test(unread))
            throw new Error(`it ended without ${String(pattern)}:\n${unread}`);
        }
      },
    };
  }

  /** In this process, which is many times cheaper. Runs take turns, since they share its streams and folder. */
  function run(...args: string[]) {
    const result = turn.then(async () => {
      const output = { stdout: '', stderr: '' };
      const spies = (['stdout', 'stderr'] as const).map((name) =>
        vi.spyOn(process[name], 'write').mockImplementation((text) => !!(output[name] += String(text))),
      );
      const before = process.cwd();
      process.chdir(cwd);
      vi.stubEnv('PILLION_HOME', home);
      try {
        const code = await main(args);
        return { code, ...output };
      } finally {
        vi.unstubAllEnvs();
        process.chdir(before);
        for (const spy of spies) spy.mockRestore();
      }
    });
    turn = result.catch(() => {});
    return result;
  }

  async function json(...args: string[]) {
    const { code, stdout } = await run(...args, '--json');
    return { code, ...(JSON.parse(stdout) as Record<string, never>) } as Record<string, never>;
  }

  return { cwd, home, start, run, json };
}
