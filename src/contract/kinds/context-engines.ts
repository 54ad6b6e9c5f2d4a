import * as z from 'zod/mini';
import { count, name, opaque, optionalCount, optionalFlag, optionalText } from '../schemas/primitives.js';
import { defineKind } from '../kind.js';
import { exclusive } from './exclusive.js';
import { identifier, optionalShownText } from './shown-text.js';

// Messages are the host's own business, and every object is loose, so both ends may know more fields than these.
const messages = z.array(z.unknown());
const session = { sessionId: name, sessionKey: optionalText, sessionFile: optionalText };
const child = { childSessionKey: name };
const ignored = z.unknown();

/** Long enough for an engine that has a model write a summary. */
const SUMMARY_MS = 300_000;

export const contextEngines = defineKind({
  noun: 'context engine',
  descriptor: z.strictObject({
    id: identifier,
    info: z.prefault(
      z.looseObject({ name: optionalShownText, version: optionalShownText, ownsCompaction: optionalFlag }),
      {},
    ),
  }),
  idField: 'id',
  operations: {
    assemble: {
      input: z.looseObject({ ...session, messages, tokenBudget: optionalCount }),
      output: z.looseObject({
        messages,
        estimatedTokens: z.number().check(z.minimum(0)),
        systemPromptAddition: optionalText,
      }),
    },
    ingest: {
      input: z.looseObject({ ...session, message: opaque, isHeartbeat: optionalFlag }),
      output: z.looseObject({ ingested: z.boolean() }),
    },
    compact: {
      input: z.looseObject({ ...session, tokenBudget: optionalCount, force: optionalFlag }),
      output: z.looseObject({ ok: z.boolean(), compacted: z.boolean(), reason: optionalText }),
      timeoutMs: SUMMARY_MS,
    },
    bootstrap: {
      input: z.looseObject(session),
      output: z.looseObject({
        bootstrapped: z.boolean(),
        importedMessages: optionalCount,
        reason: optionalText,
      }),
      timeoutMs: SUMMARY_MS,
      optional: true,
    },
    ingestBatch: {
      input: z.looseObject({ ...session, messages, isHeartbeat: optionalFlag }),
      output: z.looseObject({ ingestedCount: count }),
      optional: true,
    },
    afterTurn: {
      input: z.looseObject({
        ...session,
        messages,
        prePromptMessageCount: optionalCount,
        tokenBudget: optionalCount,
      }),
      output: ignored,
      timeoutMs: SUMMARY_MS,
      optional: true,
    },
    prepareSubagentSpawn: {
      input: z.looseObject({ parentSessionKey: name, ...child, ttlMs: optionalCount }),
      output: ignored,
      optional: true,
    },
    /** Undoes the preparation, for a subagent that could not be started. */
    rollbackSubagentSpawn: { input: z.looseObject(child), output: ignored, optional: true },
    onSubagentEnded: { input: z.looseObject({ ...child, reason: name }), output: ignored, optional: true },
    dispose: { input: z.prefault(z.looseObject({}), {}), output: ignored, optional: true },
  },
  defaultOperation: 'assemble',
  ...exclusive,
});
