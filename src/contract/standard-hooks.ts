import * as z from 'zod/mini';
import { attempt } from '../base/errors.js';
import { isRecord } from '../base/json.js';
import { count, name, optionalCount, optionalText } from './schemas/primitives.js';
import { message, modelRequest, toolCall } from './schemas/provider.js';
import { defineHookPoint } from './hook-point.js';

// Peers leave out a field that holds its zero value, so all but a payload's main fields have that as their default.
const text = z._default(z.string(), '');
const flag = z._default(z.boolean(), false);
const amount = z._default(count, 0);

const filled = z.string().check(z.minLength(1, 'must not be empty'));
const passedOn = z
  .string()
  .check(z.minLength(1, 'must not be empty: a replacement has to keep what the host passed'));
const argumentsText = z._default(
  z.string().check(z.refine(isEmptyOrJsonObject, 'must be empty, or the text of a JSON object')),
  '',
);

function isEmptyOrJsonObject(json: string): boolean {
  return json.trim() === '' || isRecord(attempt((): unknown => JSON.parse(json)));
}

/** A payload, and the stricter rules for some of its fields once an extension has replaced it. */
function shape<Fields extends z.core.$ZodShape>(fields: Fields, stricter: z.core.$ZodShape) {
  return { payload: z.strictObject(fields), replacement: z.strictObject({ ...fields, ...stricter }) };
}

const tool = { name: z.string(), arguments: text };
const runnableTool = { name: filled, arguments: argumentsText };
const SLOW_MS = 30_000;

function session<const Phase extends string>(phase: Phase) {
  return {
    payload: z.strictObject({ sessionPath: text, phase: z._default(z.literal(phase), phase as never) }),
    chain: false,
    slot: 'session_policy',
    timeoutMs: SLOW_MS,
  };
}

/** The 17 hook points of Reasonix Extension Protocol v2, which every peer on that wire knows. */
export const wireHooks = {
  'input.receive': defineHookPoint({ ...shape({ text: z.string() }, { text: filled }), observers: false }),
  'agent.before_start': defineHookPoint({
    ...shape({ model: text, toolCount: amount, sessionId: text }, { sessionId: passedOn }),
    timeoutMs: SLOW_MS,
  }),
  'system_prompt.build': defineHookPoint({
    ...shape({ prompt: text, workspaceRoot: text }, { workspaceRoot: passedOn }),
    chain: false,
    slot: 'system_prompt',
    timeoutMs: SLOW_MS,
  }),
  'context.prepare': defineHookPoint({
    payload: z.strictObject({ messages: z.array(message) }),
    slot: 'context',
    timeoutMs: SLOW_MS,
  }),
  'provider.request': defineHookPoint({
    payload: z.strictObject({ request: modelRequest }),
    slot: 'provider_request',
    timeoutMs: SLOW_MS,
  }),
  'provider.response': defineHookPoint({
    payload: z.strictObject({
      text,
      reasoning: text,
      signature: text,
      calls: z._default(z.array(z.extend(toolCall, { name, arguments: text })), () => []),
      usage: z.optional(
        z.strictObject({
          promptTokens: amount,
          completionTokens: amount,
          totalTokens: amount,
          cacheHitTokens: amount,
          cacheMissTokens: amount,
          cacheWriteTokens: optionalCount,
          reasoningTokens: amount,
          finishReason: optionalText,
        }),
      ),
    }),
    slot: 'provider_response',
    timeoutMs: SLOW_MS,
  }),
  'tool.before': defineHookPoint({
    ...shape(tool, runnableTool),
    guard: true,
    slotOf: (call) => `tool:${call.name}`,
  }),
  'tool.after': defineHookPoint({
    ...shape({ ...tool, result: text, isError: flag }, runnableTool),
    guard: true,
  }),
  'permission.decision': defineHookPoint({
    ...shape({ ...tool, readOnly: flag, hostDecision: z.enum(['allow', 'deny']) }, runnableTool),
    guard: true,
    follows: { point: 'tool.before', payload: (call) => ({ name: call.name, arguments: call.arguments }) },
    slot: 'permission',
    decisions: ['replace', 'block', 'allow', 'deny'],
    verdict: (payload) => payload.hostDecision === 'allow',
  }),
  'compaction.prepare': defineHookPoint({
    payload: z.strictObject({ messages: z.array(message), guidance: text }),
    slot: 'compaction',
    timeoutMs: SLOW_MS,
  }),
  'compaction.complete': defineHookPoint({
    ...shape({ summary: z.string() }, { summary: filled }),
    slot: 'compaction',
    timeoutMs: SLOW_MS,
  }),
  'session.start': defineHookPoint({ ...session('start'), decisions: [] }),
  'session.end': defineHookPoint({ ...session('end'), decisions: [] }),
  'session.load': defineHookPoint(session('load')),
  'session.save': defineHookPoint(session('save')),
  'session.rotate': defineHookPoint(session('rotate')),
  'frontend.event': defineHookPoint({
    ...shape({ kind: z.string(), text, detail: text }, { kind: filled }),
    chain: false,
    slot: 'frontend_events',
    readOnly: ['kind'],
    timeoutMs: SLOW_MS,
  }),
};

/** The hook points of a coding agent. */
export const standardHooks = {
  ...wireHooks,
  /** The model has given its last answer. A block means: go on, for this reason. */
  'turn.end': defineHookPoint({
    payload: z.strictObject({ text }),
    decisions: ['block'],
    timeoutMs: SLOW_MS,
  }),
};

export type StandardHooks = typeof standardHooks;
