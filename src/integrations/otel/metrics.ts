import {
  metrics,
  type Attributes,
  type BatchObservableCallback,
  type Meter,
  type MeterProvider,
} from '@opentelemetry/api';
import { groupBy } from '../../base/collections.js';

export const SCOPE = 'pillion';

/** How many values one attribute may take. Tools and extensions come and go, and a backend keeps each series. */
const MOST_VALUES = 500;
/** In seconds, from a hook on a quiet pipe to a long answer of a model. */
const BUCKETS = [
  0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300,
];

const durations = {
  'gen_ai.execute_tool.duration': 'A tool call, with its guards and waits',
  'gen_ai.client.inference.duration': "A model's stream",
  'gen_ai.client.inference.time_to_first_chunk': "The wait for a stream's first chunk",
  'mcp.client.operation.duration': 'A request to an MCP server',
  'mcp.server.operation.duration': 'A request of an MCP client',
  'pillion.call.duration': 'An intercept, or an invoke of anything but a tool',
  'pillion.hook.duration': "One extension's turn at a hook point",
  'pillion.wait.duration': "A call's wait for a sidecar",
  'pillion.sidecar.start.duration': 'The start, restart or wake of a sidecar',
  'pillion.reload.duration': 'A start or a reload of the host',
};

const counters = {
  'gen_ai.client.inference.usage.input_tokens': { unit: '{token}', description: 'Tokens sent to models' },
  'gen_ai.client.inference.usage.output_tokens': { unit: '{token}', description: 'Tokens that models made' },
  'pillion.sidecar.restarts': { unit: '{restart}', description: 'Restarts after a crash or a hang' },
};

export type Duration = keyof typeof durations;

interface Readings {
  extensions(this: void): readonly { readonly state: string }[];
  backlogs(this: void): readonly { readonly extension: string; readonly size: number }[];
}

/** The instruments of one host. */
export class Metrics {
  readonly #values = new Map<string, Set<unknown>>();
  #provider: MeterProvider | undefined;
  #instruments;

  constructor(
    private readonly meter: Meter | undefined,
    private readonly readings: Readings,
  ) {
    this.#provider = meter ? undefined : metrics.getMeterProvider();
    this.#instruments = this.#create();
  }

  record(name: Duration, seconds: number, attributes: Attributes): void {
    this.#current.histograms.get(name)!.record(seconds, this.#bounded(attributes));
  }

  count(name: keyof typeof counters, amount: number, attributes: Attributes): void {
    this.#current.counters.get(name)!.add(amount, this.#bounded(attributes));
  }

  /** Counts one more waiting call, until what it returns is called. */
  noteWaiting(attributes: Attributes): () => void {
    const [{ waiting }, bounded] = [this.#current, this.#bounded(attributes)];
    waiting.add(1, bounded);
    return () => waiting.add(-1, bounded);
  }

  close(): void {
    this.#provider = undefined;
    this.#instruments.stopReading();
  }

  /** Unlike a tracer, a global meter that was taken before the SDK started stays silent for good. */
  get #current() {
    if (this.#provider && this.#provider !== metrics.getMeterProvider()) {
      this.#instruments.stopReading();
      this.#provider = metrics.getMeterProvider();
      this.#instruments = this.#create();
    }
    return this.#instruments;
  }

  #create() {
    const meter = this.meter ?? metrics.getMeter(SCOPE);
    const advice = { explicitBucketBoundaries: BUCKETS };
    const histogram = (name: string, description: string) =>
      meter.createHistogram(name, { unit: 's', description, advice });
    return {
      histograms: new Map(Object.entries(durations).map(([name, it]) => [name, histogram(name, it)])),
      counters: new Map(Object.entries(counters).map(([name, it]) => [name, meter.createCounter(name, it)])),
      waiting: meter.createUpDownCounter('pillion.calls.waiting', {
        unit: '{call}',
        description: 'Calls that wait for a sidecar',
      }),
      stopReading: this.#read(meter),
    };
  }

  #read(meter: Meter): () => void {
    const extensions = meter.createObservableUpDownCounter('pillion.extensions', {
      unit: '{extension}',
      description: 'Listed extensions',
    });
    const backlog = meter.createObservableUpDownCounter('pillion.deliveries.queued', {
      unit: '{delivery}',
      description: 'Observations and events that an extension has yet to handle',
    });
    // A series that is not observed would keep its last value.
    const [states, readers] = [new Set<string>(), new Set<string>()];
    const read: BatchObservableCallback = (result) => {
      const byState = groupBy(this.readings.extensions(), ({ state }) => state);
      for (const state of byState.keys()) states.add(state);
      for (const state of states)
        result.observe(extensions, byState.get(state)?.length ?? 0, { 'pillion.state': state });
      const byReader = groupBy(this.readings.backlogs(), (it) =>
        this.#admit('pillion.extension', it.extension),
      );
      for (const reader of byReader.keys()) readers.add(reader);
      for (const reader of readers) {
        const total = byReader.get(reader)?.reduce((sum, { size }) => sum + size, 0) ?? 0;
        result.observe(backlog, total, { 'pillion.extension': reader });
      }
    };
    meter.addBatchObservableCallback(read, [extensions, backlog]);
    return () => meter.removeBatchObservableCallback(read, [extensions, backlog]);
  }

  #bounded(attributes: Attributes): Attributes {
    const bounded: Attributes = {};
    for (const [name, value] of Object.entries(attributes))
      if (value !== undefined) bounded[name] = this.#admit(name, value);
    return bounded;
  }

  #admit<T>(name: string, value: T): T | '_OTHER' {
    const values = this.#values.get(name) ?? this.#values.set(name, new Set()).get(name)!;
    if (values.size < MOST_VALUES) values.add(value);
    return values.has(value) ? value : '_OTHER';
  }
}
