import { filter, firstValueFrom, mergeMap, Subject } from 'rxjs';
import type { Sidecar } from './sidecar.js';
import type { Peer } from '../../ports/peer.js';
import { PillionError, type ErrorCode } from '../../base/errors.js';
import { formatBytes, MiB } from '../../base/limits.js';
import type { Call, Work } from '../../ports/work.js';

export interface Observation {
  readonly point: string;
  readonly json: string;
  readonly timeoutMs: number;
  /** Its own, with the scope of the call that it reports. */
  readonly call: Call;
}

export const observerLimits = { queued: 4096, bytes: 16 * MiB, inFlight: 16 } as const;

/** What a queue carries, and how. */
export interface Lane<Item extends Observation> {
  /** In the plural. */
  readonly noun: string;
  /** For the report of a loss. */
  readonly code: ErrorCode;
  readonly inFlight: number;
  /** As in `"guard" did not answer <what>`. */
  what(point: string): string;
  send(peer: Peer, item: Item, work: Work): Promise<void>;
  /** Hears of each item for which there was no room. */
  overflowed?(sidecar: Sidecar, item: Item): void;
}

export const observationLane: Lane<Observation> = {
  noun: 'observations',
  code: 'OBSERVATIONS_DROPPED',
  inFlight: observerLimits.inFlight,
  what: (point) => `an observation of "${point}"`,
  send: async (peer, { point, json }, work) => peer.hooks?.observe?.(point, json, work),
};

/** What one sidecar has yet to be told. Adding never waits: when the queue is full, the newest is dropped. */
export class ObserverQueue<Item extends Observation = Observation> {
  readonly #observations = new Subject<Item>();
  /** Counts all that were accepted and have ended, well or not. */
  readonly #ended$ = new Subject<number>();
  readonly #inFlight = new Set<Work>();
  #accepted = 0;
  #ended = 0;
  #bytes = 0;
  #dropped = 0;

  constructor(
    readonly sidecar: Sidecar,
    private readonly lane: Lane<Item>,
  ) {
    this.#observations
      .pipe(mergeMap((observation) => this.#deliver(observation), lane.inFlight))
      .subscribe(({ json }) => {
        this.#bytes -= json.length;
        this.#ended$.next(++this.#ended);
        if (this.#ended === this.#accepted) this.#closeTally();
      });
  }

  get size(): number {
    return this.#accepted - this.#ended;
  }

  wants(point: string): boolean {
    return this.sidecar.offer?.announced.observes?.includes(point) ?? true;
  }

  add(observation: Item): void {
    const { queued, bytes } = observerLimits;
    if (this.sidecar.stopReason) return this.#drop('it has stopped');
    if (this.size >= queued || this.#bytes > bytes) {
      this.lane.overflowed?.(this.sidecar, observation);
      return this.#drop(`its queue is full, at ${queued} ${this.lane.noun} or ${formatBytes(bytes)}`);
    }
    this.#accepted++;
    this.#bytes += observation.json.length;
    this.#observations.next(observation);
  }

  /** Resolves when all that is queued now has been delivered or lost. */
  async flush(): Promise<void> {
    const target = this.#accepted;
    if (this.#ended < target) await firstValueFrom(this.#ended$.pipe(filter((ended) => ended >= target)));
  }

  async #deliver(observation: Item): Promise<Item> {
    const { point, timeoutMs, call } = observation;
    const { sidecar, lane } = this;
    const request = { what: lane.what(point), timeoutMs, required: true };
    let peer = sidecar.peerForObservations();
    if (!peer) {
      await sidecar.whenUp(request, call).catch(() => {});
      peer = sidecar.peerForObservations();
    }
    if (!peer) {
      this.#drop('it is down');
      return observation;
    }

    const work = sidecar.beginUnattended(call, request);
    work.isExcused = this.#isWaitingForHost;
    this.#inFlight.add(work);
    await lane.send(peer, observation, work).catch((error: PillionError) => sidecar.warn(error));
    work.finish();
    this.#inFlight.delete(work);
    // An observer may take them one at a time: waiting behind this one does not count against the others.
    for (const other of this.#inFlight) other.renew();
    return observation;
  }

  /** For a person's answer or a migration, with the later observations behind it. */
  readonly #isWaitingForHost = () => [...this.#inFlight].some(({ isPaused }) => isPaused);

  /** The first loss is reported at once, and the number lost when the queue has caught up. */
  #drop(why: string): void {
    if (this.#dropped++ === 0) this.#report(`is losing ${this.lane.noun}: ${why}`);
  }

  #closeTally(): void {
    if (this.#dropped > 1) this.#report(`has lost ${this.#dropped} ${this.lane.noun}`);
    this.#dropped = 0;
  }

  #report(what: string): void {
    const extension = this.sidecar.id;
    this.sidecar.warn(
      new PillionError(this.lane.code, {
        extension,
        message: `"${extension}" ${what}.`,
        hint: 'An observer must keep up with the host, which never waits for it. Do slow work in the background.',
        details: { dropped: this.#dropped },
      }),
    );
  }
}
