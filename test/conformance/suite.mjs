// Gets the official conformance suite, and a place where it is safe to run.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { join, resolve } from 'node:path';

/** Only the alpha has the scenarios of 2026-07-28. */
export const releases = { stable: '0.1.16', alpha: '0.2.0-alpha.12' };

export const NEW_ERA = '2026-07-28';
export const cli = resolve(import.meta.dirname, '../../dist/entries/cli.js');

const cache = resolve(import.meta.dirname, '../../node_modules/.cache/conformance');
const INSIDE = 'PILLION_CONFORMANCE_INSIDE';

/**
 * The suite's mocks listen on every interface. So this starts the running script again, in a network namespace that
 * has only loopback, and returns only there, with the command line of each release.
 */
export function enterNamespace() {
  if (process.env[INSIDE]) {
    if (Object.keys(networkInterfaces()).join() !== 'lo')
      throw new Error('This is not a network of its own.');
    return (release) => [process.env[INSIDE], programOf(release)];
  }
  install();
  const env = { ...process.env, [INSIDE]: recentNode() };
  const inside = ['sh', '-c', 'ip link set lo up && exec "$@"', 'sh', ...process.argv];
  const { status, error } = spawnSync('unshare', ['--map-root-user', '--net', ...inside], {
    env,
    stdio: 'inherit',
  });
  if (error)
    console.error(
      `The suite runs only in a network namespace, for which it needs Linux's unshare: ${error.message}`,
    );
  process.exit(status ?? 1);
}

const programOf = (release) => join(cache, `node_modules/conformance-${releases[release]}/dist/index.js`);

/** It is large, and needs a later Node than the package does, so it is no dependency. */
function install() {
  if (Object.keys(releases).every((release) => existsSync(programOf(release)))) return;
  const dependencies = Object.fromEntries(
    Object.values(releases).map((version) => [
      `conformance-${version}`,
      `npm:@modelcontextprotocol/conformance@${version}`,
    ]),
  );
  mkdirSync(cache, { recursive: true });
  writeFileSync(join(cache, 'package.json'), JSON.stringify({ private: true, dependencies }));
  execFileSync('npm', ['install', '--prefix', cache, '--ignore-scripts', '--no-audit', '--no-fund'], {
    stdio: 'inherit',
  });
}

/** The suite needs Node 22. What it tests still runs on the Node that started this. */
function recentNode() {
  if (process.env.PILLION_CONFORMANCE_NODE) return process.env.PILLION_CONFORMANCE_NODE;
  if (Number.parseInt(process.versions.node) >= 22) return process.execPath;
  const prefix = join(cache, 'node');
  const node = join(prefix, 'bin/node');
  if (!existsSync(node))
    spawnSync('micromamba', ['create', '-y', '-q', '-p', prefix, '-c', 'conda-forge', 'nodejs=24'], {
      stdio: 'inherit',
    });
  if (existsSync(node)) return node;
  throw new Error(
    'Name a Node 22 or later in PILLION_CONFORMANCE_NODE, or install micromamba to have one fetched.',
  );
}
