// What a line of a trace file must have for its readers to rely on the types. Further fields are let through.
import * as z from 'zod/mini';
import type { TraceRecord } from './records.js';

// One by one: destructuring `z` would put all of zod into the page's bundle.
const object = z.looseObject;
const array = z.array;
const optional = z.optional;
const text = z.string();
const number = z.number();
const texts = array(text);

export const headerSchema = object({
  format: z.literal('pillion-trace'),
  version: z.int().check(z.minimum(1)),
});

const error = object({ code: text, message: text, hint: text });
const failures = array(object({ id: text, error }));
const call = { generation: number, durationMs: number, scope: optional(text), error: optional(error) };
const traits = optional(object({ dialect: text, partOf: optional(text) }));
const sidecarState = object({
  traits,
  extension: text,
  key: text,
  state: text,
  phase: text,
  pid: optional(number),
  restarts: number,
  error: optional(error),
});

const scope = optional(text);
const formFields = array(object({ key: text, kind: text, label: optional(text), options: optional(texts) }));
const surface = (kind: string, payload: z.core.$ZodLooseShape) =>
  object({
    key: text,
    extension: text,
    surfaceId: text,
    scope,
    kind: z.literal(kind),
    payload: object(payload),
  });

const eventSchemas = new Map<string, z.ZodMiniType>(
  Object.entries({
    'sidecar.state': sidecarState,
    'sidecar.spawned': object({ key: text, pid: optional(number) }),
    'reload.state': object({ state: text, cause: optional(text) }),
    'reload.finished': object({
      cause: text,
      report: object({ status: text, generation: number, started: texts, stopped: texts, failed: failures }),
    }),
    'generation.active': object({ generation: number, sidecars: texts }),
    'generation.drained': object({ generation: number }),
    'intercept.finished': object({
      ...call,
      point: text,
      outcome: text,
      steps: array(
        object({
          extension: text,
          phase: text,
          durationMs: number,
          decision: optional(text),
          error: optional(error),
        }),
      ),
    }),
    'stream.finished': object({
      ...call,
      model: text,
      extension: optional(text),
      outcome: text,
      chunks: number,
    }),
    'invoke.finished': object({ ...call, kind: text, id: text, operation: text, outcome: text }),
    'service.finished': object({ ...call, extension: text, method: text }),
    log: object({ extension: text, source: text, level: text, message: text, hint: optional(text) }),
    'ui.publish': z.union([
      surface('status', { label: text, detail: optional(text) }),
      surface('notification', { title: text, body: optional(text) }),
      surface('form', { fields: formFields }),
      surface('card', {
        markdown: optional(text),
        text: optional(text),
        fields: optional(array(object({ key: text, value: text }))),
        actions: optional(array(object({ actionId: text, label: text }))),
      }),
    ]),
    'ui.remove': object({ key: text, scope }),
    'ui.question.opened': object({
      question: object({ id: text, extension: text, fields: formFields }),
      scope,
    }),
    'ui.question.closed': object({ id: text, scope }),
    warning: object({ extension: optional(text), error }),
  }),
);

const hostEvent = object({ type: text, at: number }).check(
  z.refine((event) => eventSchemas.get(event.type)?.safeParse(event).success ?? true),
);

const chartState: z.ZodMiniType = object({
  id: text,
  key: text,
  type: text,
  invokes: texts,
  states: array(z.lazy(() => chartState)),
});
const chartTransition = object({
  id: text,
  source: text,
  targets: texts,
  kind: text,
  trigger: text,
  guard: optional(text),
  actions: texts,
});

const stateValue: z.ZodMiniType = z.union([
  text,
  z.record(
    text,
    z.lazy(() => stateValue),
  ),
]);
const snapshot = object({ status: text, value: optional(stateValue) });
const event = object({ type: text });

const offer = object({
  contributions: array(object({ kind: text, id: text, extension: text, description: optional(text) })),
  total: number,
});

const callOrPart = {
  name: text,
  extension: optional(text),
  durationMs: number,
  decision: optional(text),
  reason: optional(text),
  error: optional(error),
};

const setup = object({
  extensions: array(object({})),
  options: object({}),
  tools: array(object({ name: text })),
  code: texts,
});

export const recordSchemas: Record<TraceRecord['type'], z.ZodMiniType> = {
  chart: object({
    id: text,
    definition: object({ id: text, root: chartState, transitions: array(chartTransition) }),
  }),
  keyframe: object({
    state: object({
      actors: z.record(
        text,
        object({
          name: text,
          chart: text,
          snapshot,
          last: optional(object({ at: number, event: text, transitions: texts })),
        }),
      ),
      sidecars: z.record(text, sidecarState),
      generations: array(object({ number, sidecars: texts, offer: optional(offer) })),
      failed: failures,
      setup: optional(setup),
    }),
  }),
  actor: object({ chart: text, stately: object({ sessionId: text, name: text, snapshot }) }),
  event: object({ stately: object({ sessionId: text, event }) }),
  step: object({ transitions: texts, stately: object({ sessionId: text, event, snapshot }) }),
  host: object({
    event: hostEvent,
    traits,
    payloads: optional(object({ replacements: array(object({ step: number })) })),
  }),
  call: object({
    call: object({
      ...callOrPart,
      method: text,
      kind: optional(text),
      scope,
      depth: number,
      generation: optional(number),
      after: number,
      startedAt: number,
      outcome: text,
      by: optional(text),
      parts: array(object({ ...callOrPart, type: text, parent: optional(number), startMs: number })),
    }),
  }),
  usage: object({
    sidecars: array(
      object({ key: text, memoryBytes: number, memoryLimitBytes: optional(number), cpuMs: number }),
    ),
  }),
  offer: object({ generation: number, offer }),
  holds: object({
    holds: array(
      object({
        generation: number,
        kind: text,
        name: optional(text),
        scope: optional(text),
        count: number,
        progress: optional(object({ chunks: number, durationMs: number })),
      }),
    ),
  }),
  surfaces: object({ events: array(hostEvent) }),
  tally: object({
    tallies: array(object({ type: text, name: text, count: number, failed: number, durationMs: number })),
  }),
  fault: object({
    id: number,
    change: text,
    fault: object({ kind: text, extension: text, ms: optional(number) }),
    key: optional(text),
  }),
  break: object({ id: number, change: text, label: text }),
  setup: object({ setup }),
  mark: object({ text, problems: optional(texts) }),
  end: object({ reason: text }),
};
