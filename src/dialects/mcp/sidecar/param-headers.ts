// In the new era, an argument whose schema has `x-mcp-header` is repeated as a header, for gateways to route by.
import { valueAt, isRecord } from '../../../base/json.js';
import { HEADER_NAME } from '../remote/http.js';

interface Mirrored {
  readonly header: string;
  readonly path: readonly string[];
}

const MARK = 'x-mcp-header';
const TYPES: readonly unknown[] = ['string', 'integer', 'boolean'];
/** These hold data, in which the mark is a key like any other. */
const DATA_KEYWORDS = new Set(['const', 'default', 'enum', 'examples']);

export class ParamHeaders {
  readonly #tools = new Map<unknown, readonly Mirrored[]>();

  /** Notes the tools of a list, and returns it without those whose marks break the rules, as a client must. */
  learn(tools: readonly unknown[]): unknown[] {
    return tools.filter((tool) => {
      if (!isRecord(tool)) return true;
      const mirrored = mirroredIn(tool.inputSchema, []);
      const isValid =
        mirrored.every((it) => it !== undefined) &&
        new Set(mirrored.map(({ header }) => header.toLowerCase())).size === mirrored.length;
      if (isValid) this.#tools.set(tool.name, mirrored);
      else console.error(`The tool ${JSON.stringify(tool.name)} is left out: its schema misuses "${MARK}".`);
      return isValid;
    });
  }

  of(tool: unknown, args: unknown): Record<string, string> {
    const headers: Record<string, string> = {};
    for (const { header, path } of this.#tools.get(tool) ?? []) {
      const value = valueAt(args, path);
      if (typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean')
        headers[`Mcp-Param-${header}`] = encode(String(value));
    }
    return headers;
  }
}

/** `undefined` stands for a mark that is not allowed. There is a `path` only as long as `properties` alone led here. */
function mirroredIn(schema: unknown, path: readonly string[] | undefined): (Mirrored | undefined)[] {
  if (typeof schema !== 'object' || schema === null) return [];
  return Object.entries(schema).flatMap(([keyword, value]: [string, unknown]) => {
    if (keyword === MARK) {
      const fits =
        typeof value === 'string' &&
        HEADER_NAME.test(value) &&
        'type' in schema &&
        TYPES.includes(schema.type);
      return [fits && path?.length ? { header: value, path } : undefined];
    }
    if (keyword === 'properties' && isRecord(value))
      return Object.entries(value).flatMap(([name, member]) => mirroredIn(member, path && [...path, name]));
    return DATA_KEYWORDS.has(keyword) ? [] : mirroredIn(value, undefined);
  });
}

function encode(text: string): string {
  const isPlain = /^[\t -~]+$/.test(text) && text === text.trim() && !/^=\?base64\?.*\?=$/.test(text);
  return isPlain ? text : `=?base64?${Buffer.from(text).toString('base64')}?=`;
}
