import * as z from 'zod/mini';
import { functionOf } from '../../base/options.js';
import { jsonObject, optionalFlag, optionalNames, optionalText } from '../schemas/primitives.js';
import { defineKind, type Contribution } from '../kind.js';
import { portableName } from './tool-name.js';
import { toolPoints } from './tool-points.js';

const descriptor = z.strictObject({
  /** In a list, it is one that every model provider takes. `id` is always as it was written. */
  name: z
    .string()
    .check(
      z.regex(/^[\w.-]{1,128}$/, 'must be 1 to 128 letters, digits, dots, dashes or underscores'),
      z.overwrite(portableName),
    ),
  /** For the model. */
  description: z._default(z.string(), ''),
  /** For people. */
  label: optionalText,
  /** A JSON Schema of its arguments. */
  parameters: z._default(
    jsonObject.check(
      z.refine(({ type = 'object' }) => [type].flat().includes('object'), {
        path: ['type'],
        message: 'must be "object": a tool takes named arguments',
      }),
    ),
    () => ({ type: 'object' }),
  ),
  /** A JSON Schema of its `structuredContent`, for whoever calls it. The host does not check results against it. */
  outputSchema: z.optional(jsonObject),
  /** What it claims of itself, in MCP's terms, such as `destructiveHint`. */
  annotations: z.optional(jsonObject),
  /** It changes nothing. A permission check is told so. */
  readOnly: optionalFlag,
  /** It is offered only if the host's allowlist names it. */
  optional: optionalFlag,
});

export type ToolDescriptor = z.output<typeof descriptor>;

/** Loose, so that a result keeps every field, and blocks of types that only its tool and its host know. */
const result = z.looseObject({
  content: z.array(z.looseObject({ type: z.string(), text: optionalText })),
  structuredContent: z.optional(z.unknown()),
  isError: optionalFlag,
});
export type ToolResult = z.output<typeof result>;

/** The host's own verdict on a call, after `tool.before`. Only `true` allows, and `permission.decision` may overrule it. */
type Permit = (call: {
  readonly tool: Contribution<ToolDescriptor>;
  readonly args: Readonly<Record<string, unknown>>;
  readonly scope: string | undefined;
  readonly meta: unknown;
  readonly callId: string | undefined;
  /** It was asked about this call already: a hook has since changed the arguments, or this is the tool's other name. */
  readonly recheck: boolean;
  readonly signal: AbortSignal;
}) => boolean | Promise<boolean>;

const options = z.strictObject({
  /** The optional tools to offer: each a tool's name, an extension's id, or `*` for all. */
  allow: optionalNames,
  /** The names of tools that the host runs by itself, apart from its `tools` option. */
  reserved: optionalNames,
  permit: z.optional(functionOf<Permit>()),
});
export type ToolOptions = z.output<typeof options>;

export const tools = defineKind({
  noun: 'tool',
  descriptor,
  idField: 'name',
  operations: {
    /** Its input is the arguments, which must fit `parameters`. */
    run: {
      input: z._default(jsonObject, () => ({})),
      output: result,
      timeoutMs: 120_000,
      schemaField: 'parameters',
    },
  },
  options,
  conflicts: { normalize: portableName, reserved: ({ reserved }) => reserved, slot: 'tool' },
  offers: ({ optional, name, extension }, { allow = [] }) =>
    !optional || allow.some((entry) => portableName(entry) === name || entry === extension || entry === '*'),
  passes: (_, hooks) => toolPoints(hooks),
  isTool: true,
});
