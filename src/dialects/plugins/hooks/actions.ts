import { devNull } from 'node:os';
import { resolve } from 'node:path';
import { Readable } from 'node:stream';
import { formatBytes } from '../../../base/limits.js';
import { shortenStart } from '../../../base/shorten.js';
import type { TraceContext } from '../../../contract/trace-context.js';
import type { Link } from '../../../ports/connector.js';
import type { LaunchSpec } from '../../../ports/format.js';
import { launchEnvironment } from '../../../manifest/launch-environment.js';
import {
  optionVariable,
  pluginLimits,
  type CommandAction,
  type Hook,
  type HookEvent,
  type HttpAction,
  type Parts,
} from '../parts.js';
import { readInside } from '../read/reading.js';
import { substitute } from '../shell-text.js';
import type { Output } from './answer.js';
import type { Scripts } from './scripts.js';

/** Those of an agent that this host may itself run under. Hooks change their output by them. */
const OTHER_HOSTS = /^(?:CURSOR_PLUGIN_ROOT|COPILOT_CLI|CLAUDE_ENV_FILE|CLAUDE_PLUGIN_OPTION_.*)$/;

/** A hook's fault, worded to follow its name. */
export class ActionError extends Error {
  constructor(
    message: string,
    readonly stderr = '',
  ) {
    super(message);
  }
}

/** The variables that stand for a plugin's places. */
export function placesOf(link: Link, folder = link.extension.folder): Record<string, string> {
  const { extension, dataDir, workspaceRoot } = link;
  return {
    CLAUDE_PLUGIN_ROOT: folder,
    PLUGIN_ROOT: folder,
    REASONIX_PLUGIN_ROOT: folder,
    CLAUDE_PROJECT_DIR: (extension.details as Parts).project ?? workspaceRoot,
    ...(dataDir && { CLAUDE_PLUGIN_DATA: dataDir, PLUGIN_DATA: dataDir }),
  };
}

/** Runs a hook once. When `signal` aborts, it ends all that the hook started, and rejects. */
export async function act(
  { action, event }: Hook,
  input: string,
  link: Link,
  scripts: Scripts,
  signal: AbortSignal,
  trace: TraceContext | undefined,
): Promise<Output> {
  if (action.type === 'command') {
    const launch = launchOf(action, event, link, await scripts.root(), trace);
    return outputOf({ ...launch, ...scripts.needs }, `${input}\n`, link, signal);
  }
  if (action.type === 'http') return post(action, input, link, signal, trace);
  const additionalContext = await readInside(link.extension.folder, action.path);
  return { code: 0, stdout: JSON.stringify({ additionalContext }), stderr: '' };
}

function launchOf(
  action: CommandAction,
  event: HookEvent,
  link: Link,
  root: string,
  trace: TraceContext | undefined,
): Omit<LaunchSpec, 'id'> {
  const places = placesOf(link, root);
  const own = Object.entries(action.env ?? {}).map(([name, value]) => [name, expand(value, places)] as const);
  const env = environmentOf(link, Object.fromEntries(own), places);
  // The shell is the host's, so exports reach nothing. But a script that appends them must not fail for it.
  if (event === 'SessionStart') env.CLAUDE_ENV_FILE ??= devNull;
  // The state of a trace that the host itself runs under does not belong to this one.
  if (trace) Object.assign(env, { TRACEPARENT: trace.traceparent, TRACESTATE: trace.tracestate ?? '' });
  const [command, ...args] = commandLine(action, places, env);
  const cwd = action.cwd ? resolve(root, action.cwd) : link.workspaceRoot;
  return { command: command!, args, cwd, env };
}

export async function outputOf(
  launch: Omit<LaunchSpec, 'id'>,
  input: string,
  link: Link,
  signal: AbortSignal,
): Promise<Output> {
  signal.throwIfAborted();
  const child = link.spawn({ id: link.extension.id, ...launch });
  const kill = () => child.stop('kill');
  signal.addEventListener('abort', kill);
  let stderr = '';
  child.stderr.on(
    'data',
    (text: string) => (stderr = shortenStart(stderr + text, pluginLimits.stderrLength)),
  );
  const stdout = collect(child.stdout, kill);
  child.stdin.end(input);
  await child.gone;
  signal.removeEventListener('abort', kill);

  const { code, signal: killer, error } = await child.exited;
  if (error) throw new ActionError(`could not be started (${error.message})`);
  const text = stdout();
  if (typeof code !== 'number' || signal.aborted) throw new ActionError(`was ended by ${killer}`, stderr);
  return { code, stdout: text, stderr };
}

export function environmentOf(link: Link, own: Record<string, string>, places: Record<string, string>) {
  const { options } = link.extension.details as Parts;
  const inherited = Object.entries(link.hostEnv).filter(([name]) => !OTHER_HOSTS.test(name));
  const runtime = {
    command: '',
    args: [],
    env: { ...options, ...own },
    inheritEnv: [],
    inheritsNonSecret: true,
  };
  return launchEnvironment(
    { ...link.extension, runtime },
    { ...link, hostEnv: Object.fromEntries(inherited) },
    places,
  );
}

/** A path reaches a shell only as a variable, in quotes, so it may hold any character. */
function commandLine(
  action: CommandAction,
  places: Record<string, string>,
  env: Record<string, string>,
): string[] {
  const { command, args, shell, commandWindows } = action;
  const isWindows = process.platform === 'win32';
  if (args) return [command, ...args].map((word) => expand(word, places, env));
  const names = Object.keys(places).join('|');
  const inBraces = new RegExp(`\\$\\{(${names})\\}`, 'g');
  if (shell === 'powershell' || shell === 'pwsh' || (isWindows && commandWindows)) {
    const script = ((isWindows && commandWindows) || command).replace(inBraces, '$${env:$1}');
    return [
      isWindows && shell !== 'pwsh' ? 'powershell' : 'pwsh',
      '-NoProfile',
      '-NonInteractive',
      '-Command',
      script,
    ];
  }
  if (shell === 'cmd') return ['cmd', '/d', '/s', '/c', command.replace(inBraces, '%$1%')];
  const variable = new RegExp(`\\$\\{(?:${names})\\}|\\$(?:${names})\\b`);
  // Claude Code fills in the form with braces itself, so that works in single quotes too.
  const script = substitute(command, variable, (match, quote) =>
    quote === '' || (quote === "'" && match.endsWith('}')) ? `"${match}"` : undefined,
  );
  return [shell === 'bash' || isWindows ? 'bash' : 'sh', '-c', script];
}

function expand(text: string, places: Record<string, string>, env: Record<string, string> = {}): string {
  return text.replace(/\$\{(user_config\.)?([\w-]+)\}/g, (written, isOption: unknown, name: string) =>
    isOption ? (env[optionVariable(name)] ?? '') : Object.hasOwn(places, name) ? places[name]! : written,
  );
}

async function post(
  action: HttpAction,
  body: string,
  link: Link,
  signal: AbortSignal,
  trace: TraceContext | undefined,
): Promise<Output> {
  if (link.sandbox?.network === false)
    throw new ActionError('was not sent, since its sandbox has no network');
  const secrets = new Set<string>();
  const valueOf = (_: string, bare?: string, braced?: string) => {
    const name = bare ?? braced!;
    const value = (action.allowedEnvVars.includes(name) && (link.env[name] ?? link.hostEnv[name])) || '';
    if (value) secrets.add(value);
    return value;
  };
  const own = Object.entries(action.headers).map(([name, it]) => [
    name,
    it.replace(/\$(?:(\w+)|\{(\w+)\})/g, valueOf),
  ]);
  if (secrets.size > 0) link.conceal(secrets);
  const headers = new Headers([...Object.entries(trace ?? {}), ...own] as [string, string][]);
  headers.set('content-type', 'application/json');
  // A redirect would take the call, and the headers, to an address that nobody has agreed to.
  const response = await fetch(action.url, {
    method: 'POST',
    headers,
    body,
    signal,
    redirect: 'manual',
  }).catch((error: Error) => {
    throw new ActionError(
      `could not be reached (${(error.cause as Error | undefined)?.message ?? error.message})`,
    );
  });
  const stream = Readable.from(response.body ?? []);
  const text = collect(stream, () => stream.destroy());
  await new Promise((done, fail) => stream.on('close', done).on('error', fail));
  if (response.ok) return { code: 0, stdout: text(), stderr: '' };
  throw new ActionError(`answered with the status ${response.status}`, text());
}

/** Gives the function that has the text once the stream has ended. That throws if there was too much. */
function collect(stream: Readable, onExcess: () => void): () => string {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  stream.on('data', (chunk: Uint8Array) => {
    if ((bytes += chunk.length) > pluginLimits.outputBytes) onExcess();
    else chunks.push(chunk);
  });
  return () => {
    if (bytes <= pluginLimits.outputBytes) return new TextDecoder().decode(Buffer.concat(chunks));
    throw new ActionError(`printed over ${formatBytes(pluginLimits.outputBytes)}`);
  };
}
