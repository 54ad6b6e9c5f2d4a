import { once } from 'node:events';
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { beforeEach, onTestFinished, vi } from 'vitest';
import { manifest, writeFiles } from '../catalog/catalogs.js';
import { scratch } from '../support/extensions.js';
import { startedHost } from '../support/hosts.js';
import { needs } from '../support/programs.js';

beforeEach(() => needs('bubblewrap'));

/** What an extension has for trying things. `attempt` gives a result, or the code of the error. */
const PROBE = `
import * as fs from 'node:fs';
import * as net from 'node:net';
import * as cp from 'node:child_process';
const read = (path) => fs.readFileSync(path, 'utf8');
const write = (path) => (fs.writeFileSync(path, 'written'), 'ok');
const connect = (to) => new Promise((resolve, reject) => net.connect(to).on('data', (it) => resolve(String(it))).on('error', reject));
const attempt = async (code, ctx) => JSON.stringify(await (async () => eval(code))().catch((error) => error.code ?? error.message) ?? null);
`;

export const SDK_SOURCE = `import { serve } from 'pillion/sdk';${PROBE}
serve({ name: 'probe', version: '1.0.0', tools: { attempt: { description: '', input: { type: 'object' }, run: ({ code }, ctx) => attempt(code, ctx) } } });`;
export const MCP_SOURCE = `${readFileSync(join(import.meta.dirname, '../mcp/plain-server.mjs'), 'utf8')}${PROBE}
serve({ attempt: ({ code }) => attempt(code) });`;

export const cli = join(import.meta.dirname, '../../dist/entries/cli.js');
export const quoted = JSON.stringify;

export function link(target, path) {
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(target, path);
}

/** A user's home, with a secret, a workspace and the host's home in it, and a folder beside it. */
export function machine() {
  const root = scratch();
  const user = join(root, 'user');
  vi.stubEnv('HOME', user);
  onTestFinished(() => void vi.unstubAllEnvs());
  writeFiles(root, {
    'user/.ssh/key': 'secret',
    'user/work/notes.txt': 'notes',
    'user/.app/state/other.json': 'secret',
    'beside/file': 'beside',
  });
  const places = { root, user, workspaceRoot: join(user, 'work'), home: join(user, '.app') };
  const start = async (entries, options = {}) => {
    const made = await startedHost(entries, {
      home: places.home,
      workspaceRoot: places.workspaceRoot,
      ...options,
    });
    return { ...made, attempt: attemptsOn(made.host) };
  };
  return {
    ...places,
    key: join(user, '.ssh/key'),
    start,
    /** Writes an extension whose tool runs the code that it is given. */
    probe: (folder = join(user, 'extensions/probe'), runtime = {}, imports = '') =>
      writeFiles(folder, {
        'pillion.json': manifest(
          'probe',
          { capabilities: ['state', 'workspace'], ...runtime },
          { contributes: { tools: '*' } },
        ),
        'index.mjs': imports + SDK_SOURCE,
      }),
  };
}

export const attemptsOn =
  (host) =>
  async (code, tool = 'attempt') =>
    JSON.parse((await host.invoke('tools', tool, { code })).content[0].text);

/** Greets whoever connects. Gives what `connect` takes. */
export async function listen(where) {
  const server = createServer((socket) => socket.on('error', () => {}).end('hello')).listen(where);
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  return where.path ? where : { host: '127.0.0.1', port: (server.address() as { port: number }).port };
}
