import { spawnSync } from 'node:child_process';
import { TestRunner } from 'vitest';

/** What a fresh machine may lack, by its Debian package, with a command that works where it is there. */
export const programs = {
  bubblewrap: ['bwrap', '--unshare-all', '--ro-bind', '/', '/', 'true'],
  git: ['git', '--version'],
  openssl: ['openssl', 'version'],
  procps: ['ps', '-A'],
  python3: ['python3', '-c', 'import json'],
  'python3-venv': ['python3', '-c', 'import ensurepip'],
};

// A test may change PATH for the product.
const env = { ...process.env };
const found = new Map<string, boolean>();

/** Skips the running test, with a notice, if the program does not work here. Under `CI=true` it fails the test. */
export function needs(name: keyof typeof programs): void {
  const [command, ...args] = programs[name];
  const isNews = !found.has(name);
  if (isNews) found.set(name, spawnSync(command, args, { env, stdio: 'ignore' }).status === 0);
  if (found.get(name)) return;

  const lack = `${name}, and \`${programs[name].join(' ')}\` fails here.`;
  if (env.CI === 'true') throw new Error(`This test needs ${lack}`);
  if (isNews) process.stderr.write(`Tests are skipped. They need ${lack}\n`);
  TestRunner.getCurrentTest()!.context.skip(`It needs ${name}.`);
}
