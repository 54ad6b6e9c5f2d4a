import type { ToolResult } from './tools.js';

/** A result as a hook that knows only text sees it: its text blocks, one to a line, or else its structured content. */
export function textOf(result: ToolResult | undefined): string {
  const texts = (result?.content ?? []).flatMap(({ type, text }) =>
    type === 'text' && text !== undefined ? text : [],
  );
  return texts.length > 0 ? texts.join('\n') : (JSON.stringify(result?.structuredContent) ?? '');
}

/**
 * The result after such a hook. What it took out of the text may also stand where it could not look, so then only
 * images and audio stay. Structured content that the text spelt out follows the text.
 */
export function withText(result: ToolResult, text: string): ToolResult {
  const old = textOf(result);
  if (text === old) return result;
  const { content, isError, structuredContent } = result;
  const isOnlyAddedTo = text.includes(old);
  const kept = content.filter(({ type }) => isOnlyAddedTo || ['text', 'image', 'audio'].includes(type));
  const first = kept.findIndex(({ type }) => type === 'text');
  const isSpeltOut =
    structuredContent !== undefined && JSON.stringify(parsed(old)) === JSON.stringify(structuredContent);
  const followed = isSpeltOut ? parsed(text) : undefined;
  return {
    ...(isOnlyAddedTo ? result : isError !== undefined && { isError }),
    content: kept
      .filter(({ type }) => type !== 'text')
      .toSpliced(Math.max(0, first), 0, { type: 'text', text }),
    ...(followed !== undefined && { structuredContent: followed }),
  };
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
