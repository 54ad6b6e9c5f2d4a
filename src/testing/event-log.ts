import { filter, firstValueFrom, throwIfEmpty, timeout, type Observable } from 'rxjs';
import type { HostEvent } from '../ports/events.js';
import { PillionError } from '../base/errors.js';

type EventOf<Type> = Extract<HostEvent, { type: Type }>;
type Test<Type> = (event: EventOf<Type>) => unknown;

const EVENTS_KEPT = 100_000;
const WAIT_MS = 30_000;
const EVENTS_SHOWN = 8;

/** Keeps a host's events, so that a test cannot be too late for one. */
export class EventLog {
  readonly events: HostEvent[] = [];
  readonly #returned = new WeakSet<HostEvent>();

  constructor(private readonly events$: Observable<HostEvent>) {
    events$.subscribe((event) => this.events.push(event) > EVENTS_KEPT && this.events.shift());
  }

  readonly waitFor = async <Type extends HostEvent['type']>(
    type: Type,
    test: Test<Type> = () => true,
    waitMs = WAIT_MS,
  ): Promise<EventOf<Type>> => {
    const claim: Test<Type> = (event) =>
      !this.#returned.has(event) && test(event) && this.#returned.add(event);
    return this.events.find(matching(type, claim)) ?? this.next(type, claim, waitMs);
  };

  /** The first such event from now on. */
  next<Type extends HostEvent['type']>(
    type: Type,
    test: Test<Type>,
    waitMs = WAIT_MS,
  ): Promise<EventOf<Type>> {
    const missed = (code: 'CALL_TIMEOUT' | 'HOST_STOPPED', when: string) => {
      const last = this.events.slice(-EVENTS_SHOWN).map(({ at: _, ...event }) => JSON.stringify(event));
      return new PillionError(code, {
        message: `No matching "${type}" event came ${when}. The last events were:\n${last.join('\n')}`,
        hint: 'On a simulated clock, what waits for a timer happens only after advance().',
      });
    };
    return firstValueFrom(
      this.events$.pipe(
        filter(matching(type, test)),
        timeout({
          first: waitMs,
          with: () => Promise.reject(missed('CALL_TIMEOUT', `within ${waitMs} ms`)),
        }),
        throwIfEmpty(() => missed('HOST_STOPPED', 'before the host stopped')),
      ),
    );
  }
}

function matching<Type>(type: Type, test: Test<Type>) {
  return (event: HostEvent): event is EventOf<Type> => event.type === type && !!test(event as EventOf<Type>);
}
