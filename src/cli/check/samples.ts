import type { StandardHooks } from '../../contract/standard-hooks.js';
import type { PayloadInputOf } from '../../contract/hook-point.js';

const messages = [{ role: 'user' as const, content: 'Say hello.' }];
const tool = { name: 'read_file', arguments: '{"path":"README.md"}' };
const session = { sessionPath: 'pillion-check.jsonl' };

/** A harmless payload for each standard hook point. */
export const standardSamples: {
  readonly [Name in keyof StandardHooks]: PayloadInputOf<StandardHooks[Name]>;
} = {
  'input.receive': { text: 'Grüße, 世界 🌍' },
  'agent.before_start': { model: 'check/model', toolCount: 1, sessionId: 'check' },
  'system_prompt.build': { prompt: 'Be brief.', workspaceRoot: '.' },
  'context.prepare': { messages },
  'provider.request': { request: { messages } },
  'provider.response': { text: 'Hello.' },
  'turn.end': { text: 'Hello.' },
  'tool.before': tool,
  'tool.after': { ...tool, result: 'Nothing here.' },
  'permission.decision': { ...tool, readOnly: true, hostDecision: 'allow' },
  'compaction.prepare': { messages },
  'compaction.complete': { summary: 'A greeting.' },
  'session.start': session,
  'session.end': session,
  'session.load': session,
  'session.save': session,
  'session.rotate': session,
  'frontend.event': { kind: 'notice', text: 'Hello.' },
};

export const sampleRequest = { messages, maxTokens: 16 };

const LARGE_TEXT = 'Grüße, 世界. '.repeat(20_000);

/** The same payload at some 340 KB, which a plain sidecar gets as a reference to read in two pages. */
export function enlarged(payload: unknown): unknown {
  const fields = payload as Record<string, unknown>;
  const field = ['text', 'prompt', 'result', 'summary'].find((name) => typeof fields[name] === 'string');
  if (field) return { ...fields, [field]: LARGE_TEXT };
  if (typeof fields.arguments === 'string')
    return { ...fields, arguments: JSON.stringify({ path: 'README.md', note: LARGE_TEXT }) };
  return Array.isArray(fields.messages)
    ? { ...fields, messages: [{ role: 'user', content: LARGE_TEXT }] }
    : undefined;
}
