import { execFile } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { createHost } from '../../src/entries/index.js';
import { appends, onInput, scratch, sdkExtension } from '../support/extensions.js';
import { rejection, testHost } from '../support/hosts.js';

const empty = () => mkdtempSync(join(scratch(), 'empty-'));
const places = () => ({ home: empty(), workspaceRoot: empty(), workspace: { leaseFolder: empty() } });

/** The features of which a process has loaded more than the front, and chokidar if it has. */
async function loadedBy(script: string, options: object, capabilities: string[] = []) {
  const { path } = sdkExtension('a', appends('!'), { runtime: { ...onInput, capabilities } });
  const given = JSON.stringify({ ...places(), extensions: [{ path, required: true }], ...options });
  const program = join(import.meta.dirname, 'loaded.mjs');
  const { stdout } = await promisify(execFile)(process.execPath, [program, given, script]);
  const sources: string[] = JSON.parse(stdout);
  expect(sources.some((source) => source.endsWith('src/host/create-host.ts'))).toBe(true);
  const names = sources.flatMap(
    (source) =>
      /src\/features\/(\w+)\/(?!feature\.ts|limits\.ts)/.exec(source)?.[1] ??
      /chokidar/.exec(source)?.[0] ??
      [],
  );
  return [...new Set(names)].sort();
}

const turn = `
  await host.start();
  host.ui.events().subscribe();
  host.ui.actions();
  host.workspace.beginRun().end();
  const pin = host.pin({ scope: 'ada' });
  await pin.intercept('input.receive', { text: 'hi' });
  pin.release();
  host.ui.dropScope('ada');
  await host.reload({ force: true });`;

test.each([
  ['a turn and a reload', turn, {}, [], []],
  ['watch', turn, { watch: true }, [], ['chokidar', 'watch']],
  ['audit', turn, { audit: true }, [], ['audit']],
  ['an extension with state', 'await host.start()', {}, ['state'], ['state']],
  ['an extension with UI', 'await host.start()', {}, ['ui'], ['ui']],
  // A rewind covers state, so the workspace knows its values.
  ['a file of the workspace', 'await host.workspace.list()', {}, [], ['state', 'workspace']],
])('the package loads no more than it needs for %s', async (_, script, options, capabilities, expected) => {
  expect(await loadedBy(script, options, capabilities)).toEqual(expected);
});

test('calls made while the workspace loads keep their order, their bytes and their pin', async () => {
  const here = places();
  const { host } = testHost([], here);
  await host.start();
  const pin = host.pin({ scope: 'ada' });
  const bytes = Buffer.from('first');
  const calls = [
    pin.workspace.create('a', bytes),
    host.workspace.exclusive(async (files) => files.write('a', `${await files.readText('a')} second`)),
  ];
  bytes.fill(0);
  pin.release();
  expect(await rejection(pin.workspace.write('a', 'late'))).toMatchObject({ code: 'PIN_RELEASED' });
  await Promise.all(calls);
  expect(readFileSync(join(here.workspaceRoot, 'a'), 'utf8')).toBe('first second');
});

test.each(['during', 'before'])('a stop %s the load leaves no lease, and lets no write in', async (when) => {
  const here = places();
  const host = createHost({ ...here, extensions: [] });
  host.workspace.beginRun();
  if (when === 'before') await host.stop();
  const [error] = await Promise.all([rejection(host.workspace.write('a', '')), host.stop()]);
  expect(error.code).toBe('HOST_STOPPED');
  expect([readdirSync(here.workspace.leaseFolder), await host.workspace.list()]).toEqual([[], []]);
});
