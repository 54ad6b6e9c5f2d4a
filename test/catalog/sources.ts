import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { gzipSync } from 'node:zlib';
import { Header, type HeaderData } from 'tar';
import { onTestFinished, vi } from 'vitest';
import { writeExtension } from './catalogs.js';
import { needs } from '../support/programs.js';

export type Entry = HeaderData & { content?: string };

export function tarball(entries: Entry[]) {
  const blocks = entries.flatMap(({ content = '', ...data }) => {
    const body = Buffer.from(content);
    const header = Buffer.alloc(512);
    new Header({ type: 'File', mode: 0o666, size: body.length, mtime: new Date(0), ...data }).encode(header);
    return [header, body, Buffer.alloc(-body.length & 511)];
  });
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]));
}

export const packed = (files: Record<string, string | object>): Entry[] =>
  Object.entries(files).map(([name, content]) => ({
    path: `package/${name}`,
    content: typeof content === 'string' ? content : JSON.stringify(content),
  }));
export async function listen(listener: RequestListener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

export function repository(folder: string, ...options: string[]) {
  needs('git');
  writeExtension(join(folder, 'packages/a'), 'a');
  const identity = ['-c', 'user.name=T', '-c', 'user.email=t@example.com', '-c', 'commit.gpgsign=false'];
  const git = (...args: string[]) =>
    execFileSync('git', [...identity, ...args], { cwd: folder, encoding: 'utf8' }).trim();
  const commit = () => (git('add', '-A'), git('commit', '-qm', 'Change'), git('rev-parse', 'HEAD'));
  git('init', '-q', '-b', 'main', ...options);
  return { git, commit, url: pathToFileURL(folder).href };
}

/** A registry on the loopback, which is the only one that npm hears of. */
export async function registry(root: string, packages: Record<string, Record<string, string | object>>) {
  const asked: string[] = [];
  const url: string = await listen((request, response) => {
    const [, name = '', file] = request
      .url!.replace(/^(\/@\w+)\//, '$1%2f')
      .split('/')
      .map(decodeURIComponent);
    const files = packages[name];
    asked.push(name);
    if (!files) return void response.writeHead(404).end('{}');
    const bytes = tarball(packed(files));
    if (file) return void response.end(bytes);
    const integrity = `sha512-${createHash('sha512').update(bytes).digest('base64')}`;
    const release = {
      ...(files['package.json'] as object),
      dist: { tarball: `${url}/${name}/it.tgz`, integrity },
    };
    response.end(JSON.stringify({ name, 'dist-tags': { latest: '1.0.0' }, versions: { '1.0.0': release } }));
  });
  for (const name of Object.keys(process.env)) if (/^npm_|_proxy$/i.test(name)) vi.stubEnv(name, undefined);
  const settings = {
    registry: url,
    cache: join(root, 'cache'),
    userconfig: join(root, 'npmrc'),
    fetch_retries: '0',
  };
  for (const [name, value] of Object.entries(settings)) vi.stubEnv(`npm_config_${name}`, value);
  return asked;
}
