import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join, relative } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { shellQuote, terminalQuote } from '../../src/base/shell-word.js';
import { findNode, nodeRuntime } from '../../src/manifest/node-runtime.js';
import { puppet, say } from '../generations/puppet.js';
import { scratch } from '../support/extensions.js';
import { startedHost } from '../support/hosts.js';

// test/install runs the real Bun and Deno.
function underBun() {
  process.versions.bun = '1.5.0';
  onTestFinished(() => {
    delete process.versions.bun;
  });
}

/** A folder with a `node` that is this script. */
function folderWithNode(script: string) {
  const folder = join(scratch(), 'bin');
  mkdirSync(folder);
  writeFileSync(join(folder, 'node'), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return folder;
}

const claims = (versions: object) => folderWithNode(`echo '${JSON.stringify(['/bin/sh', versions])}'`);
const onPath = (...folders: string[]) => ({ hostEnv: { PATH: folders.join(delimiter) } });

test('the option node runs the sidecars', async () => {
  const node = join(scratch(), 'my node');
  symlinkSync(process.execPath, node);
  const { host, seen } = await startedHost([puppet('a', { before: 'console.error(process.argv0);' })], {
    node,
  });
  expect(await say(host)).toBe('hi a1');
  await seen('log', ({ message }) => message === node);
});

test('another runtime takes the real program behind the first node on PATH that will do', () => {
  underBun();
  const unfit = [
    relative('.', claims({ node: '24.0.0' })),
    claims({ node: '20.9.0' }),
    claims({ node: '26.0.0', bun: '1.5.0' }),
    claims({ node: '26.0.0', deno: '2.9.0' }),
    folderWithNode('exit 1'),
  ];
  const shim = folderWithNode(`exec ${shellQuote(process.execPath)} "$@"`);
  expect(findNode(onPath(...unfit), {})).toBeUndefined();
  expect(findNode(onPath(...unfit, shim), {})).toEqual({ command: process.execPath, env: {} });
});

test("Bun runs a sidecar itself if it must or is told to, but is never given Node's own flags", () => {
  underBun();
  for (const context of [onPath(), { ...onPath(), node: process.execPath }]) {
    expect(nodeRuntime('a', context, {}).command).toBe(process.execPath);
    expect(findNode(context, {})).toBeUndefined();
  }
});

test.each([
  ['C:\\work\\.mcp.json', 'C:\\work\\.mcp.json', "'C:\\work\\.mcp.json'"],
  ["Jo's files", `"Jo's files"`, `'Jo'\\''s files'`],
  ['$(calc) "x"', `'$(calc) "x"'`, `'$(calc) "x"'`],
  ["%PATH%'s", "'%PATH%''s'", `'%PATH%'\\''s'`],
  ['--home', '--home', '--home'],
  ['', '""', "''"],
])('%j is one word in the terminals of Windows and of Linux', (word, windows, linux) => {
  expect([terminalQuote(word, 'win32'), terminalQuote(word, 'linux')]).toEqual([windows, linux]);
});
