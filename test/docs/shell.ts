// Runs the shell blocks of a page. "Examples in the manual" in docs/reference/architecture.md has the rules.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { scratch } from '../support/extensions.js';
import { elsewhere } from './elsewhere.js';
import { project } from './examples.js';
import { repository, type Block } from './pages.js';

/** What `dev`, `trace`, `serve --http` and `serve` on stdio print once they are up. */
const READY = /Ctrl-C stops|^Authorization: Bearer|"tools":\[/m;
const LONGEST_MS = 45_000;

/** On stdio, `serve` speaks only to a client. */
const CLIENT = [
  {
    id: 1,
    method: 'initialize',
    params: { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'docs', version: '1' } },
  },
  { method: 'notifications/initialized' },
  { id: 2, method: 'tools/list' },
]
  .map((message) => `${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`)
  .join('');

/** The real one would ask the registry for a name that it does not find. */
const NPX = `#!/bin/sh
if [ "$1" = pillion ]; then shift; exec node "${repository}/dist/entries/cli.js" "$@"; fi
exec "${repository}/node_modules/.bin/$@"
`;

export const isShell = ({ language }: Block) => language === 'sh';

export function commandsIn({ code }: Block) {
  return code
    .replace(/\\\n/g, '')
    .split('\n')
    .map((line) => ({
      command: line.replace(/(^|\s)# .*/, '').trim(),
      exitCode: Number(/\s# .*Exits with (\d+)/.exec(line)?.[1] ?? 0),
    }))
    .filter(({ command }) => command);
}

/** `blocks` are those of one page. It stops at the first mistake, since later commands build on earlier ones. */
export async function shellErrors(blocks: Block[]): Promise<string[]> {
  const { root } = project(blocks.map((block) => ({ ...block, page: '.' })));
  const home = scratch();
  writeFileSync(join(home, 'npx'), NPX);
  chmodSync(join(home, 'npx'), 0o755);
  const env = {
    PATH: `${home}${delimiter}${process.env.PATH}`,
    HOME: home,
    NO_COLOR: '1',
    npm_config_offline: 'true',
    npm_config_update_notifier: 'false',
  };

  for (const [index, block] of blocks.entries()) {
    if (!isShell(block)) continue;
    const where = `${block.page}:${block.line}`;
    let printed = '';
    for (const { command, exitCode } of commandsIn(block)) {
      if (Object.hasOwn(elsewhere, command)) continue;
      const { code, output } = await run(command, root, env);
      if (code !== exitCode) return [`${where}: "${command}" ended with ${code}:\n${output}`];
      printed += output;
    }
    const next = blocks[index + 1];
    const missing = next?.label === 'output' && firstMissing(next.code, printed);
    if (missing) return [`${where}: it did not print "${missing}", but:\n${printed}`];
  }
  return [];
}

/** A command that says that it is ready is interrupted, and counts as a success if it then ends as Ctrl-C should. */
async function run(command: string, cwd: string, env: NodeJS.ProcessEnv) {
  // One pipe keeps the order of stdout and stderr, as a terminal does.
  const child = spawn('sh', ['-c', `exec 2>&1; ${command}`], { cwd, env, detached: true });
  const signal = (name: NodeJS.Signals) => process.kill(-child.pid!, name);
  const timer = setTimeout(() => signal('SIGKILL'), LONGEST_MS);
  if (/pillion serve (?!.*--http)/.test(command)) child.stdin.on('error', () => {}).write(CLIENT);
  let output = '';
  let interrupted = false;
  child.stdout.setEncoding('utf8').on('data', (text) => {
    output += text;
    if (interrupted || !/pillion (dev|serve|trace) /.test(command) || !READY.test(output)) return;
    interrupted = true;
    signal('SIGINT');
  });
  const [code, endedBy] = await once(child, 'close');
  clearTimeout(timer);
  return { code: interrupted && (code === 130 || endedBy === 'SIGINT') ? 0 : (code ?? endedBy), output };
}

/** The first of the stated lines that is not among those printed after the one before it. `…` is any text. */
function firstMissing(stated: string, printed: string) {
  const lines = printed.split('\n').map((line) => line.trim());
  let from = 0;
  return stated
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean)
    .find((line) => {
      const pattern = new RegExp(`^${line.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&').replaceAll('…', '.*')}$`);
      from = lines.findIndex((candidate, at) => at >= from && pattern.test(candidate)) + 1;
      return from === 0;
    });
}
