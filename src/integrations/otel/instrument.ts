import { trace, type Meter, type Tracer } from '@opentelemetry/api';
import * as z from 'zod/mini';
import { checkOptions, invalidOptions, options } from '../../base/options.js';
import { ValueRedactor } from '../../base/value-redactor.js';
import type { Host } from '../../host/api.js';
import { introspection, type Introspection } from '../../host/introspection.js';
import { observeCalls } from './calls.js';
import { Lifecycle } from './lifecycle.js';
import { Metrics, SCOPE } from './metrics.js';

export interface InstrumentOptions {
  /** Makes the spans. Default: the global provider's. */
  readonly tracer?: Tracer;
  /** Makes the metrics. Default: the global provider's. */
  readonly meter?: Meter;
  /** Also records inputs, outputs, scopes, reasons and the messages of errors, with secrets redacted. Default: `false`. */
  readonly payloads?: boolean;
}

const withMethod = (name: string, what: string) =>
  z.custom((it) => typeof (it as Record<string, unknown> | null)?.[name] === 'function', `expected ${what}`);

const schema = options({
  tracer: withMethod('startSpan', 'a Tracer, as from getTracer() of a provider'),
  meter: withMethod('createHistogram', 'a Meter, as from getMeter() of a provider'),
  payloads: z.boolean(),
});

/**
 * Reports a host's calls, starts and reloads to OpenTelemetry, until the host stops or what this returns is called.
 *
 * @example
 * const host = createHost({ extensions: ['./guard'] });
 * instrument(host);
 * await host.start();
 */
export function instrument(
  host: Pick<Host, 'events$' | 'snapshot'>,
  given: InstrumentOptions = {},
): () => void {
  const inner = (host as { [introspection]?: Introspection } | undefined)?.[introspection];
  if (!inner)
    throw invalidOptions('instrument: expected the object that createHost() returned, not a pin or a copy');
  checkOptions(schema, given, 'instrument');
  const payloads = given.payloads ? new ValueRedactor(inner.createRedactor()) : undefined;
  const metrics = new Metrics(given.meter, {
    extensions: () => host.snapshot().extensions,
    backlogs: inner.backlogs,
  });
  const telemetry = { tracer: given.tracer ?? trace.getTracer(SCOPE), metrics, payloads };
  const lifecycle = new Lifecycle(telemetry);

  const stopObserving = inner.spans.observe(observeCalls(telemetry));
  const subscription = host.events$.subscribe((event) =>
    inner.spans.contain(lifecycle, () => {
      // New sidecars bring their own secrets.
      if (payloads && event.type === 'reload.state' && event.state === 'staging')
        payloads.redact = inner.createRedactor();
      lifecycle.hear(event);
    }),
  );
  subscription.add(() => {
    stopObserving();
    inner.spans.contain(lifecycle, () => lifecycle.close());
    metrics.close();
  });
  return () => subscription.unsubscribe();
}
