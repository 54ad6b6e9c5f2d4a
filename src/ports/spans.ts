import { messageOf, PillionError } from '../base/errors.js';
import type { TraceContext } from '../contract/trace-context.js';
import type { ExtensionDescriptor } from './descriptor.js';
import type { HookResult } from './peer.js';

/** The sidecar that does a part of a call. */
export interface SpanSidecar {
  readonly id: string;
  readonly key: string;
  readonly spec: { readonly extension: ExtensionDescriptor };
}

export type WaitReason = 'start' | 'restart' | 'handover' | 'wake' | 'queue';

/** An `input` or `output` is the live value, secrets and all. Whoever keeps one serializes it at once. */
export type SpanStart =
  /** One use of the host. `name` is the point, the event's kind, the model or the contribution, as the caller gave it. */
  | {
      readonly type: 'call';
      readonly method: 'intercept' | 'emit' | 'publish' | 'invoke' | 'stream';
      readonly name: string;
      readonly kind?: string;
      readonly operation?: string;
      readonly scope?: string;
      readonly callId?: string;
      /** Above 0, a service handler or a tool of the host's has made it, within another call. */
      readonly depth: number;
      readonly input: unknown;
    }
  | { readonly type: 'wait'; readonly reason: WaitReason; readonly sidecar?: SpanSidecar }
  /** One pass along a hook point's route. */
  | { readonly type: 'round'; readonly point: string; readonly recheck: boolean; readonly input: unknown }
  /** One extension's turn in a round. One that is absent has no sidecar. */
  | {
      readonly type: 'hook';
      readonly point: string;
      readonly extension: string;
      readonly phase: 'chain' | 'slot';
      readonly recheck: boolean;
      readonly sidecar?: SpanSidecar;
    }
  /** The host's own verdict on a tool call. */
  | { readonly type: 'permit'; readonly recheck: boolean }
  /** The contributor's own work, on the final input. The host's own has no sidecar. */
  | {
      readonly type: 'run';
      readonly kind: string;
      readonly id: string;
      readonly operation: string;
      readonly sidecar?: SpanSidecar;
      readonly input: unknown;
    }
  /** A sidecar's call to the host. Its parent is the work that caused it, if that is known. */
  | { readonly type: 'service'; readonly method: string; readonly sidecar: SpanSidecar }
  /** A request of another program's, which the host serves. The calls for it are made within it, with no parent. */
  | {
      readonly type: 'request';
      readonly method: string;
      readonly name: string;
      readonly remote?: TraceContext;
    };

export interface SpanEnd {
  /** It failed. That of a hook whose round went on says why it was passed over; `ABORTED`, that the caller left. */
  readonly error?: PillionError;
  /** Of a hook, a round and a permit. */
  readonly decision?: HookResult['decision'];
  readonly reason?: string;
  /** The answer of a call or a run, or the payload that a hook has replaced. */
  readonly output?: unknown;
  /** Of a call that came as far as to take one. */
  readonly generation?: number;
  /** What the name in a call turned out to mean, or what a run's peer calls it. */
  readonly target?: { readonly id: string; readonly extension?: string };
}

/** An observer's own record of one span. */
export interface SpanListener {
  /** Called once, after the `end` of each of its parts. A service call or a nested call may outlast its parent. */
  end(end: SpanEnd): void;
  /** Hears each item of a call that streams. */
  item?(item: unknown): void;
  /** For the requests that this span, or a part of it without one of its own, sends to a sidecar. */
  traceContext?(): TraceContext | undefined;
  /** Calls `run` at once, with this span as the active one. `run` is code of the host's, and does not throw. */
  within?(run: () => void): void;
}

/**
 * Is told of a span as it begins: that of a call synchronously, in its caller's async context.
 * If it returns nothing, it hears of none of the span's parts either.
 */
export type SpanObserver<Listener extends SpanListener = SpanListener> = (
  start: SpanStart,
  parent: Listener | undefined,
) => Listener | undefined;

/** A call, as far as spans go: `span` is the innermost that is open. */
interface Followed {
  span: Span | undefined;
}

/** Those who follow the calls of one host. */
export class Spans {
  /** Absent while nobody listens, so that `spans.active?.begin(…)` does not even make its arguments. */
  active: Spans | undefined;
  readonly #observers = new Set<SpanObserver>();
  readonly #reported = new WeakSet<object>();

  constructor(private readonly warn: (error: PillionError) => void) {}

  /** Until what it returns is called. Spans that are open by then are still told of their end. */
  observe<Listener extends SpanListener>(observer: SpanObserver<Listener>): () => void {
    const own: SpanObserver = (start, parent) => observer(start, parent as Listener | undefined);
    this.#observers.add(own);
    this.active = this;
    return () => {
      this.#observers.delete(own);
      if (this.#observers.size === 0) this.active = undefined;
    };
  }

  /** Begins the outermost span of `call`. @param cause The span of another call, that has led to this one. */
  begin(call: Followed, start: SpanStart, cause?: Span): Span {
    const parents = [...this.#observers].map((it) => [it, cause?.listeners.get(it)] as const);
    return (call.span = new Span(this, call, start, parents));
  }

  /** A fault of an observer's is none of the call's. Its first is reported. */
  contain<T>(observer: object, run: () => T): T | undefined {
    try {
      return run();
    } catch (cause) {
      if (this.#reported.has(observer)) return undefined;
      this.#reported.add(observer);
      const hint =
        'The fault is in the tracer or the inspector. Calls go on, and their traces may have gaps.';
      const message = `An observer of the host's calls failed: ${messageOf(cause)}`;
      this.warn(new PillionError('LISTENER_FAILED', { message, hint, cause }));
      return undefined;
    }
  }
}

/** A call or a part of it, while somebody follows it. */
export class Span {
  readonly listeners = new Map<SpanObserver, SpanListener>();
  /** Given to `end`. */
  target: SpanEnd['target'];
  readonly #open = new Set<Span>();
  #hasEnded = false;

  constructor(
    private readonly spans: Spans,
    private readonly call: Followed,
    start: SpanStart,
    parents: Iterable<readonly [SpanObserver, SpanListener | undefined]>,
    private readonly parent?: Span,
  ) {
    for (const [observer, theirs] of parents) {
      const listener = spans.contain(observer, () => observer(start, theirs));
      if (listener) this.listeners.set(observer, listener);
    }
  }

  /** Begins a part, which is the call's `span` until it ends. */
  begin(start: SpanStart): Span {
    return (this.call.span = this.#part(start));
  }

  /** Begins a part that has none of its own. */
  wait(reason: WaitReason, sidecar?: SpanSidecar): Span {
    return this.#part({ type: 'wait', reason, sidecar });
  }

  /** Only the first counts. Parts that are still open end with it. */
  end(end: SpanEnd = {}): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    for (const part of this.#open) part.end({ error: end.error });
    const { parent, target } = this;
    if (parent) parent.#open.delete(this);
    if (parent && this.call.span === this) this.call.span = parent;
    const whole = target ? { ...end, target } : end;
    this.#tell((listener) => listener.end(whole));
  }

  /** Ends as `work` does, before anyone else who waits for that goes on. */
  endWith<T>(work: Promise<T>, endOf: (value: T) => SpanEnd = (output) => ({ output })): Promise<T> {
    work.then(
      (value) => this.end(endOf(value)),
      (error: PillionError) => this.end({ error }),
    );
    return work;
  }

  item(item: unknown): void {
    this.#tell((listener) => listener.item?.(item));
  }

  get traceContext(): TraceContext | undefined {
    for (const [observer, listener] of this.listeners) {
      const context = this.spans.contain(observer, () => listener.traceContext?.());
      if (context) return context;
    }
    return this.parent?.traceContext;
  }

  /** Runs code of the host's own, exactly once, so that the spans which that makes are nested in this one. */
  within<T>(run: () => T): T {
    let outcome: { value: T } | { thrown: unknown } | undefined;
    let enter = () => {
      try {
        outcome ??= { value: run() };
      } catch (thrown) {
        outcome = { thrown };
      }
    };
    for (const [observer, listener] of this.listeners) {
      const inner = enter;
      enter = () => {
        this.spans.contain(observer, () => listener.within?.(inner));
        if (!outcome) inner();
      };
    }
    enter();
    if ('thrown' in outcome!) throw outcome.thrown;
    return outcome!.value;
  }

  #part(start: SpanStart): Span {
    const part = new Span(this.spans, this.call, start, this.#hasEnded ? [] : this.listeners, this);
    this.#open.add(part);
    return part;
  }

  #tell(tell: (listener: SpanListener) => void): void {
    for (const [observer, listener] of this.listeners) this.spans.contain(observer, () => tell(listener));
  }
}
