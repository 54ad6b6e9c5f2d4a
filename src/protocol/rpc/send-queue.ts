import type { Connection } from './connection.js';
import { PillionError } from '../../base/errors.js';
import { formatBytes, MiB } from '../../base/limits.js';
import { WireError } from './wire-errors.js';
import { hostClock } from '../../base/host-clock.js';

const queueLimits = { waiting: 10_000, bytes: 128 * MiB } as const;

// On the system's clock: these waits are for a pipe, and a test's clock may never move.
/** A place may come free with no answer to show it: when a notification's handler ends. */
const RETRY_MS = 5;
/** A peer that leaves a probe unanswered this long is not one that refuses at once when it is full. */
const PROBE_MS = 1_000;

/** How to pace the notifications of a peer that drops them while all of its places are taken. */
export interface Pacing {
  readonly places: number;
  /** A request with no effect. */
  readonly probe: { readonly method: string; readonly paramsJson: string };
}

export interface QueuedRequest {
  /** Rejects as the connection's own request does, but never because the peer is busy. */
  readonly answer: Promise<unknown>;
  /** Absent while it waits for a place. */
  readonly id: number | undefined;
  /** Returns whether the peer may still be at work on it. */
  abandon(error: Error): boolean;
}

interface Message {
  readonly method: string;
  readonly paramsJson: string;
  readonly order: number;
  resolve(this: void, answer?: unknown): void;
  reject(this: void, error: unknown): void;
}

interface Request extends Message, QueuedRequest {
  id: number | undefined;
  abandonedWith?: Error;
  sent(id: number): void;
}

/**
 * Sends a peer no more than it takes. A request that it refuses as busy has not been served, so that waits for a place
 * and is sent again. A notification gets no refusal, so it is sent only when a place is known to be free.
 */
export class SendQueue {
  pacing: Pacing | undefined;

  /** Oldest first. They go before any notification: a caller waits for each. */
  readonly #requests: Request[] = [];
  readonly #notifications: Message[] = [];
  #bytes = 0;
  #order = 0;
  /** At most this many of the peer's places are taken. */
  #taken = 0;
  /** The request that was written last, unless a notification has followed it. */
  #lastId: number | undefined;
  #probe: 'none' | 'pending' | 'overdue' = 'none';
  #answersProbes = false;
  /** It has refused something since the last time that nothing waited. */
  #isFull = false;
  #retry: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(
    private readonly connection: Connection,
    private readonly extension: string,
    private readonly busyCode: number | undefined,
  ) {}

  /** @param sent Hears the id of each attempt. */
  request(method: string, paramsJson: string, sent: (id: number) => void): QueuedRequest {
    let resolve!: Message['resolve'];
    let reject!: Message['reject'];
    const answer = new Promise((...settlers) => ([resolve, reject] = settlers));
    const abandon = (error: Error) => {
      request.abandonedWith = error;
      if (request.id !== undefined) return this.connection.abandon(request.id, error);
      const place = this.#requests.indexOf(request);
      if (place >= 0) this.#dequeue(this.#requests, place).reject(error);
      return false;
    };
    const order = ++this.#order;
    const request: Request = {
      method,
      paramsJson,
      order,
      resolve,
      reject,
      sent,
      id: undefined,
      answer,
      abandon,
    };
    if (this.#requests.length > 0 || this.#isHeld) this.#enqueue(this.#requests, request);
    else this.#send(request);
    return request;
  }

  /** Resolves when it is written. */
  notify(method: string, paramsJson: string): Promise<unknown> {
    return new Promise((resolve, reject) => {
      this.#enqueue(this.#notifications, { method, paramsJson, order: ++this.#order, resolve, reject });
      this.#advance(0);
    });
  }

  close(error: PillionError): void {
    this.#isClosed = true;
    clearTimeout(this.#retry);
    for (const message of [...this.#requests.splice(0), ...this.#notifications.splice(0)])
      message.reject(error);
  }

  /** A request written after a probe could take the place that the probe has found. */
  get #isHeld(): boolean {
    return this.#probe === 'pending' && this.#answersProbes && !this.#isClosed;
  }

  #send(request: Request): void {
    const id = this.connection.nextId;
    try {
      this.#write(request).then(
        (answer) => {
          request.resolve(answer);
          this.#answered(id);
        },
        (error: unknown) => {
          if (!this.#isBusy(error)) request.reject(error);
          else if (request.abandonedWith) request.reject(request.abandonedWith);
          else {
            request.id = undefined;
            this.#enqueue(this.#requests, request);
          }
          this.#failed(id, error);
        },
      );
      request.sent((request.id = id));
    } catch (error) {
      request.reject(error);
    }
  }

  #write({ method, paramsJson }: Pacing['probe']): Promise<unknown> {
    const id = this.connection.nextId;
    const answer = this.connection.request(method, paramsJson);
    this.#taken++;
    this.#lastId = id;
    return answer;
  }

  /** One that was given up may still have its place. */
  #failed(id: number, error: unknown): void {
    if (this.#isBusy(error)) {
      this.#taken--;
      this.#isFull = true;
      this.#retryLater();
    } else if (error instanceof WireError) this.#answered(id);
    else this.#advance(0);
  }

  #answered(id: number): void {
    this.#taken--;
    if (this.pacing && id === this.#lastId) this.#taken = Math.min(this.#taken, this.pacing.places - 1);
    // A peer gives a place back just after its answer. With no other free, a notification could get there first.
    if (this.#isFull && this.#requests.length === 0) this.#retryLater();
    else this.#advance(1);
  }

  #retryLater(): void {
    if (this.#isClosed) return;
    this.#retry ??= setTimeout(() => {
      this.#retry = undefined;
      this.#advance(1);
    }, RETRY_MS);
  }

  /** @param places How many of the requests that were refused to try again. */
  #advance(places: number): void {
    const requests = this.#requests;
    const notifications = this.#notifications;
    if (requests.length + notifications.length === 0) return void (this.#isFull = false);
    const mayNotify = () => !this.#isFull || (requests.length === 0 && !this.#retry);
    while (notifications.length > 0 && mayNotify() && this.#hasPlace)
      this.#notify(this.#dequeue(notifications));
    if (this.#isHeld) return;
    for (let left = this.#isFull ? places : requests.length; left > 0 && requests.length > 0; left--)
      this.#send(this.#dequeue(requests));
    if (requests.length > 0) this.#retryLater();
    else if (notifications.length > 0 && this.#probe === 'none' && mayNotify()) this.#sendProbe();
  }

  get #hasPlace(): boolean {
    return !this.pacing || this.#taken < this.pacing.places || this.#probe === 'overdue';
  }

  #notify({ method, paramsJson, resolve, reject }: Message): void {
    try {
      this.connection.notify(method, paramsJson);
      this.#taken++;
      this.#lastId = undefined;
      resolve();
    } catch (error) {
      reject(error);
    }
  }

  #sendProbe(): void {
    const id = this.connection.nextId;
    const giveUp = hostClock.setTimeout(() => {
      this.#probe = 'overdue';
      this.connection.unhurry(id);
      this.#advance(1);
    }, PROBE_MS);
    const ended = (error?: unknown) => {
      hostClock.clearTimeout(giveUp);
      if (error !== undefined && !(error instanceof WireError)) return this.#dropNotifications(error);
      this.#probe = 'none';
      this.#answersProbes = true;
      if (error === undefined) this.#answered(id);
      else this.#failed(id, error);
    };
    this.#probe = 'pending';
    new Promise((resolve) => resolve(this.#write((this.pacing as Pacing).probe))).then(() => ended(), ended);
  }

  /** Nothing can be written. */
  #dropNotifications(error: unknown): void {
    this.#probe = 'none';
    while (this.#notifications.length > 0) this.#dequeue(this.#notifications).reject(error);
    this.#advance(1);
  }

  #enqueue<T extends Message>(queue: T[], message: T): void {
    const { extension } = this;
    const { waiting, bytes } = queueLimits;
    if (queue.length >= waiting || this.#bytes > bytes) {
      return message.reject(
        new PillionError('EXTENSION_BUSY', {
          extension,
          message: `"${extension}" is busy, and ${waiting} calls or ${formatBytes(bytes)} are waiting for it already.`,
          hint: 'Make fewer calls at once.',
        }),
      );
    }
    this.#bytes += message.paramsJson.length;
    queue.splice(queue.findLastIndex(({ order }) => order < message.order) + 1, 0, message);
  }

  #dequeue<T extends Message>(queue: T[], place = 0): T {
    const [message] = queue.splice(place, 1) as [T];
    this.#bytes -= message.paramsJson.length;
    return message;
  }

  #isBusy(error: unknown): boolean {
    return error instanceof WireError && error.code === this.busyCode;
  }
}
