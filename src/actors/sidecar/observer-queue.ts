import { filter, firstValueFrom, Subject, take, type Subscription } from 'rxjs';
import type { Sidecar } from './sidecar.js';
import type { Peer } from '../../ports/peer.js';
import { PillionError, type ErrorCode } from '../../base/errors.js';
import { formatBytes, MiB } from '../../base/limits.js';
import type { Call, Work } from '../../ports/work.js';

export interface Observation {
  /** The one that listened when it was made. */
  readonly sidecar: Sidecar;
  readonly point: string;
  readonly json: string;
  readonly timeoutMs: number;
  /** Its own, with the scope of the call that it reports. */
  readonly call: Call;
  /** The extension that made it, unless the host did. */
  readonly sender?: string;
}

export const observerLimits = {
  /** The host's share of one queue. */
  bytes: 64 * MiB,
  /** That of each extension, so that none uses up the room of another. */
  senderBytes: 16 * MiB,
  /** About what it takes to keep an item, besides its JSON. */
  overhead: 512,
  inFlight: 16,
} as const;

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
  overflowed?(item: Item): void;
}

export const observationLane: Lane<Observation> = {
  noun: 'observations',
  code: 'OBSERVATIONS_DROPPED',
  inFlight: observerLimits.inFlight,
  what: (point) => `an observation of "${point}"`,
  send: async (peer, { point, json }, work) => peer.hooks?.observe?.(point, json, work),
};

export interface QueueDeps<Item> {
  /** Who gets the item if it is sent now. */
  recipientOf(item: Item): Sidecar;
  /** Whether what is for it must wait, since a successor is on its way. */
  isHeldBack(sidecar: Sidecar): boolean;
  /** An item has ended or has run out of time, or a sidecar that was down has changed. */
  progressed(): void;
  /** It has ended an item in time. */
  handled(sidecar: Sidecar): void;
}

/** What one sidecar has been sent and has not answered. */
interface Flight {
  readonly sidecar: Sidecar;
  readonly works: Set<Work>;
  /** The last to end ran out of time, so the others are not worth a successor's wait. */
  isStalled: boolean;
}

const whyDown = ({ phase }: Sidecar) => (phase === 'resting' ? 'it could not be woken' : 'it has stopped');

/**
 * What one extension has yet to be told, in order, whichever of its processes is to hear it.
 * Adding never waits: when the queue is full, the newest is dropped.
 */
export class ObserverQueue<Item extends Observation = Observation> {
  /** By their numbers, from `#begun` on. */
  readonly #waiting = new Map<number, Item>();
  /** Counts all that were accepted and have ended, well or not. */
  readonly #ended$ = new Subject<number>();
  /** By sender. */
  readonly #bytes = new Map<string | undefined, number>();
  #flight: Flight | undefined;
  #awaitingReturn: Subscription | undefined;
  #accepted = 0;
  #begun = 0;
  #ended = 0;
  #dropped = 0;

  constructor(
    private readonly lane: Lane<Item>,
    private readonly deps: QueueDeps<Item>,
  ) {}

  /** Those that wait, and those that are being handled. */
  get size(): number {
    return this.#accepted - this.#ended;
  }

  get isEmpty(): boolean {
    return this.#ended === this.#accepted;
  }

  /** False if there was no room for it. */
  add(item: Item): boolean {
    const recipient = this.deps.recipientOf(item);
    // Not by way of the queue, which would be caught up, and report a new loss, after each.
    if (
      (recipient.state === 'stopped' || recipient.phase === 'resting') &&
      !this.deps.isHeldBack(recipient)
    ) {
      this.#drop(item, whyDown(recipient));
      return true;
    }
    const share = item.sender === undefined ? observerLimits.bytes : observerLimits.senderBytes;
    if ((this.#bytes.get(item.sender) ?? 0) >= share) {
      this.lane.overflowed?.(item);
      this.#drop(item, `its queue is full, at ${formatBytes(share)} from ${item.sender ?? 'the host'}`);
      return false;
    }
    this.#count(item, 1);
    this.#waiting.set(this.#accepted++, item);
    this.advance();
    return true;
  }

  /** Sends what may be sent. Call it whenever the recipients may have changed. */
  advance(): void {
    for (let item; (item = this.#waiting.get(this.#begun));) {
      const sidecar = this.deps.recipientOf(item);
      const peer = sidecar.peerForObservations();
      if (!this.#hasRoomFor(sidecar)) return;
      if (!peer && !sidecar.stopReason && sidecar.phase !== 'resting') return this.#awaitReturn(sidecar);
      this.#waiting.delete(this.#begun++);
      if (peer) void this.#deliver(item, sidecar, peer);
      else {
        this.#drop(item, whyDown(sidecar));
        this.#end(item);
      }
    }
  }

  /** Whether this sidecar is at work on an item, or is the only one that can take one that waits. */
  needs(sidecar: Sidecar): boolean {
    const flight = this.#flight?.sidecar === sidecar ? this.#flight : undefined;
    if (flight?.works.size) return !flight.isStalled;
    if (this.deps.isHeldBack(sidecar)) return false;
    for (const item of this.#waiting.values()) if (this.deps.recipientOf(item) === sidecar) return true;
    return false;
  }

  /** Resolves when all that is queued now has been delivered or lost. */
  async flush(): Promise<void> {
    const target = this.#accepted;
    if (this.#ended < target) await firstValueFrom(this.#ended$.pipe(filter((ended) => ended >= target)));
  }

  /** Another process begins only when the last has finished, or it would overtake that. */
  #hasRoomFor(sidecar: Sidecar): boolean {
    const flight = this.#flight;
    if (this.deps.isHeldBack(sidecar)) return false;
    if (flight?.sidecar === sidecar) return flight.works.size < this.lane.inFlight;
    return !flight?.works.size || flight.isStalled;
  }

  /** It has no deadline: the restart budget ends it. */
  #awaitReturn({ changes$, gate, isDormant }: Sidecar): void {
    this.#awaitingReturn?.unsubscribe();
    this.#awaitingReturn = changes$.pipe(take(1)).subscribe(() => this.deps.progressed());
    // Not within the turn of this queue, which the sidecar's news would enter again.
    if (isDormant) queueMicrotask(() => gate.wake());
  }

  async #deliver(item: Item, sidecar: Sidecar, peer: Peer): Promise<void> {
    const { lane, deps } = this;
    if (this.#flight?.sidecar !== sidecar) this.#flight = { sidecar, works: new Set(), isStalled: false };
    const flight = this.#flight;
    const { works } = flight;
    const work = sidecar.beginUnattended(item.call, {
      what: lane.what(item.point),
      timeoutMs: item.timeoutMs,
    });
    // For a person's answer or a migration, with the later observations behind it.
    work.isExcused = () => [...works].some(({ isPaused }) => isPaused);
    // A peer that cannot acknowledge writes on past the deadline, so the end of `send` would not tell.
    (work.onFinish ??= new Set()).add(() => {
      flight.isStalled = work.failure?.code === 'CALL_TIMEOUT';
      if (flight.isStalled) queueMicrotask(() => deps.progressed());
    });
    works.add(work);
    await lane.send(peer, item, work).catch((error: PillionError) => sidecar.warn(error));
    work.finish();
    works.delete(work);
    // An observer may take them one at a time: waiting behind this one does not count against the others.
    for (const other of works) other.renew();
    if (!work.failure) deps.handled(sidecar);
    this.#end(item);
    deps.progressed();
  }

  #count({ sender, json }: Item, sign: 1 | -1): void {
    this.#bytes.set(sender, (this.#bytes.get(sender) ?? 0) + sign * (json.length + observerLimits.overhead));
  }

  #end(item: Item): void {
    this.#count(item, -1);
    this.#ended$.next(++this.#ended);
    if (!this.isEmpty) return;
    if (this.#dropped > 1) this.#report(item, `has lost ${this.#dropped} ${this.lane.noun}`);
    this.#dropped = 0;
  }

  /** The first loss is reported at once, and the number lost when the queue has caught up. */
  #drop(item: Item, why: string): void {
    if (this.#dropped++ === 0) this.#report(item, `is losing ${this.lane.noun}: ${why}`);
  }

  #report(item: Item, what: string): void {
    const sidecar = this.deps.recipientOf(item);
    sidecar.warn(
      new PillionError(this.lane.code, {
        extension: sidecar.id,
        message: `"${sidecar.id}" ${what}.`,
        hint: 'An observer must keep up with the host, which never waits for it. Do slow work in the background.',
        details: { dropped: this.#dropped },
      }),
    );
  }
}
