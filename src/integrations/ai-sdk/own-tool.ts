// A host's own AI SDK tool, led through the guards as any other tool is.
import { isUtf8 } from 'node:buffer';
import { isAsyncFunction, isGeneratorFunction } from 'node:util/types';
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
const written = new WeakMap<object, { readonly args: unknown; readonly inputJson: string }>();

export function guarded(turn: Turn, name: string, tool: Tool): Tool {
  if (typeof tool?.execute !== 'function') {
    throw invalidOptions(
      `toTools: "${name}" has no execute, so no guard can stand before it. To offer it unguarded, write { ...toTools(turn), ${name} }`,
    );
  }
  const { toModelOutput } = tool;
  // The AI SDK must be told before the guards have let it run.
  const streams = isAsyncFunction(tool.execute) && isGeneratorFunction(tool.execute);
  const schema = asSchema<unknown>(tool.inputSchema);
  return {
    ...tool,
    inputSchema: jsonSchema(() => schema.jsonSchema, {
      async validate(value) {
        const checked = await parse(schema, value);
        if (checked.success && isRecord(checked.value))
          written.set(checked.value, { args: value, inputJson: toJson(checked.value) });
        return checked;
      },
    }),
    execute(input: object, execution) {
      const call = new OwnCall(name, tool, schema, input, execution);
      return streams ? call.stream(turn) : call.run(turn);
    },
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
  #onOutput: ((output: unknown) => Promise<void>) | undefined;

  constructor(
    private readonly name: string,
    private readonly tool: Tool,
    private readonly schema: Schema,
    private readonly input: object,
    private readonly execution: Execution,
  ) {
    // A callback of the host's may have changed the input in place, and the model's words then no longer describe it.
    const [known, json] = [written.get(input), toJson(input)];
    this.#args = (known?.inputJson === json ? known.args : JSON.parse(json)) as Record<string, unknown>;
  }

  /** Each output as it comes or, where a guard must see it first, only the last. */
  stream(turn: Turn): AsyncIterable<unknown> {
    const { readable, writable } = new TransformStream<unknown, unknown>();
    const writer = writable.getWriter();
    let hasOutput = false;
    this.#onOutput = (output) => {
      hasOutput = true;
      return writer.write(output);
    };
    this.run(turn)
      .then((last) => (hasOutput ? undefined : writer.write(last)))
      .then(() => writer.close())
      .catch((error: unknown) => writer.abort(error));
    return readable;
  }

  async run(turn: Turn): Promise<unknown> {
    const { name, tool, execution } = this;
    const description = typeof tool.description === 'string' ? tool.description : '';
    const descriptor = { name, description, parameters: await this.schema.jsonSchema };
    const own: OwnContribution = {
      kind: 'tools',
      listed: { ...descriptor, id: name, extension: HOST, operations: ['run'] },
      inputChecks: new Map(),
      run: async ({ inputJson = '{}' }, { isResultGuarded }, call) => {
        if (isResultGuarded) this.#onOutput = undefined;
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
      const returned: unknown = this.tool.execute!(input, { ...this.execution, abortSignal });
      const output = await this.#lastOf(returned, abortSignal);
      const text = typeof output === 'string' ? output : toJson(output);
      this.#given = { output, text };
      const structuredContent: unknown = typeof output === 'string' ? undefined : JSON.parse(text);
      return { content: [{ type: 'text', text }], structuredContent };
    } catch (cause) {
      const hint = "The error is that of the host's own tool, and is the `cause` of this one.";
      const message = isRecord(cause) && !(cause instanceof Error) ? JSON.stringify(cause) : messageOf(cause);
      throw new PillionError('EXTENSION_ERROR', { message, hint, cause });
    }
  }

  async #lastOf(returned: unknown, abortSignal: AbortSignal): Promise<unknown> {
    if (!(Symbol.asyncIterator in Object(returned))) return returned;
    let last: unknown;
    for await (last of returned as AsyncIterable<unknown>) {
      abortSignal.throwIfAborted();
      await this.#onOutput?.(last);
    }
    return last;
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

/** For guards: also what plain JSON would hide from them, and `toModelOutput` or the host can still read. */
function toJson(root: unknown): string {
  function reveal(this: Record<string, unknown>, key: string, value: unknown): unknown {
    const original = this[key];
    if (original instanceof Uint8Array)
      return Buffer.from(original).toString(isUtf8(original) ? 'utf8' : 'base64');
    if (value instanceof Map || value instanceof Set) return [...value];
    if (value instanceof Error) return Object.assign({ message: value.message }, value);
    return typeof value === 'bigint' ? String(value) : value;
  }
  return JSON.stringify(root, reveal) ?? 'null';
}
