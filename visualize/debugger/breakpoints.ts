import { isDeepStrictEqual } from 'node:util';
import { PillionError } from '../../src/base/errors.js';
import { suggest } from '../../src/base/suggest.js';
import { contributionMachine } from '../../src/machines/contribution.js';
import { hostMachine } from '../../src/machines/host.js';
import { leaseMachine } from '../../src/machines/lease.js';
import { reloadMachine } from '../../src/machines/reload.js';
import { sidecarMachine } from '../../src/machines/sidecar.js';
import { describeMachine, flattenStates } from '../charts/definition.js';
import { isPastStop, isPerExtension, type Breakpoint, type Place } from './types.js';

export type Counted = Breakpoint & { hits: number; missed: number };

const MOST_BREAKPOINTS = 128;
const machines = [hostMachine, reloadMachine, sidecarMachine, contributionMachine, leaseMachine];

/** The breakpoints that are set. One that could never be reached is refused. */
export class Breakpoints {
  all: Counted[] = [];
  #lastId = 0;

  constructor(private readonly points: () => readonly string[]) {}

  /** Returns its id, which is the old one if it is set already. */
  add(place: Place, extension: string | undefined): number {
    const same = this.all.find((it) => it.extension === extension && isDeepStrictEqual(it.place, place));
    if (same) return same.id;
    this.#check(place, extension);
    this.all.push({ id: ++this.#lastId, place, extension, hits: 0, missed: 0 });
    return this.#lastId;
  }

  remove(id: number): void {
    this.all = this.all.filter((it) => it.id !== id);
  }

  /** Those for this extension, or for all, whose place passes the test. */
  matching(extension: string | undefined, test: (place: Place) => boolean): Counted[] {
    return this.all.filter((it) => (it.extension ?? extension) === extension && test(it.place));
  }

  #check(place: Place, extension: string | undefined): void {
    if (this.all.length >= MOST_BREAKPOINTS) {
      const message = `${MOST_BREAKPOINTS} breakpoints are set already.`;
      throw new PillionError('LIMIT_EXCEEDED', { message, hint: 'Remove some of them.' });
    }
    if (place.type === 'point' && !this.points().includes(place.point)) {
      const message = `There is no hook point "${place.point}". ${suggest(place.point, this.points())}`;
      throw refusal(message, "Choose one of the host's.");
    }
    if (!('chart' in place)) return;

    const machine = machines.find(({ id }) => id === place.chart);
    if (!machine) {
      const hint = "Pillion can hold only the machines that it runs, and not the application's own actors.";
      throw refusal(`The chart "${place.chart}" takes no breakpoints.`, hint);
    }
    const { root, transitions } = describeMachine(machine);
    const known = [...flattenStates(root).slice(1), ...transitions].map(({ id }) => id);
    for (const id of place.type === 'state' ? [place.state] : place.transitions) {
      if (!known.includes(id))
        throw refusal(`The chart "${place.chart}" has no ${place.type} "${id}".`, 'Load the page again.');
      if (isPastStop(id))
        throw refusal('A host that stops is never held.', 'Break before host.stop() is called.');
    }
    if (extension !== undefined && !isPerExtension(place.chart))
      throw refusal(`All extensions share the chart "${place.chart}".`, 'Set the breakpoint for all.');
  }
}

const refusal = (message: string, hint: string) => new PillionError('INVALID_PARAMS', { message, hint });
