// Which program runs what is written for Node: a manifest's `node`, an adapter, a relay.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, dirname, isAbsolute, join } from 'node:path';
import { attempt, PillionError } from '../base/errors.js';
import { isCompiled } from '../base/executable.js';
import type { LaunchContext, LaunchSpec } from '../ports/format.js';

type Runtime = Pick<LaunchSpec, 'command' | 'env'>;
type Context = Pick<LaunchContext, 'node' | 'hostEnv'>;

const OLDEST = '20.19';
const PROBE_MS = 10_000;
const PROBE = 'JSON.stringify([process.execPath, process.versions])';

/** Node, or where there is none, the Bun or Deno that runs this host. Throws `SPAWN_FAILED` in a compiled host. */
export function nodeRuntime(extension: string, context: Context, env: LaunchSpec['env']): Runtime {
  if (context.node !== undefined) return { command: context.node, env };
  const found = findNode(context, env);
  if (found) return found;
  if (!isCompiled()) return { command: process.execPath, env };
  throw new PillionError('SPAWN_FAILED', {
    extension,
    message: `"${extension}" needs Node ${OLDEST} or later. This application is a compiled program, and found none beside itself or on PATH.`,
    hint: "Install Node and put it on PATH, or name its file in the host's option node.",
  });
}

/** Node itself, which takes Node's flags. */
export function findNode({ node, hostEnv }: Context, env: LaunchSpec['env']): Runtime | undefined {
  if (node !== undefined && node !== process.execPath) return { command: node, env };
  const { electron, bun, deno } = process.versions;
  // Untold, Electron would start a second copy of the application.
  if (electron) return { command: process.execPath, env: { ...env, ELECTRON_RUN_AS_NODE: '1' } };
  const command = bun || deno || isCompiled() ? installedNode(hostEnv.PATH) : process.execPath;
  return command === undefined ? undefined : { command, env };
}

/** The real program behind each `node` that was asked, or nothing for one that will not do. */
const answers = new Map<string, string | undefined>();

function installedNode(searchPath = ''): string | undefined {
  const beside = isCompiled() ? [dirname(process.execPath)] : [];
  // A relative entry would run a file of the workspace.
  for (const folder of [...beside, ...searchPath.split(delimiter).filter((it) => isAbsolute(it))]) {
    const file = join(folder, process.platform === 'win32' ? 'node.exe' : 'node');
    if (file === process.execPath || !existsSync(file)) continue;
    // An upgrade may have removed the program that a link led to.
    if (!answers.has(file) || !existsSync(answers.get(file) ?? file)) ask(file);
    if (answers.get(file)) return answers.get(file);
  }
  return undefined;
}

/** A `node` on PATH may be too old, a version manager's shim, or Bun or Deno under that name. */
function ask(file: string): void {
  const options = { cwd: dirname(file), encoding: 'utf8', timeout: PROBE_MS, windowsHide: true } as const;
  const { stdout } = spawnSync(file, ['-p', PROBE], { ...options, killSignal: 'SIGKILL' });
  const answer = attempt(() => JSON.parse(stdout) as [string, NodeJS.ProcessVersions] | null);
  // Its silence may have a passing cause, so it is asked again at the next start.
  if (!answer) return void answers.delete(file);
  const [program, { node, bun, deno }] = answer;
  const suits = !bun && !deno && node.localeCompare(OLDEST, 'en', { numeric: true }) >= 0;
  answers.set(file, suits ? program : undefined);
}
