import type { StandardSchemaV1 } from '@standard-schema/spec';
import { messageOf, PillionError } from '../../base/errors.js';
import { parseJson } from '../../base/json.js';
import { checkOptionNames } from '../../base/option-names.js';
import {
  defineHookPoint,
  type Decision,
  type HookPoint,
  type HookPointOptions,
  type HookPoints,
} from '../hook-point.js';
import { textOf, withText } from './tool-text.js';
import type { ToolResult } from './tools.js';

/** A tool call on its way through the hook points. */
export interface ToolPassing {
  readonly name: string;
  readonly args: Readonly<Record<string, unknown>>;
  readonly readOnly: boolean;
  readonly callId?: string;
  /** The host's own verdict, from the permission stage on. */
  readonly permitted?: boolean;
  /** After the tool has run. For one that failed, its text is the error's message. */
  readonly result?: ToolResult;
  /** The message of its failure, if it threw, hung or died. */
  readonly error?: string;
  readonly durationMs?: number;
}

/** How a hook point takes part in tool calls. */
export interface ToolStage<Given = unknown, Final = unknown> {
  readonly stage: 'before' | 'permission' | 'after';
  payload(this: void, call: ToolPassing): Given;
  /** What a payload that an extension has replaced changes. Without it, the point can only block and observe. */
  apply?(
    this: void,
    call: ToolPassing,
    payload: Final,
  ): Partial<Pick<ToolPassing, 'name' | 'args' | 'result'>>;
}

/** Declares a hook point that every tool call passes, in any host that has it. */
export function defineToolPoint<
  Schema extends StandardSchemaV1,
  const Taken extends Decision = 'replace' | 'block',
>(
  options: HookPointOptions<Schema, Taken> & {
    readonly tool: NoInfer<
      ToolStage<StandardSchemaV1.InferInput<Schema>, StandardSchemaV1.InferOutput<Schema>>
    >;
  },
): HookPoint<Schema, NoInfer<Taken>> {
  checkOptionNames('defineToolPoint: tool', options.tool, ['stage', 'payload', 'apply']);
  const { tool, ...point } = options;
  return Object.assign(defineHookPoint(point), { tool });
}

type Named = { name: string; arguments: string };
const named = ({ name, args }: ToolPassing): Named => ({ name, arguments: JSON.stringify(args) });
const renamed = (_: ToolPassing, payload: Named) => ({
  name: payload.name,
  args: argsOf(payload),
});

function argsOf({ name, arguments: json }: Named): ToolPassing['args'] {
  try {
    return parseJson(json.trim() || '{}', 'arguments') as ToolPassing['args'];
  } catch (thrown) {
    throw new PillionError('INVALID_REPLACEMENT', {
      message: `A hook replaced the arguments of the tool "${name}": ${messageOf(thrown)}`,
      hint: "The tool has not run. Correct that field in the hook's replacement.",
    });
  }
}

export const beforeTool: ToolStage<Named, Named> = { stage: 'before', payload: named, apply: renamed };
const standardStages: Readonly<Record<string, ToolStage>> = {
  'tool.before': beforeTool,
  'permission.decision': {
    stage: 'permission',
    payload: (call) => ({
      ...named(call),
      readOnly: call.readOnly,
      hostDecision: call.permitted ? 'allow' : 'deny',
    }),
    apply: renamed,
  },
  'tool.after': {
    stage: 'after',
    payload: (call) => ({
      ...named(call),
      result: textOf(call.result ?? { content: [] }),
      isError: !!call.result?.isError,
    }),
    apply: ({ result = { content: [] } }, payload: { result: string; isError: boolean }) => ({
      result: {
        ...withText(result, payload.result),
        ...(payload.isError !== !!result.isError && { isError: payload.isError }),
      },
    }),
  },
};

export function stageOf(name: string, hooks: HookPoints): ToolStage | undefined {
  return (
    (hooks[name] as { tool?: ToolStage }).tool ??
    (Object.hasOwn(standardStages, name) ? standardStages[name] : undefined)
  );
}

export function toolPoints(hooks: HookPoints): string[] {
  return Object.keys(hooks).filter((name) => stageOf(name, hooks));
}
