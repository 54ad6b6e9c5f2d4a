import { PillionError } from '../base/errors.js';
import { wireLimits } from '../base/limits.js';

/**
 * The host serves only so many requests of a sidecar at a time. They are shared out by how long a
 * request can take, so that no kind starves another: a `question` waits for a person, a `service`
 * may wait for a hook of this very sidecar, and a `quick` request waits for neither.
 */
export type Lane = 'question' | 'service' | 'quick';

const PLACES: Record<Lane, number> = { question: wireLimits.concurrentQuestions, service: 16, quick: 12 };
/** The rest is kept for service calls that those in flight may be waiting for. */
const RESERVE = wireLimits.concurrentRequests - PLACES.question - PLACES.service - PLACES.quick;
const STALL_MS = 10;
const MOST_WAITING = 10_000;

interface Ticket {
  /** How many requests the host had sent when this one was made. A nested call is later than its outer one. */
  readonly epoch: number;
  readonly admit: () => void;
}

/** Holds requests back until the host has a place for them. */
export class RequestQueue {
  readonly #running = { question: new Set<Ticket>(), service: new Set<Ticket>(), quick: new Set<Ticket>() };
  readonly #waiting: Record<Lane, Ticket[]> = { question: [], service: [], quick: [] };
  #watching = false;

  run<T>(lane: Lane, epoch: number, send: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const waiting = this.#waiting[lane];
      if (waiting.length >= MOST_WAITING) throw tooManyWaiting();
      const ticket: Ticket = {
        epoch,
        admit: () => {
          this.#running[lane].add(ticket);
          void send()
            .then(resolve, reject)
            .then(() => {
              this.#running[lane].delete(ticket);
              this.#advance(lane);
            });
        },
      };
      // Service calls go latest epoch first: finishing the innermost call is what frees the outer ones.
      const ahead = waiting.findLastIndex((other) => lane !== 'service' || other.epoch >= epoch);
      waiting.splice(ahead + 1, 0, ticket);
      this.#advance(lane);
    });
  }

  #advance(lane: Lane): void {
    const waiting = this.#waiting[lane];
    while (waiting.length > 0 && this.#running[lane].size < PLACES[lane]) waiting.shift()?.admit();
    if (lane !== 'service' || waiting.length === 0 || this.#watching) return;
    this.#watching = true;
    setTimeout(this.#useReserve, STALL_MS);
  }

  /** The wire does not say which calls are nested, so a call that could be is let through when the lane stays full. */
  readonly #useReserve = (): void => {
    this.#watching = false;
    const running = [...this.#running.service];
    const next = this.#waiting.service[0];
    if (!next || running.length >= PLACES.service + RESERVE) return;
    if (running.every(({ epoch }) => epoch < next.epoch)) this.#waiting.service.shift()?.admit();
  };
}

function tooManyWaiting(): PillionError {
  return new PillionError('LIMIT_EXCEEDED', {
    message: `${MOST_WAITING} calls to the host are waiting already.`,
    hint: 'Await calls to the host before making more.',
  });
}
