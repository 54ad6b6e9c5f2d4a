import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { scratch } from '../support/extensions.js';
import { startedHost } from '../support/hosts.js';

const library = JSON.stringify(pathToFileURL(join(import.meta.dirname, 'plain-server.mjs')));

/** The source of a server. `code` has the exports of plain-server.mjs. */
export const plain = (code) =>
  `import { serve, send, notify, request, text, received } from ${library};\n${code}\n`;

export const node = (...args) => ({ command: process.execPath, args });

export const reference = (name, ...args) =>
  node(
    join(import.meta.dirname, `../../node_modules/@modelcontextprotocol/server-${name}/dist/index.js`),
    ...args,
  );

/** A folder with these files. Objects are written as JSON. */
export function project(files = {}) {
  const folder = scratch();
  const write = (name, content) => {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(
      join(folder, name),
      typeof content === 'string' ? content : JSON.stringify(content, null, 2),
    );
  };
  for (const [name, content] of Object.entries(files)) write(name, content);
  return { folder, write, config: join(folder, '.mcp.json') };
}

/** A started host with one server, `kit`. */
export async function hostOf(code, options = {}, entry = {}) {
  const made = project({
    '.mcp.json': { mcpServers: { kit: { ...node('kit.mjs'), ...entry } } },
    'kit.mjs': plain(code),
  });
  return { ...made, ...(await startedHost([made.config], options)) };
}

export const ids = (calls, kind = 'tools') => calls.list(kind).map(({ id }) => id);

export const run = async (calls, tool, args = {}, options = {}) =>
  (await calls.invoke('tools', tool, args, options)).content[0].text;
