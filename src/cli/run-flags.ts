// An extension's activation, sandbox and limits, as flags and as rows.
import { definedFields } from '../base/collections.js';
import { decode } from '../base/validate.js';
import { runSettingsFields, type ExtensionLimits, type RunSettings } from '../ports/run-settings.js';
import { usageError } from './command.js';

export interface RunFlags extends Partial<Record<keyof ExtensionLimits | 'idleMs', string>> {
  readonly onDemand?: boolean;
  readonly eager?: boolean;
  readonly sandbox?: boolean;
  readonly allowRead?: readonly string[];
  readonly allowWrite?: readonly string[];
  readonly allowNetwork?: boolean;
}

const LIMITS = ['memoryMb', 'concurrentCalls', 'callMs', 'startMs'] as const;

const flagOf = (name: string) => `--${name.replace(/[A-Z]/g, (it) => `-${it.toLowerCase()}`)}`;

/** Only those that the flags give. */
export function runSettingsFrom(flags: RunFlags): RunSettings {
  const { onDemand, eager, allowRead: read, allowWrite: write, allowNetwork: network } = flags;
  const isWidened = !!(read ?? write ?? network);
  if (onDemand && eager) throw usageError('--on-demand and --eager contradict each other.', 'Give one.');
  if (isWidened && flags.sandbox === false)
    throw usageError('--no-sandbox leaves nothing to allow.', 'Leave out either it or the --allow flags.');
  if ([...(read ?? []), ...(write ?? [])].includes(''))
    throw usageError('A path to allow is empty.', 'Give a file or a folder.');

  const limits = LIMITS.flatMap((name) => {
    const text = flags[name];
    if (text === undefined) return [];
    const schema = runSettingsFields.limits.shape[name]!;
    return [[name, text === 'none' ? false : numberOf(name, text, schema)] as const];
  });
  return definedFields<RunSettings>({
    activation: onDemand ? 'on-demand' : eager ? 'eager' : undefined,
    idleMs:
      flags.idleMs === undefined ? undefined : numberOf('idleMs', flags.idleMs, runSettingsFields.idleMs),
    sandbox: isWidened ? { read, write, network } : flags.sandbox,
    limits: limits.length > 0 ? Object.fromEntries(limits) : undefined,
  });
}

function numberOf(name: string, text: string, schema: unknown): number {
  const flag = flagOf(name);
  if (!/^\d+$/.test(text))
    throw usageError(
      `${flag}: "${text}" is not a whole number.`,
      'Give digits only: the flag names the unit.',
    );
  const { problem } = decode(schema as typeof runSettingsFields.idleMs, Number(text), flag);
  if (problem !== undefined)
    throw usageError(problem.replace(/false$/, 'none'), 'Give a number in that range.');
  return Number(text);
}

/** For `fieldRows`. */
export function runSettingsFieldsOf({ activation, idleMs, sandbox, limits = {} }: RunSettings = {}) {
  const { read = [], write = [], network = false } = typeof sandbox === 'object' ? sandbox : {};
  const grants = [
    ...read.map((path) => `reads ${path}`),
    ...write.map((path) => `writes ${path}`),
    ...(network ? ['uses the network'] : []),
  ];
  return {
    activation,
    idle: idleMs === undefined ? undefined : `${idleMs} ms`,
    sandbox: sandbox === undefined ? undefined : [sandbox ? 'yes' : 'no', ...grants].join('; '),
    limits: Object.entries(limits)
      .map(([name, value]) => `${flagOf(name).slice(2)} ${value || 'none'}`)
      .join(', '),
  };
}
