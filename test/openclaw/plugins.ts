import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { HostEvent } from '../../src/entries/index.js';
import { scratch } from '../support/extensions.js';

/** A folder with a manifest and these files. A file that is not text is written as JSON. */
export function pluginFolder(id: string, files: Record<string, string | object> = {}, manifest: object = {}) {
  const path = join(scratch(), `${id}-folder`);
  const write = (file: string, content: string | object) => {
    mkdirSync(dirname(join(path, file)), { recursive: true });
    writeFileSync(join(path, file), typeof content === 'string' ? content : JSON.stringify(content, null, 2));
  };
  write('openclaw.plugin.json', { id, configSchema: {}, ...manifest });
  for (const [file, content] of Object.entries(files)) write(file, content);
  return { path, write };
}

/** A plugin whose `register` has this body. It is CommonJS, which starts without a compiler. */
export function plugin(id: string, body: string, manifest: object = {}) {
  const { path, write } = pluginFolder(id, {}, manifest);
  const rewrite = (its: string) => write('index.cjs', `module.exports = async (api) => {\n${its}\n};\n`);
  rewrite(body);
  return { path, write, rewrite };
}

/** The source of a call that registers a tool, whose result has the value of `expression` as its details. */
export function tool(name: string, expression: string) {
  return `api.registerTool({ name: '${name}', execute: async (callId, params) => ({ content: [], details: ${expression} }) });`;
}

export const logsOf = (events: HostEvent[]) =>
  events.flatMap((event) => (event.type === 'log' ? [event.message] : []));
export const warningsOf = (events: HostEvent[]) =>
  events.flatMap((event) => (event.type === 'warning' ? [event.error] : []));
