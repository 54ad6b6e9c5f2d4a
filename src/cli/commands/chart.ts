import type { AnyStateMachine } from 'xstate';
import { toMermaid, toSvg } from '../../../visualize/charts/export.js';
import { suggest } from '../../base/suggest.js';
import { contributionMachine } from '../../machines/contribution.js';
import { hostMachine } from '../../machines/host.js';
import { leaseMachine } from '../../machines/lease.js';
import { reloadMachine } from '../../machines/reload.js';
import { sidecarMachine } from '../../machines/sidecar.js';
import { exitCodes, usageError, type Invocation } from '../command.js';
import { importFile } from '../inputs.js';
import { print, printJson } from '../terminal.js';

const ours = new Map<string, AnyStateMachine>(
  [contributionMachine, hostMachine, leaseMachine, reloadMachine, sidecarMachine].map((machine) => [
    machine.id,
    machine,
  ]),
);

export async function run({ args: [name = ''], flags }: Invocation<{ format?: string }>): Promise<number> {
  const { format = 'mermaid' } = flags;
  const machine = ours.get(name) ?? (await importMachine(name));
  const chart = format === 'svg' ? await toSvg(machine) : toMermaid(machine);
  if (flags.json) printJson({ machine: machine.id, format, chart });
  else print(chart.trimEnd());
  return exitCodes.ok;
}

/** From `file`, or `file#export` where it has several. */
async function importMachine(given: string): Promise<AnyStateMachine> {
  const [, file, wanted] = /^(.*\.[cm]?[jt]sx?)(?:#(.+))?$/.exec(given) ?? [];
  if (file === undefined) {
    throw usageError(
      `There is no machine "${given}". ${suggest(given, ours.keys())}`,
      'Or name a module that exports one.',
    );
  }
  // By its shape, since the module may have its own copy of XState.
  const isMachine = (value: unknown): value is AnyStateMachine =>
    typeof (value as AnyStateMachine | undefined)?.getStateNodeById === 'function';
  const machines = Object.entries(await importFile(file)).filter(([, value]) => isMachine(value));
  const [match, ...others] = machines.filter(([name]) => wanted === undefined || name === wanted);
  if (match && others.length === 0) return match[1] as AnyStateMachine;
  throw usageError(
    `${file} exports ${machines.length === 0 ? 'no XState machine' : `the machines ${machines.map(([name]) => name).join(', ')}`}.`,
    `Name one of its machines, as in ${file}#${machines[0]?.[0] ?? 'machine'}.`,
  );
}
