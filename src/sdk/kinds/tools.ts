import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { ToolResult } from '../../contract/kinds/tools.js';
import { isRecord, toJson } from '../../base/json.js';
import { checkOptionNames } from '../../base/option-names.js';
import { WireError } from '../../protocol/rpc/wire-errors.js';
import type { Registration } from '../contributions.js';
import { preview, redact, warn } from '../failures.js';
import { isStandardSchema, jsonSchemaOf, type JsonSchema } from '../json-schema.js';
import { loadSchemas } from '../load-schemas.js';
import type { Context } from '../types.js';
import { isPlain, membersOf } from './members.js';

type ArgsSchema<Args> = StandardSchemaV1<unknown, Args> | (JsonSchema & { readonly '~standard'?: never });

// oxlint-disable-next-line no-explicit-any -- a JSON Schema gives the compiler nothing to go by
export interface Tool<Args = any, Ctx = Context> {
  readonly description?: string;
  readonly label?: string;
  /** Its arguments: a JSON Schema, or any Standard Schema, whose output `run` gets. */
  readonly input?: ArgsSchema<Args>;
  /** In place of `input`. Or beside it, as the JSON Schema of a Standard Schema that cannot give its own. */
  readonly parameters?: ArgsSchema<Args>;
  /** A JSON Schema of its `structuredContent`, for whoever calls it. */
  readonly outputSchema?: JsonSchema;
  /** What it claims of itself, in MCP's terms, such as `destructiveHint`. */
  readonly annotations?: Readonly<Record<string, unknown>>;
  /** It changes nothing. A permission check is told so. */
  readonly readOnly?: boolean;
  /** It is offered only if the host's allowlist names it. */
  readonly optional?: boolean;
  /** Return a string, a whole `{ content }` result, or any JSON, which becomes `structuredContent`. */
  run(args: Args, ctx: Ctx): unknown;
}

const MEMBERS = [
  'description',
  'label',
  'input',
  'parameters',
  'outputSchema',
  'annotations',
  'readOnly',
  'optional',
  'run',
] as const;

/** Gives `run` the type of the arguments that `input` describes. */
export function defineTool<Args>(tool: Tool<Args>): Tool<Args> {
  if (isPlain(tool)) checkOptionNames('defineTool', tool, MEMBERS);
  return tool;
}

export async function registerTool<Ctx>(
  tool: Tool<unknown, Ctx>,
  id: string,
  report = warn,
): Promise<Registration> {
  const members = membersOf(tool, MEMBERS);
  const { input, parameters: shown = input, run: handler, ...fields } = members;
  const schema = [input, shown].find(isStandardSchema);
  const parameters = await parametersOf(
    shown,
    `tools["${id}"].${members.parameters ? 'parameters' : 'input'}`,
    report,
  );
  if (typeof handler !== 'function') return { ...fields, parameters };
  const run = (args: unknown, ctx: Ctx) => {
    const returned = schema ? parsed(schema, args).then((it) => handler(it, ctx)) : handler(args, ctx);
    const waits = typeof (returned as Partial<PromiseLike<unknown>> | null)?.then === 'function';
    return waits ? Promise.resolve(returned).then(toResult) : toResult(returned);
  };
  return { ...fields, parameters, run };
}

async function parametersOf(
  schema: Tool['input'],
  path: string,
  report: typeof warn,
): Promise<JsonSchema | undefined> {
  if (!isStandardSchema(schema)) {
    // As a JSON Schema, a bare shape would let everything through.
    if (!isRecord(schema) || !Object.values(schema).some(isStandardSchema))
      return schema as JsonSchema | undefined;
    throw new TypeError(`${path} has a schema for each field. Make them one, as z.object({ … }) does.`);
  }
  const parameters = await jsonSchemaOf(schema).catch((cause: unknown) => {
    throw new TypeError(`${path} cannot be made a JSON Schema. Add one as "parameters".`, { cause });
  });
  if (!parameters)
    report(`${path} gives no JSON Schema, so a model is told of no arguments. Add one as "parameters".`);
  return parameters;
}

/** A JSON Schema, which the host has checked, cannot carry refinements, defaults or transforms. */
async function parsed(schema: StandardSchemaV1, args: unknown): Promise<unknown> {
  const result = await schema['~standard'].validate(args);
  if (!result.issues) return result.value;
  const { problemOf } = await loadSchemas();
  throw WireError.of('invalid_params', redact(problemOf(result.issues, 'input')));
}

function toResult(returned: unknown): ToolResult {
  if (returned === undefined) return { content: [] };
  if (typeof returned === 'string') return { content: [{ type: 'text', text: returned }] };
  if (isWholeResult(returned)) return returned;
  if (typeof returned === 'function' || Symbol.asyncIterator in Object(returned))
    throw new TypeError(
      `It returned ${preview(returned)}. A tool returns one string or JSON value, and does not stream.`,
    );
  return { content: [{ type: 'text', text: toJson(returned, 'result') }], structuredContent: returned };
}

const RESULT_FIELDS = ['content', 'structuredContent', 'isError', '_meta', 'details'];
const BLOCK_TYPES = ['text', 'image', 'audio', 'resource', 'resource_link'];

/** Plain data may have a `content` too, as a page of records or a rich-text document does. */
function isWholeResult(value: unknown): value is ToolResult {
  if (!isRecord(value) || !Array.isArray(value.content)) return false;
  const blocks: unknown[] = value.content;
  const isBlock = (it: unknown): it is { type: string } =>
    isRecord(it) && typeof it.type === 'string' && (it.text === undefined || typeof it.text === 'string');
  if (!blocks.every(isBlock) || !['undefined', 'boolean'].includes(typeof value.isError)) return false;
  return (
    Object.keys(value).every((field) => RESULT_FIELDS.includes(field)) ||
    value.isError !== undefined ||
    value.structuredContent !== undefined ||
    blocks.some(({ type }) => BLOCK_TYPES.includes(type))
  );
}
