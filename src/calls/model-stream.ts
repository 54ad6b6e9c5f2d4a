import { Observable, type Subscription } from 'rxjs';
import { abortError, PillionError } from '../base/errors.js';
import type { Chunk } from '../contract/schemas/provider.js';
import type { Demand } from './ordered-chunks.js';

/**
 * A model's answer, or the items of an operation that streams. It starts when it is subscribed to or iterated, and has one consumer.
 * `for await` holds the provider back to the reader's pace; a subscriber gets chunks as they come.
 */
export class ModelStream<T = Chunk> extends Observable<T> implements AsyncIterable<T> {
  readonly #take: (demand: Demand) => Observable<T>;
  readonly #signal: AbortSignal | undefined;

  /** @internal */
  constructor(open: (demand: Demand) => Observable<T>, signal?: AbortSignal) {
    let taken = false;
    const take = (demand: Demand) =>
      new Observable<T>((subscriber) => {
        if (taken) throw alreadyConsumed();
        taken = true;
        return open(demand).subscribe(subscriber);
      });
    super((subscriber) => take({ lastBytes: 0 }).subscribe(subscriber));
    this.#take = take;
    this.#signal = signal;
  }

  [Symbol.asyncIterator](): AsyncIterableIterator<T> {
    return new ChunkIterator(this.#take, this.#signal);
  }
}

function alreadyConsumed(): PillionError {
  return new PillionError('STREAM_CONSUMED', {
    message: 'This stream already has its one consumer.',
    hint: "Call stream() again for a new answer, or share one with RxJS's share().",
  });
}

type Result<T> = IteratorResult<T, undefined>;
const DONE: Result<never> = { done: true, value: undefined };

/** Not an async generator: `return()` must cancel at once, even while a `next()` is waiting. */
class ChunkIterator<T> implements AsyncIterableIterator<T> {
  readonly #demand: Demand = { lastBytes: 0 };
  #subscription: Subscription | undefined;
  /** Read from the end of `#outgoing`, which is refilled from `#incoming`: a queue with no shifting. */
  #incoming: (readonly [T, number])[] = [];
  #outgoing: (readonly [T, number])[] = [];
  #backlog = 0;
  readonly #readers: { resolve(result: Result<T>): void; reject(error: unknown): void }[] = [];
  #end: { readonly error?: unknown } | undefined;

  constructor(
    private readonly take: (demand: Demand) => Observable<T>,
    private readonly signal: AbortSignal | undefined,
  ) {}

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<Result<T>> {
    if (!this.#end) this.#subscription ??= this.#subscribe();
    if (this.#outgoing.length === 0 && this.#incoming.length > 0) {
      [this.#outgoing, this.#incoming] = [this.#incoming.reverse(), []];
    }
    const buffered = this.#outgoing.pop();
    if (buffered) {
      // What arrived before a failure is still delivered, but not to a reader who has asked to stop.
      if (this.signal?.aborted) return this.#stop(Promise.reject(abortError(this.signal)));
      this.#setBacklog(-buffered[1]);
      return Promise.resolve({ done: false, value: buffered[0] });
    }
    if (!this.#end) return new Promise((resolve, reject) => this.#readers.push({ resolve, reject }));
    return this.#stop('error' in this.#end ? Promise.reject(this.#end.error) : Promise.resolve(DONE));
  }

  return(): Promise<Result<T>> {
    return this.#stop(Promise.resolve(DONE));
  }

  #subscribe(): Subscription {
    return this.take(this.#demand).subscribe({
      next: (value) => {
        const reader = this.#readers.shift();
        if (reader) return reader.resolve({ done: false, value });
        const bytes = this.#demand.lastBytes;
        this.#incoming.push([value, bytes]);
        this.#setBacklog(bytes);
      },
      error: (error: unknown) => {
        const reader = this.#readers.shift();
        reader?.reject(error);
        this.#finish(reader ? {} : { error });
      },
      complete: () => this.#finish({}),
    });
  }

  #setBacklog(change: number): void {
    this.#backlog += change;
    this.#demand.setBacklog?.(this.#backlog);
  }

  #finish(end: { error?: unknown }): void {
    this.#end = end;
    for (const reader of this.#readers.splice(0)) reader.resolve(DONE);
  }

  #stop(result: Promise<Result<T>>): Promise<Result<T>> {
    this.#subscription?.unsubscribe();
    this.#incoming = [];
    this.#outgoing = [];
    this.#finish({});
    return result;
  }
}
