import type { ErrorJson } from '../../src/base/errors.js';
import { eventsOf, recordsOf, type Stretch } from './stretch.js';

/** What a person, a script or the system sends. A process that fails by itself exits, or ends by another signal. */
const SIGNALS_FROM_OUTSIDE: unknown[] = ['SIGKILL', 'SIGTERM', 'SIGINT', 'SIGHUP'];

export const isFromOutside = ({ code, details }: ErrorJson): boolean =>
  code === 'EXTENSION_EXITED' && SIGNALS_FROM_OUTSIDE.includes(details?.signal);

/** It was done to the extension, from outside or by an injected fault. */
export const isInflicted = (error: ErrorJson): boolean =>
  isFromOutside(error) || error.details?.injected === true;

/** When each extension was killed or under an injected fault. What goes wrong with it then is no bug. */
export class Disturbances {
  readonly #periods: { readonly extension: string; readonly from: number; readonly to: number }[] = [];

  constructor(stretch: Stretch) {
    const states = eventsOf(stretch, 'sidecar.state');
    const faults = recordsOf(stretch, 'fault');
    const recovery = (extension: string, after: number) =>
      states.find((it) => it.seq > after && it.extension === extension && it.phase === 'ready')?.seq ??
      Infinity;

    for (const { extension, error, seq } of states)
      if (error && isInflicted(error))
        this.#periods.push({ extension, from: seq, to: recovery(extension, seq) });
    for (const { id, change, fault, seq } of faults) {
      if (change !== 'injected') continue;
      const end = faults.find((it) => it.id === id && it.seq > seq);
      const to =
        end?.change === 'ended' && fault.kind === 'hang' ? recovery(fault.extension, end.seq) : end?.seq;
      this.#periods.push({ extension: fault.extension, from: seq, to: to ?? Infinity });
    }
  }

  explains(error: ErrorJson, from: number, to: number): boolean {
    return (
      isInflicted(error) ||
      this.#periods.some((it) => it.extension === error.extension && it.from <= to && it.to >= from)
    );
  }
}
