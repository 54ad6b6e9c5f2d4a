import {
  createEmptyActor,
  initialTransition,
  transition,
  type AnyEventObject,
  type AnyMachineSnapshot,
  type AnyStateMachine,
} from 'xstate';
import type { MachineSnapshot, RecordOf } from '../../visualize/records.js';
import { readTrace } from '../../visualize/trace-file.js';
import type { Trace } from '../../visualize/trace.js';
import { contributionMachine } from '../machines/contribution.js';
import { hostMachine } from '../machines/host.js';
import { reloadMachine } from '../machines/reload.js';
import { sidecarMachine } from '../machines/sidecar.js';
import { messageOf, PillionError } from '../base/errors.js';
import { jsonCopy } from '../base/json.js';
import { checkOptionNames } from '../base/option-names.js';
import { shorten } from '../base/shorten.js';

const SHOWN_LENGTH = 200;

const charts = {
  host: hostMachine,
  reload: reloadMachine,
  sidecar: sidecarMachine,
  contribution: contributionMachine,
};

export interface ReplayOptions {
  /** In place of this version's, to see where a change would have acted differently. */
  readonly machines?: {
    readonly [Chart in 'host' | 'reload' | 'sidecar' | 'contribution']?: AnyStateMachine;
  };
}

export interface Divergence {
  /** The record's. */
  readonly seq: number;
  readonly at: number;
  /** `host`, `reload`, a sidecar's key, or that with a contribution's kind and id. */
  readonly actor: string;
  readonly event: AnyEventObject;
  readonly recorded: MachineSnapshot;
  /** Missing when the machine could not take the event at all. */
  readonly replayed?: MachineSnapshot;
  /** Names the actor, the event, and the first field that differs. */
  readonly message: string;
}

export interface ReplayResult {
  /** There was something to replay, and the machines did what the trace says. */
  readonly ok: boolean;
  /** How many steps agreed. */
  readonly steps: number;
  readonly divergence?: Divergence;
  /** What is wrong with the file. Its readable part is replayed all the same. */
  readonly problems: readonly string[];
}

interface Player {
  readonly name: string;
  readonly machine: AnyStateMachine;
  /** What the trace says of it before its first step. */
  readonly opening: MachineSnapshot;
  snapshot?: AnyMachineSnapshot;
}

/**
 * Sends the events that a trace's machines took to the real machines, and compares state and context after each.
 * No process is started and no time passes. A trace that begins mid-run is taken up from its keyframe.
 *
 * @example
 * const { ok, divergence } = await replayTrace('bug-report.ndjson');
 * assert(ok, divergence?.message);
 */
export async function replayTrace(
  source: string | Trace,
  options: ReplayOptions = {},
): Promise<ReplayResult> {
  checkOptionNames('replayTrace', options, ['machines']);
  checkOptionNames('replayTrace: machines', options.machines, ['host', 'reload', 'sidecar', 'contribution']);
  const { records, problems } = typeof source === 'string' ? await readTrace(source) : checked(source);
  const players = new Map<string, Player>();
  const cast = (sessionId: string, name: string, chart: string, opening: MachineSnapshot) => {
    // The ids of a host's own actors have a slash. What they held is not in the trace, or is redacted.
    if (sessionId.includes('/') || !Object.hasOwn(charts, chart)) return;
    const known = chart as keyof typeof charts;
    players.set(sessionId, { name, machine: options.machines?.[known] ?? charts[known], opening });
  };

  let steps = 0;
  for (const record of records) {
    if (record.type === 'keyframe') {
      players.clear();
      for (const [id, { name, chart, snapshot }] of Object.entries(record.state.actors))
        cast(id, name, chart, snapshot);
    } else if (record.type === 'actor') {
      cast(record.stately.sessionId, record.stately.name, record.chart, record.stately.snapshot);
    } else if (record.type === 'step') {
      const player = players.get(record.stately.sessionId);
      if (!player) continue;
      const divergence = play(player, record);
      if (divergence) return { ok: false, steps, divergence, problems };
      steps++;
    }
  }
  if (steps > 0) return { ok: true, steps, problems };
  return {
    ok: false,
    steps,
    problems: [...problems, "The trace has no step of one of Pillion's machines."],
  };
}

function play(player: Player, { seq, at, stately }: RecordOf<'step'>): Divergence | undefined {
  const { event, snapshot: recorded } = stately;
  const facts = { seq, at, actor: player.name, event, recorded };
  const where = `At record ${seq}, ${player.name} took "${event.type}"`;
  try {
    player.snapshot = next(player, event);
  } catch (thrown) {
    return { ...facts, message: `${where}, and the machine threw: ${messageOf(thrown)}` };
  }
  const { status, value, context } = player.snapshot;
  const replayed = jsonCopy<MachineSnapshot>({ value, status, context });
  const difference = firstDifference(recorded, replayed);
  return difference === undefined ? undefined : { ...facts, replayed, message: `${where}: ${difference}.` };
}

function next({ machine, opening, snapshot }: Player, event: AnyEventObject): AnyMachineSnapshot {
  if (event.type === 'xstate.init') return initialTransition(machine, event.input)[0];
  return transition(machine, snapshot ?? resume(machine, opening), event)[0];
}

/** Each sidecar is replayed from its own steps, so the reload machine only needs someone to send to. */
function resume(
  machine: AnyStateMachine,
  { value = {}, status, context }: MachineSnapshot,
): AnyMachineSnapshot {
  const { wards = {} } = context as { wards?: object };
  const children = Object.fromEntries(Object.keys(wards).map((key) => [key, createEmptyActor()]));
  return { ...machine.resolveState({ value, status, context }), children };
}

function checked(trace: Trace): Trace {
  if (trace?.header && Array.isArray(trace.records)) return trace;
  throw new PillionError('TRACE_UNAVAILABLE', {
    message: `There is no trace to replay. ${trace?.problems?.join(' ') ?? ''}`.trim(),
    hint: "Pass a trace file's path, or what trace() or parseTrace() returned.",
  });
}

/** Says where two JSON values first differ, if they do. */
function firstDifference(recorded: unknown, replayed: unknown, path = ''): string | undefined {
  if (recorded === replayed) return undefined;
  if (!isContainer(recorded) || !isContainer(replayed) || Array.isArray(recorded) !== Array.isArray(replayed))
    return `${path} is ${show(recorded)} in the trace, and ${show(replayed)} in the replay`;

  for (const key of new Set([...Object.keys(replayed), ...Object.keys(recorded)])) {
    const difference = firstDifference(recorded[key], replayed[key], path ? `${path}.${key}` : key);
    if (difference !== undefined) return difference;
  }
  return undefined;
}

function isContainer(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null;
}

const show = (value: unknown) => shorten(JSON.stringify(value) ?? 'missing', SHOWN_LENGTH);
