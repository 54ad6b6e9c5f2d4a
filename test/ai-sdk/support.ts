import { onTestFinished } from 'vitest';

export const text = (its: string) => ({ type: 'text', text: its });
export const calls = (name: string, args: object | string, id = name) => ({
  type: 'tool_call',
  toolCall: { id, name, arguments: typeof args === 'string' ? args : JSON.stringify(args) },
});

/** A provider of the host's own that gives each request the next of `replies`: chunks, or a generator of them. */
export function scripted(...replies) {
  const requests = [];
  async function* stream(request, context) {
    requests.push({ ...request, effort: context.effort });
    const reply = replies.shift() ?? [text('Done.')];
    yield* typeof reply === 'function' ? reply(context) : reply;
  }
  return { requests, replies, providers: { 'own/m': { stream } } };
}

/** What the AI SDK would print. */
export function printedWarnings() {
  const printed = [];
  globalThis.AI_SDK_LOG_WARNINGS = ({ warnings }) => printed.push(...warnings);
  onTestFinished(() => {
    globalThis.AI_SDK_LOG_WARNINGS = undefined;
  });
  return printed;
}
