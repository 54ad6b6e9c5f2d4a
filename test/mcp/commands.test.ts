import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../support/extensions.js';
import { rejection } from '../support/hosts.js';
import { hostOf, node, plain, project, run } from './projects.js';

const cli = join(import.meta.dirname, '../../dist/entries/cli.js');

function pillionIn(mcpServers) {
  const { folder } = project({
    '.mcp.json': { mcpServers },
    'good.mjs': plain('serve({ say: ({ word }) => word });'),
    'noisy.mjs': plain("console.log('Listening'); serve({});"),
  });
  const options = { cwd: folder, env: { ...process.env, PILLION_HOME: scratch() } };
  return (...args) =>
    new Promise((resolve) =>
      execFile(process.execPath, [cli, ...args], options, (error, stdout, stderr) =>
        resolve({ code: error?.code ?? 0, stdout, stderr }),
      ),
    );
}

const good = node('good.mjs');
const unset = { ...good, env: { KEY: '${PILLION_TEST_UNSET}' } };

test('call reaches one server, and names a sibling that is broken', async () => {
  const { code, stdout, stderr } = await pillionIn({ unset, good })(
    'call',
    '.mcp.json',
    'tools/good__say',
    '{"word":"hi"}',
  );
  expect([code, JSON.parse(stdout).content[0].text]).toEqual([0, 'hi']);
  expect(stderr).toContain('PILLION_TEST_UNSET');
});

test('a server that fails only after the start has gone on is told of once, and fails its check', async () => {
  const pillion = pillionIn({ mute: { ...node('-e', 'process.stdin.resume()'), startup_timeout_sec: 2.5 } });
  const [call, check] = await Promise.all([
    pillion('call', '.mcp.json', 'tools/mute__say'),
    pillion('check', '.mcp.json', '--json'),
  ]);
  expect(call.stderr.match(/START_TIMEOUT/g)).toHaveLength(1);
  expect(call.stderr).toContain('An extension that has failed to start offers none.');
  expect(JSON.parse(check.stdout).checks).toMatchObject([
    { status: 'failed', error: { code: 'START_TIMEOUT' } },
  ]);
});

test('check judges each server', async () => {
  const { code, stdout } = await pillionIn({ good, unset, noisy: node('noisy.mjs') })(
    'check',
    '.mcp.json',
    '--json',
  );
  expect(code).toBe(1);
  expect(JSON.parse(stdout).checks.map(({ name, status }) => `${status} ${name}`)).toEqual([
    'failed unset: handshake',
    'passed good: handshake and lists',
    'failed noisy: handshake and lists',
    'passed good: exit when stdin closes',
    'passed noisy: exit when stdin closes',
  ]);
});

test('doctor names what will keep a server from starting, and enable shows each command', async () => {
  const pillion = pillionIn({
    good,
    unset,
    lost: { command: 'no-such-program' },
    unbuilt: node('dist/main.js'),
  });
  expect(JSON.parse((await pillion('doctor', '.mcp.json', '--json')).stdout).findings).toMatchObject([
    { level: 'error', id: 'unset', message: expect.stringContaining('PILLION_TEST_UNSET') },
    { level: 'warning', message: expect.stringMatching(/^lost: .*no-such-program/) },
    { level: 'warning', message: expect.stringMatching(/^unbuilt: .* does not exist/) },
  ]);
  const { stdout } = await pillion('enable', '.mcp.json', '--dry-run');
  expect(stdout).toMatch(/good: .* good\.mjs\n +lost: no-such-program\n/);
});

test('a config that serves itself is refused, and starts no endless chain', async () => {
  const pillion = pillionIn({ good, loop: node(cli, 'serve', '.mcp.json') });
  const { stderr } = await pillion('call', '.mcp.json', 'tools/loop__good__say', '{"word":"hi"}');
  expect(stderr).toContain('lists the `pillion serve` that serves it');
});

test('a schema that the host cannot use is left to its server', async () => {
  const tools = [
    { name: 'odd', inputSchema: { type: 'object', properties: { a: { $ref: 'elsewhere.json' } } } },
    { name: 'plain', inputSchema: { type: 'object', required: ['a'] } },
  ];
  const { host } = await hostOf(
    `serve({ odd: ({ a }) => a }, { 'tools/list': () => (${JSON.stringify({ tools })}) });`,
  );
  expect(await run(host, 'kit__odd', { a: 1 })).toBe('1');
  expect((await rejection(run(host, 'kit__plain'))).code).toBe('INVALID_PAYLOAD');
});
