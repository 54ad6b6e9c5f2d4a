import { format } from 'node:util';
import type { Setup } from '../setup.js';
import { isRecord } from '../../../base/json.js';
import type { Registration } from '../../../sdk/contributions.js';
import type { Context, Log } from '../../../sdk/types.js';

export type Fields = Readonly<Record<string, unknown>>;
export type Logger = Record<keyof Log, (...parts: unknown[]) => void>;

/** What every part of the adapter gives a plugin of its host. */
export interface Deps extends Setup {
  readonly logger: Logger;
  /** The plugin's data folder. */
  resolveStateDir(this: void): string;
}

/** One thing that a `register…` call adds to its kind. */
export interface Contributed {
  readonly id: string;
  readonly registration: Registration;
  /** It takes the place of an earlier one of the same plugin. */
  readonly replaces?: boolean;
}

export function depsOf(setup: Setup, ctx: Context): Deps {
  const at =
    (level: keyof Log) =>
    (...parts: unknown[]) =>
      ctx.log[level](format(...parts));
  return {
    ...setup,
    logger: { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') },
    resolveStateDir: () => ctx.dataDir,
  };
}

/** Our handler, if the plugin has given the function behind it. Without one, the host refuses the contribution by name. */
export function backedBy<Handler>(given: unknown, handler: Handler): Handler {
  return (typeof given === 'function' ? handler : undefined) as Handler;
}

/** Those of the named fields that have a value. */
export function pick<Source extends object, Name extends keyof Source>(source: Source, ...names: Name[]) {
  const present = names.filter((name) => source[name] !== undefined && source[name] !== null);
  return Object.fromEntries(present.map((name) => [name, source[name]])) as Pick<Source, Name>;
}

/** Who is calling, as OpenClaw words it: the fields of the call's `meta`, and its scope as the session's key. */
export function callerOf({ scope, meta }: Context): Fields {
  return { ...(scope !== undefined && { sessionKey: scope }), ...(isRecord(meta) && meta) };
}
