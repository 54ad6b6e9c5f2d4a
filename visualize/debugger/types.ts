// What the debugger and the page tell each other. A browser may import it.
import type { AnyEventObject } from 'xstate';

/** Something that goes wrong on purpose. */
export type Fault = {
  /** The extension's id. */
  readonly extension: string;
} & (
  | {
      /** `kill` ends its process. `hang` lets that take no more requests, until it is replaced. */
      readonly kind: 'kill' | 'hang';
      /** One of its sidecars, such as a staged `guard@4`. Default: the active one. */
      readonly key?: string;
    }
  | {
      /** Delays every request to it, through restarts and reloads. */
      readonly kind: 'slow';
      /** From 1 to 600,000. */
      readonly ms: number;
    }
  | {
      /** Its next start or restart fails. */
      readonly kind: 'fail-start';
    }
);

export interface FaultChange {
  readonly id: number;
  /** `ended`: by itself. What was killed is back, what hung has been replaced, or the start has failed. */
  readonly change: 'injected' | 'undone' | 'ended';
  readonly fault: Fault;
  /** The sidecar that it struck. */
  readonly key?: string;
}

export type Place =
  | { readonly type: 'state'; readonly chart: string; readonly state: string }
  /** A line of a chart may stand for several. */
  | { readonly type: 'transition'; readonly chart: string; readonly transitions: readonly string[] }
  | { readonly type: 'point'; readonly point: string }
  | { readonly type: 'tool'; readonly tool: string };

export interface Breakpoint {
  readonly id: number;
  readonly place: Place;
  /** Absent for all. */
  readonly extension?: string;
  readonly hits: number;
  /** Hits that were let through, since too much was held already. */
  readonly missed: number;
}

/** A machine that is about to take an event. */
export interface MachineBreak {
  readonly type: 'machine';
  readonly machine: string;
  readonly chart: string;
  readonly event: AnyEventObject;
  readonly context: unknown;
  /** What the event will do: the ids of the transitions, those of the states that they enter, and the context after. */
  readonly transitions: readonly string[];
  readonly enters: readonly string[];
  readonly nextContext: unknown;
}

/** A request that is about to reach an extension, or one of the host's own tools. */
export interface CallBreak {
  readonly type: 'hook' | 'observation' | 'tool';
  /** The hook point, or the tool's id. */
  readonly name: string;
  readonly extension: string;
  readonly scope?: string;
  readonly recheck?: boolean;
  /** Redacted. */
  readonly payload: unknown;
}

export type Break = MachineBreak | CallBreak;
export type Held = Break & {
  readonly id: number;
  readonly since: number;
  /** A step has led here. */
  readonly isStep: boolean;
};

/** It is sent whole at each change, and is no part of a trace. */
export interface DebuggerState {
  readonly breakpoints: readonly Breakpoint[];
  /** Oldest first. */
  readonly held: readonly Held[];
  /** The machines that will be held at their next event. */
  readonly stepping: readonly string[];
  readonly faults: readonly FaultChange[];
  readonly points: readonly string[];
}

export type DebuggerCommand =
  | { readonly type: 'break.set'; readonly place: Place; readonly extension?: string }
  | { readonly type: 'break.remove'; readonly breakpoint: number }
  | { readonly type: 'break.step'; readonly held: number }
  /** Without `held`, all that is held. */
  | { readonly type: 'break.continue'; readonly held?: number }
  | { readonly type: 'fault.inject'; readonly fault: Fault }
  | { readonly type: 'fault.undo'; readonly fault: number }
  /** Removes every breakpoint, continues, and undoes the faults. */
  | { readonly type: 'debugger.reset' };

export const breakableCharts = ['host', 'reload', 'sidecar', 'contribution', 'lease'];

/** The charts of which each extension has its own. */
export const isPerExtension = (chart: string) => chart === 'sidecar' || chart === 'contribution';

/** Whether a state or transition is reached only once `host.stop()` has let go of everything. */
export const isPastStop = (id: string) => /^(host|reload)(\.stop|[^:]*:stop:)/.test(id);

/** The extension in a sidecar's key, or in the name of a contribution's machine. */
export const extensionOf = (machine: string) => /^(.*?)@\d+(?: |$)/.exec(machine)?.[1];

/** A state's id without its chart's. */
export const stateName = (id: string) => id.slice(id.indexOf('.') + 1);

export function describeBreak(it: Break): string {
  if (it.type === 'tool') return `the tool ${it.name} of ${it.extension}`;
  if (it.type !== 'machine') return `${it.name} for ${it.extension}${it.recheck ? ', second round' : ''}`;
  const last = it.enters.at(-1);
  return `${it.machine} before ${last === undefined ? it.event.type : stateName(last)}`;
}
