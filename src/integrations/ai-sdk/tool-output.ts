// A tool's result as a model is shown it.
import ai from 'ai/package.json' with { type: 'json' };
import { isRecord } from '../../base/json.js';
import type { ToolResult } from '../../contract/kinds/tools.js';
import type { ToolOutput } from './spec.js';

type Block = ToolResult['content'][number];
type Item = Extract<ToolOutput, { type: 'content' }>['value'][number];

export function toToolOutput(result: ToolResult): ToolOutput {
  const items = itemsOf(result);
  return items.every(({ type }) => type === 'text')
    ? { type: 'text', value: textOf(result) }
    : { type: 'content', value: items };
}

/** For a result with `isError`, which is its `cause`. */
export function toolError(result: ToolResult): Error {
  return new Error(textOf(result) || 'The tool has failed.', { cause: result });
}

export function textOf(result: ToolResult): string {
  return itemsOf(result)
    .flatMap((item) => (item.type === 'text' ? item.text : []))
    .join('\n');
}

function itemsOf({ content, structuredContent }: ToolResult): Item[] {
  const items = content.map(toItem);
  if (structuredContent === undefined || content.some(({ type }) => type === 'text')) return items;
  return [{ type: 'text', text: JSON.stringify(structuredContent) }, ...items];
}

function toItem(block: Block): Item {
  const { text, data, blob = data, mimeType } = isRecord(block.resource) ? block.resource : block;
  if (typeof text === 'string') return { type: 'text', text };
  if (typeof blob !== 'string') return { type: 'text', text: JSON.stringify(block) };
  const mediaType = typeof mimeType === 'string' ? mimeType : 'application/octet-stream';
  // `ai` 7 prints a warning at each use of the form of 6, which does not know that of 7.
  if (!ai.version.startsWith('6.'))
    return { type: 'file', data: { type: 'data', data: blob }, mediaType } as never;
  return { type: mediaType.startsWith('image/') ? 'image-data' : 'file-data', data: blob, mediaType };
}
