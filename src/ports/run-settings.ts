import * as z from 'zod/mini';
import { grantsOf } from './sandbox.js';
import { LONGEST_TIMER_MS } from '../base/clock.js';
import { definedFields } from '../base/collections.js';
import { options, text } from '../base/options.js';

/** How an extension is run. A host or a user sets these, and never the extension. */
export interface RunSettings {
  /** With `'on-demand'`, it has no process until a call needs one. Default: `'eager'`. */
  readonly activation?: 'eager' | 'on-demand';
  /** For how long one that runs on demand is idle before it sleeps. Default: 300,000. */
  readonly idleMs?: number;
  /** Confines its processes. An object confines them too, and says what else they may reach. Default: `false`. */
  readonly sandbox?: boolean | SandboxOptions;
  /** What it may use. Each is set apart from the others. */
  readonly limits?: ExtensionLimits;
}

/** What a confined extension may reach besides its own. A path starts at the current folder, or with `~`. */
export interface SandboxOptions {
  /** Files and folders that it may read. Default: none. */
  readonly read?: readonly string[];
  /** Files and folders that it may read and write. Default: none. */
  readonly write?: readonly string[];
  /** Lets it use the host's whole network. Default: `false`. */
  readonly network?: boolean;
}

/** By default there is none. `false` lifts one that is set for the whole host. */
export interface ExtensionLimits {
  /** The memory of all its processes together, in MiB. Past it, they are killed and it is restarted. */
  readonly memoryMb?: number | false;
  /** How many calls it is sent at once. The rest wait for their turn. */
  readonly concurrentCalls?: number | false;
  /** The most time that it gets for an answer, whatever its manifest, the hook point or the caller allows. */
  readonly callMs?: number | false;
  /** The most time that it gets for a start, whatever its manifest or the host's `timeouts` allow. */
  readonly startMs?: number | false;
}

/** The settings that hold for one extension. */
export interface ResolvedRunSettings {
  readonly activation: 'eager' | 'on-demand';
  readonly idleMs: number;
  /** With absolute paths. */
  readonly sandbox: false | Required<SandboxOptions>;
  readonly limits: { readonly [Name in keyof ExtensionLimits]?: number };
}

/** What an extension's present processes use together, with all that they have started. */
export interface ProcessUsage {
  /** What counts against `limits.memoryMb`. */
  readonly memoryBytes: number;
  /** Since their start. */
  readonly cpuMs: number;
}

const DEFAULT_IDLE_MS = 300_000;
/** Far below what any runtime needs, and far above a figure that was meant as GiB. */
const LEAST_MEMORY_MB = 16;
/** Far above any machine's, and far below a figure that was meant as bytes. */
const MOST_MEMORY_MB = 4_194_304;

const limit = (least: number, most: number, unit: string) => {
  const problem = `expected a whole number of ${unit} from ${least} to ${most}, or false`;
  return z.custom<number | false>(
    (it) => it === false || (Number.isInteger(it) && Number(it) >= least && Number(it) <= most),
    problem,
  );
};
const timeLimit = limit(1, LONGEST_TIMER_MS, 'milliseconds');

/** For the schema of whatever has these settings among its own. */
export const runSettingsFields = {
  activation: z.enum(['eager', 'on-demand']),
  idleMs: z.int().check(z.minimum(0), z.maximum(LONGEST_TIMER_MS)),
  sandbox: z.union(
    [z.boolean(), options({ read: z.array(text), write: z.array(text), network: z.boolean() })],
    'expected true, false or { read, write, network }',
  ),
  limits: options({
    memoryMb: limit(LEAST_MEMORY_MB, MOST_MEMORY_MB, 'MiB'),
    concurrentCalls: limit(1, 1_000_000, 'calls'),
    callMs: timeLimit,
    startMs: timeLimit,
  } satisfies Record<keyof ExtensionLimits, unknown>),
} satisfies Record<keyof RunSettings, unknown>;

/** A copy of those that are given, with absolute paths. */
export function runSettingsOf({ activation, idleMs, sandbox, limits }: RunSettings): RunSettings {
  return definedFields({
    activation,
    idleMs,
    sandbox: typeof sandbox === 'object' ? grantsOf(sandbox) : sandbox,
    limits: limits && definedFields(limits),
  });
}

/** The later stands over the earlier. A sandbox does so as a whole, so that no grant is inherited unseen. */
export function mergeRunSettings(general: RunSettings, particular: RunSettings): RunSettings {
  const [first, second] = [runSettingsOf(general), runSettingsOf(particular)];
  const limits = (first.limits ?? second.limits) && { limits: { ...first.limits, ...second.limits } };
  return { ...first, ...second, ...limits };
}

/** Fills in what is not set. */
export function resolveRunSettings(settings: RunSettings): ResolvedRunSettings {
  const { activation = 'eager', idleMs = DEFAULT_IDLE_MS, sandbox = false, limits = {} } = settings;
  return {
    activation,
    idleMs,
    sandbox: sandbox && grantsOf(sandbox === true ? {} : sandbox),
    limits: Object.fromEntries(Object.entries(limits).filter(([, value]) => value !== false)),
  };
}
