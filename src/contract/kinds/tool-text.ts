import { attempt } from '../../base/errors.js';
import { isRecord, parseJson } from '../../base/json.js';
import type { ToolResult } from './tools.js';

type Block = ToolResult['content'][number];

const MEDIA = ['image', 'audio'];
/** Servers give a plain text its structured form under one of these, alone. */
const WRAPPERS = ['content', 'result', 'text', 'output'];

/**
 * All the text in a result, for a hook that knows only text: that of its text blocks, then that of its other blocks,
 * such as a resource, then one line of JSON with every other field. Only binary data is left out.
 */
export function textOf(result: ToolResult): string {
  const { body, embedded, rest } = partsOf(result);
  return [...(body === undefined ? [] : [body]), ...embedded, ...(rest === undefined ? [] : [rest])].join(
    '\n',
  );
}

/**
 * The result after such a hook. One that only adds leaves every field. After any other change, nothing stays that is
 * not in its text, but for images and audio.
 */
export function withText(result: ToolResult, text: string): ToolResult {
  const old = textOf(result);
  if (text === old) return result;
  const { body, rest } = partsOf(result);
  const { content, isError, structuredContent } = result;
  if (text.includes(old)) {
    // A function, so that a `$` in the text is no pattern.
    return {
      ...result,
      content: withTextBlock(
        content,
        text.replace(old, () => body ?? ''),
      ),
    };
  }

  const media = content.flatMap(({ type, data, mimeType }): Block[] =>
    type === 'text' ? [{ type }] : MEDIA.includes(type) ? [{ type, data, mimeType }] : [],
  );
  const lines = text.split('\n');
  const keys = Object.keys(parsed(rest ?? '') ?? {}).join();
  // The line of other fields is the last or, before a note that the hook has added, where it was.
  const at = (rest === undefined ? [] : [lines.length - 1, linesIn(old) - 1]).find((index) => {
    const fields = parsed(lines[index] ?? '');
    return isRecord(fields) && Object.keys(fields).join() === keys;
  });
  const kept = at === undefined ? text : lines.toSpliced(at, 1).join('\n');
  // What it took out of the text may stand in the JSON in an escaped form, unless it has found it there too.
  const fields = at === undefined || lines[at] === rest ? {} : parsed(lines[at]!);
  const { content: _, ...rewritten } = fields as Record<string, unknown>;
  const followed = follow(body, structuredContent, kept);
  return {
    ...rewritten,
    ...(isError !== undefined && { isError }),
    content: withTextBlock(media, kept),
    ...(followed !== undefined && { structuredContent: followed }),
  };
}

function partsOf({ content, structuredContent, isError: _, ...others }: ToolResult) {
  const texts = content.flatMap(({ type, text }) => (type === 'text' && text !== undefined ? text : []));
  const body = texts.length > 0 ? texts.join('\n') : JSON.stringify(structuredContent);
  const blocks = content.map(splitBlock);
  const described = blocks.map(({ fields }) => fields).filter((fields) => JSON.stringify(fields) !== '{}');
  const rest = JSON.stringify({
    ...(!isSpeltOut(body, structuredContent) && !wrapperOf(body, structuredContent) && { structuredContent }),
    ...others,
    ...(described.length > 0 && { content: described }),
  });
  return {
    body: body as string | undefined,
    embedded: blocks.flatMap(({ texts: its }) => its),
    rest: rest === '{}' ? undefined : rest,
  };
}

/** Its texts, unless it is a text block, and its fields that are neither those nor binary data. */
function splitBlock({ type, text, ...fields }: Block): { texts: string[]; fields: object } {
  const texts = type === 'text' || text === undefined ? [] : [text];
  if (MEDIA.includes(type)) return { texts, fields: { ...fields, data: undefined, mimeType: undefined } };
  if (!isRecord(fields.resource)) return { texts, fields };
  const resource = { ...fields.resource, blob: undefined };
  const inner = fields.resource.text;
  return typeof inner === 'string'
    ? { texts: [...texts, inner], fields: { ...fields, resource: { ...resource, text: undefined } } }
    : { texts, fields: { ...fields, resource } };
}

/** One text block in place of all, where the first was. */
function withTextBlock(content: readonly Block[], text: string): Block[] {
  const first = content.findIndex(({ type }) => type === 'text');
  return content
    .filter(({ type }) => type !== 'text')
    .toSpliced(Math.max(0, first), 0, { type: 'text', text });
}

/** Structured content that only repeated the text, made anew from nothing but the hook's. */
function follow(body: string | undefined, structuredContent: unknown, text: string): unknown {
  const wrapper = wrapperOf(body, structuredContent);
  if (wrapper) return { [wrapper]: text };
  if (!isSpeltOut(body, structuredContent)) return undefined;
  return parsed(text) ?? parsed(text.split('\n', linesIn(body!)).join('\n'));
}

function wrapperOf(text: string | undefined, structuredContent: unknown): string | undefined {
  const [only, other] = isRecord(structuredContent) ? Object.entries(structuredContent) : [];
  return only && !other && WRAPPERS.includes(only[0]) && only[1] === text ? only[0] : undefined;
}

const linesIn = (text: string) => text.split('\n').length;

function isSpeltOut(text: string | undefined, structuredContent: unknown): boolean {
  const json = JSON.stringify(structuredContent);
  return text !== undefined && json !== undefined && (text === json || JSON.stringify(parsed(text)) === json);
}

/** Nothing for a text that is not JSON, or whose numbers survive only as text. */
const parsed = (text: string) => attempt(() => parseJson(text, ''));
