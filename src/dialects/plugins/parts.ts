import { posix } from 'node:path';
import { KiB, MiB } from '../../base/limits.js';
import { CODE_FILE } from '../../manifest/file-set.js';

/** A unit's `details`: all of a plugin but its servers. Paths start at the unit's folder. */
export interface Parts {
  readonly hooks: readonly Hook[];
  readonly documents: readonly Document[];
  /** The defaults of its options, as variables. */
  readonly options: Readonly<Record<string, string>>;
  /** A project's settings file belongs to that project, whichever workspace is open. */
  readonly project?: string;
}

/** The hook point that each event belongs to. */
export const eventPoints = {
  PreToolUse: 'tool.before',
  PermissionRequest: 'permission.decision',
  PostToolUse: 'tool.after',
  PostToolUseFailure: 'tool.after',
  UserPromptSubmit: 'input.receive',
  SessionStart: 'session.start',
  SessionEnd: 'session.end',
  Stop: 'turn.end',
  PreCompact: 'compaction.prepare',
  PostCompact: 'compaction.complete',
  Notification: 'frontend.event',
} as const;

export type HookEvent = keyof typeof eventPoints;

export const isGuardEvent = (event: string) => event === 'PreToolUse' || event === 'PermissionRequest';
export const isToolEvent = (event: HookEvent) => isGuardEvent(event) || eventPoints[event] === 'tool.after';

export interface Hook {
  readonly event: HookEvent;
  readonly matcher?: string;
  /** Its `if`. */
  readonly rule?: string;
  readonly action: CommandAction | HttpAction | { readonly type: 'file'; readonly path: string };
  readonly timeoutMs: number;
  readonly isAsync: boolean;
  /** Its failure refuses the call. */
  readonly failsClosed: boolean;
  /** It reads the input of Reasonix's own hooks. */
  readonly isReasonix?: boolean;
  readonly where: string;
}

export interface CommandAction {
  readonly type: 'command';
  readonly command: string;
  /** With these, there is no shell. */
  readonly args?: readonly string[];
  readonly shell?: string;
  readonly commandWindows?: string;
  readonly cwd?: string;
  readonly env?: Readonly<Record<string, string>>;
}

export interface HttpAction {
  readonly type: 'http';
  readonly url: string;
  readonly headers: Readonly<Record<string, string>>;
  /** The only variables that its headers may name. */
  readonly allowedEnvVars: readonly string[];
}

/** A skill, a command or an agent. */
export interface Document {
  readonly kind: 'skills' | 'commands' | 'agents';
  readonly id: string;
  readonly name: string;
  readonly path: string;
  readonly description: string;
  readonly argumentHint?: string;
  readonly argumentNames: readonly string[];
  readonly tools?: readonly string[];
  readonly model?: string;
  readonly modelInvocable: boolean;
  readonly userInvocable: boolean;
  /** The shell commands whose output it inserts. */
  readonly inserts: readonly string[];
}

export const pluginLimits = {
  documents: 5_000,
  documentsBytes: 64 * MiB,
  scriptsBytes: 64 * MiB,
  scriptsParsed: 8,
  inputBytes: 32 * MiB,
  outputBytes: 8 * MiB,
  stderrLength: 16 * KiB,
  contextLength: 100_000,
  /** A longer one would hold the host's thread, so its hook runs whatever the `if` says. */
  parsedCommandLength: 100_000,
  patchFiles: 1_000,
  hooksAtOnce: 32,
  asyncHooks: 64,
  stopRepeats: 8,
  sessions: 10_000,
} as const;

export function describeAction(action: Hook['action']): string {
  if (action.type === 'file') return `read ${action.path}`;
  if (action.type === 'http')
    return ['POST', action.url, ...action.allowedEnvVars.map((it) => `$${it}`)].join(' ');
  const words = action.args?.map((word) => (/^[^\s"']+$/.test(word) ? word : JSON.stringify(word))) ?? [];
  const variables = Object.entries(action.env ?? {}).map(
    ([name, value]) => `${name}=${JSON.stringify(value)}`,
  );
  return [...variables, action.command, ...words].join(' ');
}

/** The plugin's own programs that a hook's command names, as far as its text shows. */
export function scriptsOf({ action }: Hook): string[] {
  if (action.type !== 'command') return [];
  const line = [action.command, ...(action.args ?? [])].join(' ');
  return [...line.matchAll(/\$\{?(?:CLAUDE_|REASONIX_)?PLUGIN_ROOT\}?"?\/([\w./@-]+)(?=$|[\s"';])/g)]
    .map(([, path]) => posix.normalize(path!))
    .filter((path) => CODE_FILE.test(path));
}

/** The variable that holds a key of a manifest's `userConfig`. */
export const optionVariable = (key: string) =>
  `CLAUDE_PLUGIN_OPTION_${key.replace(/\W/g, '_').toUpperCase()}`;
