import * as z from 'zod/mini';
import { defineHookPoint } from '../../contract/hook-point.js';
import { defineToolPoint } from '../../contract/kinds/tool-points.js';
import { isRecord } from '../../base/json.js';

// An event is open, so that a host may pass more than is listed, and only its main fields are required.
const text = z.optional(z.string());
const flag = z.optional(z.boolean());
const amount = z.optional(z.number());
const anything = z.optional(z.unknown());
const anyList = z.optional(z.array(z.unknown()));
const fields = z.record(z.string(), z.unknown());
const messages = z._default(z.array(z.unknown()), () => []);
const address = z.optional(
  z.looseObject({
    channel: text,
    accountId: text,
    to: text,
    threadId: z.optional(z.union([z.string(), z.number()])),
  }),
);

const ANSWER_MS = 15_000;
const OBSERVATION_MS = 30_000;

/** What a field becomes when an answer has a value for it. `earlier` is the payload so far. */
type Merge = (value: unknown, field: string, earlier: Record<string, unknown>) => unknown;

const last: Merge = (value) => value;
const first: Merge = (value, field, earlier) => earlier[field] ?? value;
const joined: Merge = (value, field, earlier) =>
  typeof value === 'string' ? [earlier[field], value].filter(Boolean).join('\n\n') || undefined : value;
const unlessFailed =
  (merge: Merge): Merge =>
  (value, field, earlier) =>
    earlier.status === 'error' ? earlier[field] : merge(value, field, earlier);

/** A fold that takes from an answer only the fields that have a rule. */
function merging(rules: Readonly<Record<string, Merge>>) {
  return (payload: Record<string, unknown>, answer: unknown) => {
    if (!isRecord(answer)) throw new TypeError('an answer must be an object');
    const merged = { ...payload };
    for (const [field, merge] of Object.entries(rules)) {
      const value = answer[field];
      if (value !== undefined && value !== null) merged[field] = merge(value, field, payload);
    }
    return merged;
  };
}

function asked<Shape extends z.core.$ZodShape, const Taken extends 'replace' | 'block'>(
  decisions: readonly Taken[],
  shape: Shape,
  rules: { readonly [Field in keyof Shape]?: Merge },
) {
  return defineHookPoint({
    payload: z.looseObject(shape),
    decisions,
    fold: merging(rules as Record<string, Merge>),
    readOnly: Object.keys(shape).filter((field) => !(field in rules)) as never[],
    observers: false,
    timeoutMs: ANSWER_MS,
  });
}

const guarded: typeof asked = (decisions, shape, rules) => ({
  ...asked(decisions, shape, rules),
  guard: true,
});

/** A result's `params` are laid over the call's. The adapter lists those that a handler has taken out. */
export function paramsAfter(params: Record<string, unknown>, result: unknown): Record<string, unknown> {
  if (!isRecord(result)) throw new TypeError('an answer must be an object');
  const changes = result.params ?? {};
  if (!isRecord(changes)) throw new TypeError('params: expected an object');
  const removed: unknown[] = Array.isArray(result.removedParams) ? result.removedParams : [];
  return Object.fromEntries(
    Object.entries({ ...params, ...changes }).filter(([name]) => !removed.includes(name)),
  );
}

function told<Shape extends z.core.$ZodShape>(shape: Shape) {
  return defineHookPoint({
    payload: z.looseObject(shape),
    chain: false,
    decisions: [],
    timeoutMs: OBSERVATION_MS,
  });
}

const model = { modelOverride: text, providerOverride: text };
const modelRules = { modelOverride: first, providerOverride: first };
const prompt = {
  systemPrompt: text,
  prependContext: text,
  prependSystemContext: text,
  appendSystemContext: text,
};
const promptRules = {
  systemPrompt: last,
  prependContext: joined,
  prependSystemContext: joined,
  appendSystemContext: joined,
};
const toolCall = {
  toolName: z.string(),
  params: z._default(fields, () => ({})),
  runId: text,
  toolCallId: text,
};
const modelRun = { runId: text, sessionId: text, provider: text, model: text };
const session = { sessionId: text, sessionKey: text };
const compaction = { messageCount: amount, tokenCount: amount, sessionFile: text };
const subagent = {
  childSessionKey: text,
  agentId: text,
  label: text,
  mode: z.optional(z.enum(['run', 'session'])),
  requester: address,
  threadRequested: flag,
};

/**
 * OpenClaw's 24 typed hook points, as of March 2026. A payload is the hook's event, and the chain
 * merges the handlers' results into it.
 */
export const openclawHooks = {
  before_model_resolve: asked(['replace'], { prompt: z.string(), ...model }, modelRules),
  before_prompt_build: asked(['replace'], { prompt: z.string(), messages, ...prompt }, promptRules),
  before_agent_start: asked(
    ['replace'],
    { prompt: z.string(), messages: anyList, ...prompt, ...model },
    { ...promptRules, ...modelRules },
  ),
  before_tool_call: defineToolPoint({
    ...asked(['replace', 'block'], toolCall, {}),
    guard: true,
    fold: (event, result) => ({ ...event, params: paramsAfter(event.params, result) }),
    readOnly: ['toolName', 'runId', 'toolCallId'],
    tool: {
      stage: 'before',
      payload: ({ name, args, callId }) => ({ toolName: name, params: args, toolCallId: callId }),
      apply: (_, { params }) => ({ args: params }),
    },
  }),
  message_sending: guarded(
    ['replace', 'block'],
    { to: z.string(), content: z.string(), metadata: z.optional(fields) },
    { content: last },
  ),
  subagent_spawning: asked(
    ['replace'],
    { ...subagent, status: z.optional(z.enum(['ok', 'error'])), error: text, threadBindingReady: flag },
    {
      status: unlessFailed(last),
      error: unlessFailed(last),
      threadBindingReady: unlessFailed((value, field, earlier) => earlier[field] || value),
    },
  ),
  subagent_delivery_target: asked(
    ['replace'],
    {
      childSessionKey: text,
      requesterSessionKey: text,
      requesterOrigin: address,
      childRunId: text,
      spawnMode: subagent.mode,
      expectsCompletionMessage: flag,
      origin: address,
    },
    { origin: first },
  ),
  tool_result_persist: guarded(
    ['replace'],
    { message: z.unknown(), toolName: text, toolCallId: text, isSynthetic: flag },
    { message: last },
  ),
  before_message_write: guarded(
    ['replace', 'block'],
    { message: z.unknown(), sessionKey: text, agentId: text },
    { message: last },
  ),

  llm_input: told({
    ...modelRun,
    systemPrompt: text,
    prompt: text,
    historyMessages: messages,
    imagesCount: amount,
  }),
  llm_output: told({
    ...modelRun,
    assistantTexts: z._default(z.array(z.string()), () => []),
    lastAssistant: anything,
    usage: z.optional(fields),
  }),
  agent_end: told({ messages, success: flag, error: text, durationMs: amount }),
  before_compaction: told({ ...compaction, compactingCount: amount, messages: anyList }),
  after_compaction: told({ ...compaction, compactedCount: amount }),
  before_reset: told({ sessionFile: text, messages: anyList, reason: text }),
  message_received: told({
    from: text,
    content: z.string(),
    timestamp: amount,
    metadata: z.optional(fields),
  }),
  message_sent: told({ to: text, content: z.string(), success: flag, error: text }),
  after_tool_call: defineToolPoint({
    ...told({ ...toolCall, result: anything, error: text, durationMs: amount }),
    readOnly: [],
    tool: {
      stage: 'after',
      payload: ({ name, args, callId, result, error, durationMs }) => ({
        toolName: name,
        toolCallId: callId,
        params: args,
        ...(error === undefined ? { result } : { error }),
        durationMs,
      }),
    },
  }),
  session_start: told({ ...session, resumedFrom: text }),
  session_end: told({ ...session, messageCount: amount, durationMs: amount }),
  subagent_spawned: told({ ...subagent, runId: text }),
  subagent_ended: told({
    targetSessionKey: text,
    targetKind: text,
    reason: text,
    sendFarewell: flag,
    accountId: text,
    runId: text,
    endedAt: amount,
    outcome: text,
    error: text,
  }),
  gateway_start: told({ port: amount }),
  gateway_stop: told({ reason: text }),
};

export type OpenClawHooks = typeof openclawHooks;

/** The points that a handler can stop, each with the field of its result that does so. */
export const guardFields: ReadonlyMap<string, string> = new Map([
  ['before_tool_call', 'block'],
  ['message_sending', 'cancel'],
  ['before_message_write', 'block'],
]);

/** Here a handler gets what the one before it left. At every other point it gets the event as the host passed it. */
export const relayedPoints: ReadonlySet<string> = new Set(['tool_result_persist', 'before_message_write']);

/** The fields of a result that put a plugin's text into the prompt. */
export const promptFields = Object.keys(prompt);
