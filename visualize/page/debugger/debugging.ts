import { createContext } from 'preact';
import { useState } from 'preact/hooks';
import {
  stateName,
  type Breakpoint,
  type DebuggerState,
  type Fault,
  type Held,
  type Place,
} from '../../debugger/types.js';
import type { Request, Result } from '../connection.js';
import { duration } from '../model/format.js';

export interface Debugging extends DebuggerState {
  readonly ask: (request: Request) => Promise<Result>;
  /** The hold that the page shows, and that a step is for. */
  readonly shown: Held | undefined;
  readonly show: (id: number) => void;
}

/** Missing where nothing may be changed: in a trace, under `readOnly`, and once the host is gone. */
export const DebuggingContext = createContext<Debugging | undefined>(undefined);

export function useDebugging(state: DebuggerState | undefined, ask: Debugging['ask']): Debugging | undefined {
  const [wanted, show] = useState<number>();
  const shown =
    state?.held.find(({ id }) => id === wanted) ?? state?.held.findLast((it) => it.isStep) ?? state?.held[0];
  return state && { ...state, ask, shown, show };
}

const keyOf = (place: Place) => JSON.stringify(Object.entries(place).sort(([a], [b]) => (a < b ? -1 : 1)));

/** Those at this place that hold this extension. Without an extension, all that are there. */
export function breakpointsAt(
  { breakpoints }: DebuggerState,
  place: Place,
  extension?: string,
): Breakpoint[] {
  const key = keyOf(place);
  const applies = (it: Breakpoint) => extension === undefined || (it.extension ?? extension) === extension;
  return breakpoints.filter((it) => applies(it) && keyOf(it.place) === key);
}

/** Removes what is set there, or else sets a breakpoint: for `extension`, unless it is `forAll`. */
export function toggle(debugging: Debugging, place: Place, extension?: string, forAll = false): void {
  const set = breakpointsAt(debugging, place, extension);
  if (set.length === 0)
    void debugging.ask({ type: 'break.set', place, extension: forAll ? undefined : extension });
  for (const { id } of set) void debugging.ask({ type: 'break.remove', breakpoint: id });
}

export function describePlace(place: Place): string {
  if (place.type === 'point') return place.point;
  if (place.type === 'tool') return `tool ${place.tool}`;
  if (place.type === 'state') return `${place.chart} enters ${stateName(place.state)}`;
  const [source = '', event = ''] = place.transitions[0]?.split(':') ?? [];
  const trigger = event.replace(/^xstate\.after\.([^.]+).*/, 'after $1') || 'an eventless step';
  return `${place.chart} takes ${trigger}${source === place.chart ? '' : ` in ${stateName(source)}`}`;
}

/** A trace may hold a kind that this page does not know. */
export function describeFault(fault: Fault, key = fault.extension): string {
  if (fault.kind === 'slow') return `slow ${key} by ${duration(fault.ms)}`;
  return fault.kind === 'fail-start' ? `fail the next start of ${fault.extension}` : `${fault.kind} ${key}`;
}
