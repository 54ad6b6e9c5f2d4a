import { setMaxListeners } from 'node:events';
import { firstValueFrom, from, Subject, takeUntil } from 'rxjs';
import { timeOwed, type FullClock } from '../base/clock.js';
import type { PillionError } from '../base/errors.js';
import { wireLimits } from '../base/limits.js';
import type { Progress } from '../contract/schemas/contributions.js';
import type { Span } from './spans.js';

const NO_WORK: readonly Work[] = [];

/** One use of the host, from its first step to its last: an intercept, a stream or an observation. */
export class Call {
  /** Set once the call has taken one. */
  generation: { readonly number: number } | undefined;
  /** When it began to wait for a restart, so that a later step does not wait all over again. */
  waitingSince: number | undefined;
  /** How far a stream has come. */
  progress: { readonly began: number; chunks: number } | undefined;
  /** The caller's name for it. */
  callId: string | undefined;
  onProgress: ((progress: Progress) => void) | undefined;
  /** While somebody follows it: the innermost of its spans that is open. */
  span: Span | undefined;
  failure: PillionError | undefined;
  /** Fails with `failure`, so `takeUntil` ends a wait with that. */
  readonly aborted$ = new Subject<never>();
  /** The work that waits for this call, through a service. Its deadline pauses with this one's. */
  outer: readonly Work[] = NO_WORK;
  /** Those begun so far, which an abort abandons. */
  readonly works: Work[] = [];

  /** @param depth How many hooks, through the services that they called, led to this call. */
  constructor(
    readonly scope?: string,
    readonly meta?: unknown,
    readonly depth = 0,
  ) {}

  abort(error: PillionError): void {
    if (this.failure) return;
    this.failure = error;
    for (const work of this.works) work.abandon(error);
    this.aborted$.error(error);
  }

  /** Waits for the host's own code, which knows nothing of an abort. */
  unlessAborted<T>(answer: T | Promise<T>): T | Promise<T> {
    return answer instanceof Promise ? firstValueFrom(from(answer).pipe(takeUntil(this.aborted$))) : answer;
  }
}

/** One sidecar's part in a call, under a deadline that can be paused. */
export class Work {
  failure: PillionError | undefined;
  /** Whoever carries the work out stops it here. */
  onAbandon: ((error: PillionError) => void) | undefined;
  /** Told once, when the work ends in any way. */
  onFinish: Set<() => void> | undefined;
  /** Asked when the time is up. If the delay is not this work's own, it gets the whole timeout again. */
  isExcused: (() => boolean) | undefined;
  /** It only asks whether the sidecar is there, so its answer is no progress. */
  isProbe = false;

  #timer: unknown;
  #expiresAt: number;
  #postponed = false;
  #pauses = 0;
  #pausedAt = 0;
  #finished = false;
  #controller: AbortController | undefined;

  constructor(
    readonly call: Call,
    readonly timeoutMs: number,
    private readonly clock: FullClock,
    private readonly timedOut: () => PillionError,
  ) {
    this.#expiresAt = clock.now() + timeoutMs;
    this.#arm(timeoutMs);
    call.works.push(this);
  }

  /** Aborts when the work is given up. It does not when the work ends well. */
  get signal(): AbortSignal {
    if (!this.#controller) {
      this.#controller = new AbortController();
      // Each request that the sidecar makes for this work may listen.
      setMaxListeners(wireLimits.concurrentRequests, this.#controller.signal);
      if (this.failure) this.#controller.abort(this.failure);
    }
    return this.#controller.signal;
  }

  get isFinished(): boolean {
    return this.#finished;
  }

  get isPaused(): boolean {
    return this.#pauses > 0;
  }

  abandon(error: PillionError): void {
    if (this.#finished) return;
    this.failure = error;
    this.finish();
    this.onAbandon?.(error);
    this.#controller?.abort(error);
  }

  finish(): void {
    if (this.#finished) return;
    this.#finished = true;
    if (this.#timer !== undefined) this.clock.clearTimeout(this.#timer);
    this.#timer = undefined;
    this.onFinish?.forEach((listener) => listener());
  }

  /** Stops the deadline until as many `resume` calls have followed. */
  pause(): void {
    if (this.#pauses++ === 0) this.#pausedAt = this.clock.now();
  }

  resume(): void {
    if (--this.#pauses > 0 || this.#finished) return;
    const now = this.clock.now();
    this.#expiresAt += now - this.#pausedAt;
    this.#postponed = true;
    if (this.#timer === undefined) this.#arm(this.#expiresAt - now);
  }

  /** Gives the whole timeout again. The timer is not touched, so this is cheap enough for every chunk. */
  renew(): void {
    this.#expiresAt = (this.#pauses > 0 ? this.#pausedAt : this.clock.now()) + this.timeoutMs;
    this.#postponed = true;
  }

  #arm(ms: number): void {
    this.#postponed = false;
    this.#timer = this.clock.setTimeout(() => this.#expire(), Math.max(0, ms));
  }

  #expire(): void {
    this.#timer = undefined;
    if (this.#pauses > 0) return;
    if (this.isExcused?.()) this.renew();
    const left = this.#postponed ? this.#expiresAt - this.clock.now() : 0;
    const owed = timeOwed(this.timeoutMs, this.clock);
    if (left > 0) this.#arm(left);
    else if (owed > 0) this.#arm(owed);
    else this.abandon(this.timedOut());
  }
}

/** Pauses these, and all work that waits for them through a service, until what it returns is called. */
export function pauseNested(works: readonly Work[]): () => void {
  const paused = new Set(works);
  // A set's iterator also visits what is added, so this reaches the outermost call.
  for (const { call } of paused) for (const outer of call.outer) paused.add(outer);
  for (const work of paused) work.pause();
  return () => {
    for (const work of paused) work.resume();
    paused.clear();
  };
}

/** Ends two pauses as one. */
export function both(resume: () => void, resumeOther: () => void): () => void {
  return () => {
    resume();
    resumeOther();
  };
}
