import {
  SpanStatusCode,
  trace,
  type Attributes,
  type Context,
  type Span,
  type SpanOptions,
  type Tracer,
} from '@opentelemetry/api';
import { definedFields } from '../../base/collections.js';
import type { ValueRedactor } from '../../base/value-redactor.js';
import type { Duration, Metrics } from './metrics.js';

export interface Telemetry {
  readonly tracer: Tracer;
  readonly metrics: Metrics;
  /** Present if payloads are to be recorded. */
  readonly payloads: ValueRedactor | undefined;
}

export interface Failure {
  readonly code: string;
  readonly message?: string;
}

/** Something that takes time: a span, and perhaps a measurement of its duration. */
export class Operation {
  readonly span: Span;
  /** The parent's, with this span in it. */
  readonly context: Context;
  /** Those attributes that take few values, which the measurement gets too. */
  readonly labels: Attributes;
  readonly #began = performance.now();

  constructor(
    readonly telemetry: Telemetry,
    parent: Context,
    name: string,
    labels: Attributes,
    options?: SpanOptions,
  ) {
    this.labels = definedFields(labels);
    const attributes = definedFields({ ...labels, ...options?.attributes });
    this.span = telemetry.tracer.startSpan(name, { ...options, attributes }, parent);
    this.context = trace.setSpan(parent, this.span);
  }

  get seconds(): number {
    return (performance.now() - this.#began) / 1000;
  }

  get recordsPayloads(): boolean {
    return this.telemetry.payloads !== undefined && this.span.isRecording();
  }

  set(attributes: Attributes): void {
    this.span.setAttributes(definedFields(attributes));
  }

  label(labels: Attributes): void {
    this.set(labels);
    Object.assign(this.labels, definedFields(labels));
  }

  /** For whatever a user, a model or an extension may have written. */
  payload(name: string, value: unknown): void {
    if (value === undefined || !this.recordsPayloads) return;
    const safe = this.telemetry.payloads!.value(value);
    this.set({ [name]: typeof safe === 'string' ? safe : JSON.stringify(safe) });
  }

  /** A caller that has left is no failure. */
  end(failure?: Failure, metric?: Duration): void {
    const { payloads, metrics } = this.telemetry;
    if (failure?.code === 'ABORTED') this.label({ 'pillion.cancelled': true });
    else if (failure) {
      this.label({ 'error.type': failure.code });
      const message = payloads?.value(failure.message) as string | undefined;
      this.span.setStatus({ code: SpanStatusCode.ERROR, message });
    }
    this.span.end();
    if (metric) metrics.record(metric, this.seconds, this.labels);
  }
}
