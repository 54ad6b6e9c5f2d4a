import type { TraceContext } from '../../contract/trace-context.js';
import { introspection, type Introspection } from '../../host/introspection.js';
import type { Spans } from '../../ports/spans.js';
import type { MountCallOptions } from '../kinds/host-with.js';
import { mcpMethods } from '../kinds/mcp-methods.js';
import type { Leg } from './caller.js';

/** A later version may add fields. An id of zeros is none. */
const TRACEPARENT = /^(?!ff)[\da-f]{2}(-(?!0{32})[\da-f]{32}-(?!0{16})[\da-f]{16}-[\da-f]{2})(?:-|$)/;
/** What W3C asks everyone to pass on. It may become a header or a variable. */
const TRACESTATE = /^[\x20-\x7e]+$/;
const TRACESTATE_LENGTH = 512;

/** What a request asks for. */
export type Subject = readonly [kind: keyof typeof mcpMethods, name: string, args?: unknown];

type Work<T> = (options: MountCallOptions) => Promise<T>;

/** Continues the traces of clients. A host that is not traced passes a client's context on as it came. */
export class Traces {
  readonly #spans: Spans | undefined;
  /** By call id. */
  readonly #passing = new Map<string | undefined, TraceContext>();
  #stopPassing: (() => void) | undefined;

  constructor(host: object) {
    this.#spans = (host as { [introspection]?: Introspection })[introspection]?.spans;
  }

  continued<T>({ _meta }: Leg, subject: Subject, work: Work<T>): Work<T> {
    const spans = this.#spans;
    const remote = _meta && traceContextIn(_meta);
    if (!spans || !(remote ?? spans.active)) return work;
    const start = { type: 'request', method: mcpMethods[subject[0]], name: subject[1], remote } as const;
    return (options) => {
      const done = remote && this.#pass(spans, options.callId, remote);
      const span = spans.begin({ span: undefined }, start);
      return span.endWith(span.within(async () => work(options))).finally(done);
    };
  }

  /** A tracer's context for a hook or a run is nearer to the request than this one for the call, and so wins. */
  #pass(spans: Spans, callId: string | undefined, remote: TraceContext): () => void {
    const passing = this.#passing.set(callId, remote);
    this.#stopPassing ??= spans.observe((start) => {
      const context = start.type === 'call' ? passing.get(start.callId) : undefined;
      return context && { end() {}, traceContext: () => context };
    });
    return () => {
      passing.delete(callId);
      if (passing.size > 0) return;
      this.#stopPassing?.();
      this.#stopPassing = undefined;
    };
  }
}

function traceContextIn({ traceparent, tracestate }: Record<string, unknown>): TraceContext | undefined {
  const fields = typeof traceparent === 'string' ? TRACEPARENT.exec(traceparent)?.[1] : undefined;
  if (fields === undefined) return undefined;
  const hasState =
    typeof tracestate === 'string' && tracestate.length <= TRACESTATE_LENGTH && TRACESTATE.test(tracestate);
  return { traceparent: `00${fields}`, ...(hasState && { tracestate }) };
}
