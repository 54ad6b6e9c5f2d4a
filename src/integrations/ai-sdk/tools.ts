import { dynamicTool, jsonSchema, type Tool, type ToolSet } from 'ai';
import { invalidOptions } from '../../base/option-names.js';
import type { HostCalls } from '../../calls/api.js';
import type { Contribution } from '../../contract/kind.js';
import type { ToolDescriptor, ToolResult } from '../../contract/kinds/tools.js';
import { guarded } from './own-tool.js';
import { toolError, toToolOutput } from './tool-output.js';

type Turn = Pick<HostCalls, 'list' | 'invoke'>;

/**
 * The tools of a pin or a host, for the AI SDK. Those in `own` join them, behind the same guards. A call that is
 * blocked, or fails, goes back to the model as a tool error with the reason.
 *
 * @example
 * streamText({ model, tools: toTools(turn, { bash }), prompt });
 */
export function toTools<Own extends ToolSet = Record<never, never>>(turn: Turn, own?: Own): Own & ToolSet {
  if (typeof turn?.invoke !== 'function') throw invalidOptions('toTools: expected a pin or a host');
  return Object.fromEntries([
    ...turn.list('tools').map((tool) => [tool.name, listed(turn, tool)]),
    ...Object.entries(own ?? {}).map(([name, tool]) => [name, guarded(turn, name, tool)]),
  ]) as Own & ToolSet;
}

function listed(turn: Turn, { id, description, label, parameters }: Contribution<ToolDescriptor>): Tool {
  return dynamicTool({
    description,
    title: label,
    // Some providers refuse a schema without these. The host checks the arguments.
    inputSchema: jsonSchema({ properties: {}, ...structuredClone(parameters), type: 'object' }),
    async execute(input, { toolCallId: callId, abortSignal: signal }) {
      refuseRounded(input);
      const result = await turn.invoke('tools', id, input as Record<string, unknown>, { callId, signal });
      if (result.isError) throw toolError(result);
      return result;
    },
    toModelOutput: ({ output }) => toToolOutput(output as ToolResult),
  });
}

/** The AI SDK has parsed the arguments, which rounds a long id. The tool would then act on another. */
function refuseRounded(input: unknown): void {
  JSON.stringify(input, (key, value: unknown) => {
    // From 1e21 on, a number is written with an exponent, and is no id.
    if (typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) < 1e21)
      throw new RangeError(`The number at "${key}" is too long to arrive exactly. Pass it as a string.`);
    return value;
  });
}
