import * as z from 'zod/mini';
import { LONGEST_TIMER_MS } from '../../base/clock.js';
import { PillionError } from '../../base/errors.js';
import { defineKind } from '../kind.js';
import { jsonObject, optionalCount, optionalFlag, optionalText } from '../schemas/primitives.js';
import { complete } from './completion.js';
import { description, optionalShownText } from './shown-text.js';

const descriptor = z.strictObject({
  /** A URI, or an RFC 6570 template for many, such as `notes://{id}`. */
  uri: z
    .string()
    .check(
      z.regex(/^\P{C}{1,8192}$/u, 'must be 1 to 8192 characters, with no control character'),
      z.regex(/^[^{}]*(?:\{[^{}]+\}[^{}]*)*$/, 'has a brace that is not part of a variable, such as {id}'),
    ),
  /** Default: its URI. */
  name: optionalShownText,
  /** For people. */
  label: optionalShownText,
  description,
  mimeType: optionalText,
  /** In bytes. */
  size: optionalCount,
  /** Hints for whoever shows it, such as `audience` and `priority`. */
  annotations: z.optional(jsonObject),
  /** It is read only when no other has the URI, and clients are not told of it. */
  fallback: optionalFlag,
});
export type ResourceDescriptor = z.output<typeof descriptor>;

const address = z.strictObject({
  /** Default: the resource's own. A template needs it. */
  uri: optionalText,
  /** What the template's variables stand for in that URI. */
  variables: z._default(z.record(z.string(), z.union([z.string(), z.array(z.string())])), () => ({})),
});
export type ResourceAddress = Required<z.output<typeof address>>;

const part = { uri: z.string(), mimeType: optionalText };
const result = z.looseObject({
  contents: z.array(
    z.union(
      [z.looseObject({ ...part, text: z.string() }), z.looseObject({ ...part, blob: z.base64() })],
      'expected a uri, and either text or a blob in base64',
    ),
  ),
});
export type ResourceResult = z.output<typeof result>;

export const isTemplate = (uri: string) => uri.includes('{');

export const resources = defineKind({
  noun: 'resource',
  descriptor,
  idField: 'uri',
  operations: {
    /** Gives `null` if there is nothing at that URI. */
    read: { input: z.prefault(address, {}), output: z.nullable(result) },
    /** Gives an item at each change, until it is cancelled. The item's `uri` names the part that changed, if not all did. */
    subscribe: {
      input: z.prefault(address, {}),
      output: z.object({ uri: optionalText }),
      streams: true,
      optional: true,
      timeoutMs: LONGEST_TIMER_MS,
    },
    /** Suggests values for a variable of a template. */
    complete,
  },
  defaultOperation: 'read',
  authorize({ contribution, operation, input }) {
    if (operation === 'complete' || !isTemplate(contribution.uri)) return;
    if ((input as z.output<typeof address>).uri !== undefined) return;
    throw new PillionError('INVALID_PAYLOAD', {
      message: `The resource "${contribution.id}" is a template, so it needs input.uri.`,
      hint: "Pass the URI, or let readResource(host, uri) of 'pillion/mcp' find the template. The extension was not called.",
    });
  },
});
