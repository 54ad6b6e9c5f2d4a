// All that the page receives and sends, and all that a trace file holds. Types only: a browser may import it.
import type { AnyEventObject, StateValue } from 'xstate';
import type { ErrorJson } from '../src/base/errors.js';
import type { HostEvent } from '../src/ports/events.js';
import type { RecordedCall } from './call-records.js';
import type { ChartDefinition } from './charts/definition.js';
import type { DebuggerCommand, DebuggerState, FaultChange } from './debugger/types.js';

export type HostEventOf<Type extends HostEvent['type']> = Extract<HostEvent, { readonly type: Type }>;

/** The first line of a trace file, and part of a live connection's `hello`. */
export interface TraceHeader {
  readonly format: 'pillion-trace';
  /** Version 1 has no `call` records, and the payloads of an intercept with its event. */
  readonly version: number;
  readonly hostId: string;
  /** When the recorder was attached, in milliseconds since 1970. */
  readonly startedAt: number;
  /** Whether calls come with their payloads. */
  readonly payloads: boolean;
}

/**
 * One entry of the stream. A stream begins with a whole state (its `chart`s and a `keyframe`), so folding it
 * up to any later record gives the state at that moment. The union is open: ignore a `type` that you do not know.
 */
export type TraceRecord = RecordBody & {
  /** Rises with every record. It has gaps where the buffer has dropped old ones. */
  readonly seq: number;
  /** Milliseconds since 1970. It never falls. */
  readonly at: number;
};

export type RecordOf<Type extends TraceRecord['type']> = Extract<TraceRecord, { readonly type: Type }>;

export type RecordBody =
  /** Comes before the first actor that runs it. Pillion's own have the ids `reload` and `sidecar`. */
  | { readonly type: 'chart'; readonly id: string; readonly definition: ChartDefinition }
  /** Replaces the lifecycle state. It comes first, and again for a reader that fell behind the buffer. */
  | { readonly type: 'keyframe'; readonly state: LifecycleState }
  /** A machine was created. Its first `step` follows when it starts. */
  | { readonly type: 'actor'; readonly chart: string; readonly stately: StatelyActor }
  /** An event was sent to a machine, which may take it later, or never. */
  | { readonly type: 'event'; readonly stately: StatelyEvent }
  /** A machine took an event. `transitions` are ids from its chart, in the order in which they were taken. */
  | { readonly type: 'step'; readonly transitions: readonly string[]; readonly stately: StatelySnapshot }
  /** An event of `host.events$`. A `sidecar.state` has its sidecar's `traits`. */
  | { readonly type: 'host'; readonly event: HostEvent; readonly traits?: Traits }
  | { readonly type: 'call'; readonly call: RecordedCall }
  /** Replaces what is known of the processes. Sampled every few seconds. */
  | { readonly type: 'usage'; readonly sidecars: readonly Usage[] }
  /** What a generation contributes. It follows its `generation.active`, unless that is nothing. */
  | { readonly type: 'offer'; readonly generation: number; readonly offer: Offer }
  /** Replaces what holds the generations. Sampled at each cutover, and ten times a second. */
  | { readonly type: 'holds'; readonly holds: readonly HoldCount[] }
  /** The keyframe of the UI: forget every surface, of every scope, and apply these events. */
  | { readonly type: 'surfaces'; readonly events: readonly HostEvent[] }
  /** Stands for calls and logs since the last batch that were over the recorded rate. */
  | { readonly type: 'tally'; readonly tallies: readonly Tally[] }
  /** A fault was injected, from the page or by a test, or is over. */
  | ({ readonly type: 'fault' } & FaultChange)
  /** A breakpoint has held a machine or a call, or has let it go. */
  | {
      readonly type: 'break';
      readonly id: number;
      readonly change: 'held' | 'released';
      readonly label: string;
    }
  /** What it takes to start a host like this one. It comes at each change, before the `reload.finished`. */
  | { readonly type: 'setup'; readonly setup: Setup }
  /** A step of `checkReloads` has been played. The one after which the check failed has its `problems`. */
  | { readonly type: 'mark'; readonly text: string; readonly problems?: readonly string[] }
  /** The last record. `detached`: the inspector was closed, and the host runs on. */
  | { readonly type: 'end'; readonly reason: 'host-stopped' | 'detached' };

/** The fields that every event of `@statelyai/inspect` has. */
interface StatelyBase {
  /** Names the actor. */
  readonly sessionId: string;
  readonly rootId?: string;
  readonly createdAt: string;
  readonly id: string | null;
  readonly _version: string;
}

export interface StatelyActor extends StatelyBase {
  readonly type: '@xstate.actor';
  /** `reload`, a sidecar's key (`guard@3`), or the name of one of the host's own actors. */
  readonly name: string;
  readonly parentId?: string;
  readonly snapshot: MachineSnapshot;
}

export interface StatelyEvent extends StatelyBase {
  readonly type: '@xstate.event';
  readonly event: AnyEventObject;
  readonly sourceId?: string;
}

export interface StatelySnapshot extends StatelyBase {
  readonly type: '@xstate.snapshot';
  readonly event: AnyEventObject;
  readonly snapshot: MachineSnapshot;
}

export interface MachineSnapshot {
  readonly status: 'active' | 'done' | 'error' | 'stopped';
  /** Missing until the machine has started. */
  readonly value?: StateValue;
  readonly context?: unknown;
}

/** What the lifecycle records add up to. `state.ts` has the fold. */
export interface LifecycleState {
  /** The machines, by `sessionId`. One that has ended stays while a generation lists it, or if it has no parent. */
  readonly actors: Readonly<Record<string, ActorState>>;
  /** The latest news of each sidecar, by key. A stopped one stays while a generation lists it. */
  readonly sidecars: Readonly<Record<string, RecordedSidecar>>;
  /** Oldest first. The last is active and the others drain. A sidecar that none lists is staged, or on its way out. */
  readonly generations: readonly GenerationState[];
  /** Listed extensions that failed and do not serve, as of the last reload that was not rolled back. */
  readonly failed: readonly { readonly id: string; readonly error: ErrorJson }[];
  readonly setup?: Setup;
}

export type RecordedSidecar = HostEventOf<'sidecar.state'> & { readonly traits?: Traits };

/** What stays the same through a sidecar's life. */
export interface Traits {
  readonly dialect: string;
  /** The extension that it is a part of, such as the plugin of an MCP server. */
  readonly partOf?: string;
  readonly onDemand?: true;
  readonly confined?: true;
}

export interface Usage {
  readonly key: string;
  readonly extension: string;
  readonly memoryBytes: number;
  readonly memoryLimitBytes?: number;
  readonly cpuMs: number;
}

/** Paths start at the host's current folder if they lie within it. It is recorded only with payloads. */
export interface Setup {
  readonly extensions: readonly object[];
  /** Those that are data. */
  readonly options: object;
  readonly tools: readonly { readonly name: string; readonly readOnly?: boolean }[];
  /** The names of the options that hold code of the application's. */
  readonly code: readonly string[];
}

export interface ActorState {
  readonly name: string;
  /** The id of its `chart` record. */
  readonly chart: string;
  readonly parentId?: string;
  readonly snapshot: MachineSnapshot;
  /** The last step in which a transition was taken. */
  readonly last?: { readonly at: number; readonly event: string; readonly transitions: readonly string[] };
}

export interface GenerationState {
  readonly number: number;
  /** Keys, as in `guard@3`. */
  readonly sidecars: readonly string[];
  readonly offer?: Offer;
}

export interface Offer {
  readonly contributions: readonly {
    readonly kind: string;
    readonly id: string;
    readonly extension: string;
    readonly description?: string;
  }[];
  /** With those that were too many to record. */
  readonly total: number;
}

export interface HoldCount {
  readonly generation: number;
  readonly kind: 'call' | 'stream' | 'pin';
  /** The hook point or the model. */
  readonly name?: string;
  readonly scope?: string;
  readonly count: number;
  /** Of streams: the sums of their chunks and their times so far. It is brought up to date once a second. */
  readonly progress?: { readonly chunks: number; readonly durationMs: number };
}

export interface Tally {
  /** `call`, or the type of the events, such as `intercept.finished` or `log`. */
  readonly type: string;
  /** The hook point, the model, or else the extension. */
  readonly name: string;
  readonly count: number;
  /** How many of them had an error. */
  readonly failed: number;
  /** The sum of their durations. */
  readonly durationMs: number;
}

/** What the server sends on the WebSocket at `socket`, relative to the page's address. */
export type ServerMessage =
  /** First on every connection. The whole buffer follows, so forget what an earlier connection sent. */
  | {
      readonly type: 'hello';
      readonly header: TraceHeader;
      /** `trace`: a file is shown, and there is no host. */
      readonly source: 'host' | 'trace';
      /** Always true for a file. */
      readonly readOnly: boolean;
      /** What was wrong with the file, in words for a person. */
      readonly problems: readonly string[];
    }
  /** After `hello`, and at each change. An inspector that is read-only sends none. */
  | { readonly type: 'debugger'; readonly state: DebuggerState }
  | { readonly type: 'records'; readonly records: readonly TraceRecord[] }
  | { readonly type: 'result'; readonly id: number; readonly ok: true; readonly value?: unknown }
  | { readonly type: 'result'; readonly id: number; readonly ok: false; readonly error: ErrorJson };

/** What the page may send. Each gets one `result` with its `id`. The trace is a plain GET of `trace.ndjson`. */
export type Command = { readonly id: number } & (
  | DebuggerCommand
  | { readonly type: 'reload' }
  /** The value of this result and of `reload`'s is the report. */
  | { readonly type: 'restart'; readonly extension: string }
  | {
      readonly type: 'ui.action';
      readonly scope?: string;
      readonly extension: string;
      readonly action: string;
      readonly args?: Readonly<Record<string, string>>;
    }
  | {
      readonly type: 'ui.submit';
      readonly scope?: string;
      readonly extension: string;
      /** The form's `surfaceId`. */
      readonly surface: string;
      readonly values: Readonly<Record<string, unknown>>;
    }
);
