import { once } from 'node:events';
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import spawn from 'cross-spawn';

export const repository = resolve(import.meta.dirname, '../..');
export const manifest = JSON.parse(readFileSync(join(repository, 'package.json'), 'utf8'));

/** Resolves to the program's stdout. `place` is its folder, or that and more variables. */
export async function run(place, command, ...args) {
  const { cwd, env } = typeof place === 'string' ? { cwd: place, env: {} } : place;
  const child = spawn(command, args, {
    cwd,
    env: { ...process.env, PILLION_HOME: join(cwd, '.home'), ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const [stdout, stderr, [code]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, 'close'),
  ]);
  if (code !== 0) throw new Error(`${command} ${args.join(' ')} ended with ${code}:\n${stderr}\n${stdout}`);
  return stdout;
}

/** An empty project into which npm installs these. */
export async function install(project, ...packages) {
  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), '{ "private": true, "type": "module" }');
  await run(project, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', ...packages);
}

/** Adds the hosts and extensions of `project/`. */
export const addPrograms = (project) =>
  cpSync(join(import.meta.dirname, 'project'), project, { recursive: true });
