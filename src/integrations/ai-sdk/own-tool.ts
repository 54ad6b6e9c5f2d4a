// A host's own AI SDK tool, led through the guards as any other tool is.
import { asSchema, jsonSchema, type Schema, type Tool } from 'ai';
import { messageOf, PillionError } from '../../base/errors.js';
import { isRecord } from '../../base/json.js';
import { invalidOptions } from '../../base/option-names.js';
import type { HostCalls } from '../../calls/api.js';
import { ownContribution, type OwnInvokeOptions } from '../../calls/own-contribution.js';
import type { ToolResult } from '../../contract/kinds/tools.js';
import { HOST, type OwnContribution } from '../../generations/contributions.js';
import { textOf, toolError } from './tool-output.js';

type Execution = Parameters<NonNullable<Tool['execute']>>[1];
type Turn = Pick<HostCalls, 'invoke'>;

/** By what a schema has made of them: the arguments as the model wrote them, which is how guards know a call. */
const written = new WeakMap<object, unknown>();

export function guarded(turn: Turn, name: string, tool: Tool): Tool {
  if (typeof tool?.execute !== 'function') {
    throw invalidOptions(
      `toTools: "${name}" has no execute, so no guard can stand before it. To offer it unguarded, write { ...toTools(turn), ${name} }`,
    );
  }
  const { toModelOutput } = tool;
  const schema = asSchema<unknown>(tool.inputSchema);
  return {
    ...tool,
    inputSchema: jsonSchema(() => schema.jsonSchema, {
      async validate(value) {
        const checked = await parse(schema, value);
        if (checked.success && isRecord(checked.value)) written.set(checked.value, value);
        return checked;
      },
    }),
    execute: (input: object, execution) => new OwnCall(name, tool, schema, input, execution).run(turn),
    ...(toModelOutput && {
      toModelOutput: (call) =>
        isRecord(call.output) && typeof call.output.guardedText === 'string'
          ? { type: 'text', value: call.output.guardedText }
          : toModelOutput.call(tool, call),
    }),
  } as Tool;
}

const parse = async (schema: Schema, value: unknown) =>
  (await schema.validate?.(structuredClone(value))) ?? { success: true as const, value };

class OwnCall {
  /** What the tool gave, and that as guards were shown it. Absent if the owner of its slot has run in its place. */
  #given: { readonly output: unknown; readonly text: string } | undefined;
  readonly #args: Record<string, unknown>;

  constructor(
    private readonly name: string,
    private readonly tool: Tool,
    private readonly schema: Schema,
    private readonly input: object,
    private readonly execution: Execution,
  ) {
    this.#args = (written.get(input) ?? input) as Record<string, unknown>;
  }

  async run(turn: Turn): Promise<unknown> {
    const { name, tool, execution } = this;
    const description = typeof tool.description === 'string' ? tool.description : '';
    const descriptor = { name, description, parameters: await this.schema.jsonSchema };
    const own: OwnContribution = {
      kind: 'tools',
      listed: { ...descriptor, id: name, extension: HOST, operations: ['run'] },
      inputChecks: new Map(),
      run: async ({ inputJson = '{}' }, _options, call) => {
        const controller = new AbortController();
        call.aborted$.subscribe({ error: (error) => controller.abort(error) });
        return call.unlessAborted(this.#execute(inputJson, controller.signal));
      },
    };
    const options: OwnInvokeOptions = {
      callId: execution.toolCallId,
      signal: execution.abortSignal,
      [ownContribution]: own,
    };
    const result = await turn.invoke('tools', name, this.#args, options).catch((error: PillionError) => {
      // A guard that rewrites a failure leaves it no cause.
      throw error.code === 'EXTENSION_ERROR' && !error.extension && error.cause instanceof Error
        ? error.cause
        : error;
    });
    if (result.isError) throw toolError(result);
    return this.#outputOf(result);
  }

  async #execute(argsJson: string, abortSignal: AbortSignal): Promise<ToolResult> {
    try {
      const isChanged = argsJson !== JSON.stringify(this.#args);
      const input = isChanged ? await this.#takeChanged(JSON.parse(argsJson)) : this.input;
      abortSignal.throwIfAborted();
      const output = await lastOf(this.tool.execute!(input, { ...this.execution, abortSignal }));
      const text = typeof output === 'string' ? output : (JSON.stringify(output) ?? 'null');
      this.#given = { output, text };
      const structuredContent: unknown = typeof output === 'string' ? undefined : JSON.parse(text);
      return { content: [{ type: 'text', text }], structuredContent };
    } catch (cause) {
      const hint = "The error is that of the host's own tool, and is the `cause` of this one.";
      const message = isRecord(cause) && !(cause instanceof Error) ? JSON.stringify(cause) : messageOf(cause);
      throw new PillionError('EXTENSION_ERROR', { message, hint, cause });
    }
  }

  /** The AI SDK has checked, and perhaps had a person approve, other arguments than these. */
  async #takeChanged(args: unknown): Promise<unknown> {
    const { name, tool, execution } = this;
    const checked = await parse(this.schema, args);
    if (!checked.success) {
      throw new PillionError('INVALID_REPLACEMENT', {
        message: `A hook replaced the arguments for the tool "${name}" with invalid ones: ${checked.error.message}`,
        hint: "The tool has not run. Make the hook's replacement fit the tool's inputSchema.",
      });
    }
    const { needsApproval } = tool;
    if (typeof needsApproval === 'function' ? await needsApproval(checked.value, execution) : needsApproval) {
      throw new PillionError('CALL_BLOCKED', {
        message: `A hook changed the arguments for the tool "${name}", and nobody has approved the new ones.`,
        hint: "The tool has not run. Ask in the host's `permit`, which sees a call's final form.",
      });
    }
    return checked.value;
  }

  /** The tool's own value, unless a guard has changed it. */
  #outputOf(result: ToolResult): unknown {
    const text = textOf(result);
    if (text === this.#given?.text) return this.#given.output;
    if (typeof this.#given?.output === 'string') return text;
    if (this.#given && text === JSON.stringify(result.structuredContent)) return result.structuredContent;
    // Its `toModelOutput` expects its own kind of value.
    return this.tool.toModelOutput ? { guardedText: text } : text;
  }
}

/** Of a tool that streams, only the last output is given: no guard has seen the ones before. */
async function lastOf(returned: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(returned))) return returned;
  let last: unknown;
  for await (last of returned as AsyncIterable<unknown>);
  return last;
}
