import {
  isSpecType,
  type CallToolResult,
  type ContentBlock,
  type GetPromptResult,
  type Prompt,
  type Resource,
  type ResourceTemplateType,
  type Tool,
} from '@modelcontextprotocol/server';
import type { PillionError } from '../../base/errors.js';
import { isRecord } from '../../base/json.js';
import type { PromptDescriptor, PromptResult } from '../../contract/kinds/prompts.js';
import type { ResourceDescriptor } from '../../contract/kinds/resources.js';
import type { ToolDescriptor, ToolResult } from '../../contract/kinds/tools.js';

// A client refuses a whole list or result for one part that is not as MCP has it. So such a part is mended or left out.

export function toTool({ name, label, description, parameters, ...tool }: ToolDescriptor): Tool {
  const { outputSchema, readOnly } = tool;
  const annotations = isSpecType.ToolAnnotations(tool.annotations) ? tool.annotations : undefined;
  return {
    name,
    title: label,
    description,
    inputSchema: objectSchema(parameters),
    outputSchema,
    annotations: readOnly === undefined ? annotations : { ...annotations, readOnlyHint: readOnly },
  };
}

/** It must name this type, and no property may be a bare `true` or `false`. */
function objectSchema(schema: ToolDescriptor['parameters']): Tool['inputSchema'] {
  if (!isRecord(schema.properties)) return { ...schema, type: 'object' };
  const properties = Object.entries(schema.properties).map(([name, its]) => [
    name,
    its === true ? {} : its === false ? { not: {} } : its,
  ]);
  return { ...schema, type: 'object', properties: Object.fromEntries(properties) };
}

export function toPrompt({ name, label, description, arguments: fields }: PromptDescriptor): Prompt {
  const shown = fields.map(({ label: title, ...field }) => ({ ...field, title }));
  return { name, title: label, description, arguments: shown };
}

export function toResource(resource: ResourceDescriptor): Resource {
  return { uri: resource.uri, size: resource.size, ...describe(resource) };
}

export function toTemplate(resource: ResourceDescriptor): ResourceTemplateType {
  return { uriTemplate: resource.uri, ...describe(resource) };
}

function describe({ uri, name = uri, label, description, mimeType, annotations }: ResourceDescriptor) {
  const hints = isSpecType.Annotations(annotations) ? annotations : undefined;
  return { name, title: label, description, mimeType, annotations: hints };
}

export function toToolResult(result: ToolResult, outputSchema: object | undefined): CallToolResult {
  const { structuredContent, isError, skipped } = result;
  const content = result.content.map(toBlock);
  const meta = isRecord(result._meta) ? result._meta : undefined;
  const _meta = skipped ? { ...meta, 'pillion/skipped': skipped } : meta;
  // A guard may have taken it out. A client would throw the rest away too, unless the result is an error.
  if (outputSchema && structuredContent === undefined && !isError) {
    const text =
      'The tool has run, but its result came without the structured content that its schema describes.';
    return { content: [...content, { type: 'text', text }], isError: true, ...(_meta && { _meta }) };
  }
  return {
    content,
    ...(structuredContent !== undefined && { structuredContent }),
    ...(isError !== undefined && { isError }),
    ...(_meta && { _meta }),
  };
}

/** For the model, which can act on it. Other hints are for whoever runs the host, and no guard has read them. */
export function toToolError({ code, message, hint, extension }: PillionError): CallToolResult {
  return {
    content: [{ type: 'text', text: code === 'CALL_BLOCKED' ? `${message}\n${hint}` : message }],
    isError: true,
    _meta: { 'pillion/error': { code, extension } },
  };
}

export function toPromptResult({ description, messages }: PromptResult): GetPromptResult {
  return {
    description,
    messages: messages.map(({ role, content }) => ({ role, content: toBlock(content) })),
  };
}

/** One that MCP lacks becomes its JSON. */
function toBlock(block: ToolResult['content'][number]): ContentBlock {
  if (isSpecType.ContentBlock(block)) return block as ContentBlock;
  return { type: 'text', text: JSON.stringify(block) };
}
