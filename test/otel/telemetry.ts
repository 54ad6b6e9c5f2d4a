import { context, metrics, trace } from '@opentelemetry/api';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { onTestFinished } from 'vitest';

class OnDemand extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

/** Registers the real SDK, until the test ends. */
export function telemetry() {
  const exporter = new InMemorySpanExporter();
  const reader = new OnDemand();
  const begun = [];
  const processor = Object.assign(new SimpleSpanProcessor(exporter), { onStart: (it) => begun.push(it) });
  new NodeTracerProvider({ spanProcessors: [processor] }).register({ propagator: null });
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
  onTestFinished(() => [trace, metrics, context].forEach((api) => api.disable()));

  const spans = () => exporter.getFinishedSpans();
  const span = (name) => spans().findLast((it) => it.name === name)!;
  const linesBelow = (parent, indent) =>
    spans()
      .filter((it) => it.parentSpanContext?.spanId === parent.spanContext().spanId)
      .flatMap((it) => [indent + it.name, ...linesBelow(it, `${indent}  `)]);
  return {
    spans,
    span,
    open: () => begun.filter(({ ended }) => !ended).map(({ name }) => name),
    /** The spans below the last of this name, in the order of their ends. */
    outline: (name) => linesBelow(span(name), ''),
    traceparent: (name) => `00-${span(name).spanContext().traceId}-${span(name).spanContext().spanId}-01`,
    within: (name, run) =>
      trace.getTracer('test').startActiveSpan(name, async (own) => {
        try {
          return await run();
        } finally {
          own.end();
        }
      }),
    /** A metric's series, each as its attributes and its value or count. */
    series: async (name) => {
      const all = (await reader.collect()).resourceMetrics.scopeMetrics.flatMap((it) => it.metrics);
      const points = all.find(({ descriptor }) => descriptor.name === name)?.dataPoints ?? [];
      return points.map(({ attributes, value }) => ({ ...attributes, value: value.count ?? value }));
    },
  };
}
