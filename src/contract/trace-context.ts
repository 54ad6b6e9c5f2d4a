/** W3C Trace Context, by the names of its headers. */
export interface TraceContext {
  readonly traceparent: string;
  readonly tracestate?: string;
}
