import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { scratch } from '../support/extensions.js';
import { startedHost } from '../support/hosts.js';

/** A folder with these files. What is no text is written as JSON. */
export function folderWith(files: Record<string, unknown>, name = 'kit') {
  const path = join(scratch(), name);
  const write = (more: Record<string, unknown>) => {
    for (const [file, content] of Object.entries(more)) {
      mkdirSync(dirname(join(path, file)), { recursive: true });
      const isRaw = typeof content === 'string' || Buffer.isBuffer(content);
      writeFileSync(join(path, file), isRaw ? content : JSON.stringify(content), { mode: 0o755 });
    }
  };
  write(files);
  return { path, write };
}

/** One group of hooks. A text is a command. */
export const on = (matcher: string | undefined, ...hooks: (string | object)[]) => [
  {
    matcher,
    hooks: hooks.map((it) => ({ type: 'command', ...(typeof it === 'string' ? { command: it } : it) })),
  },
];

/** A command that prints this answer. */
export const says = (answer: object) => `echo '${JSON.stringify(answer)}'`;
export const specific = (hookSpecificOutput: object) => says({ hookSpecificOutput });
/** A command that adds its input to what `inputs()` gives. */
export const RECORD = 'cat >> inputs.jsonl';

export const skill = (fields: string, body = 'Body.') => `---\n${fields}\n---\n${body}\n`;

const strings = (...keys: string[]) => ({
  type: 'object',
  properties: Object.fromEntries(keys.map((key) => [key, { type: 'string' }])),
});

/** A started host with a shell and a tool that writes. Neither does anything but note its arguments. */
export async function hostWith(listed: Parameters<typeof startedHost>[0], options = {}) {
  const workspace = scratch();
  const ran: unknown[] = [];
  const run = (args) => (ran.push(args), 'done');
  const tools = {
    bash: { description: '', input: strings('command'), run },
    write_file: { description: '', input: strings('path', 'text'), run },
  };
  const made = await startedHost(listed, { tools, workspaceRoot: workspace, ...options });
  const log = join(workspace, 'inputs.jsonl');
  return {
    ...made,
    workspace,
    ran,
    bash: (command: string, given?: object) => made.host.invoke('tools', 'bash', { command }, given),
    inputs: () =>
      (existsSync(log) ? readFileSync(log, 'utf8').trim().split('\n') : []).map((it) => JSON.parse(it)),
    warnings: () => made.events.flatMap((event) => (event.type === 'warning' ? event.error.message : [])),
  };
}

export const withHooks = (hooks: object, options?: object, entry?: object) =>
  hostWith([{ path: folderWith({ 'hooks/hooks.json': { hooks } }).path, ...entry }], options);
