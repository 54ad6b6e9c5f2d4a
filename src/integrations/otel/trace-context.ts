// Always W3C's, whatever propagator the host has: that is what MCP, hook commands and the SDK are promised.
// Baggage stays in the host, since it may hold what is not for a stranger's extension.
import { createTraceState, isSpanContextValid, trace, type Context } from '@opentelemetry/api';
import type { TraceContext } from '../../contract/trace-context.js';

export function traceContextOf(context: Context): TraceContext | undefined {
  const span = trace.getSpanContext(context);
  if (!span || !isSpanContextValid(span)) return undefined;
  const traceparent = `00-${span.traceId}-${span.spanId}-${span.traceFlags.toString(16).padStart(2, '0')}`;
  const tracestate = span.traceState?.serialize();
  return tracestate ? { traceparent, tracestate } : { traceparent };
}

/** The trace context must have been checked. */
export function withRemoteParent(context: Context, { traceparent, tracestate }: TraceContext): Context {
  const [, traceId = '', spanId = '', flags = ''] = traceparent.split('-');
  const traceState = tracestate === undefined ? undefined : createTraceState(tracestate);
  const traceFlags = Number.parseInt(flags, 16);
  return trace.setSpanContext(context, { traceId, spanId, traceFlags, traceState, isRemote: true });
}
