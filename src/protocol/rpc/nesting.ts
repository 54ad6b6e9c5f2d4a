import { endOfString } from '../../base/json-numbers.js';

/** Far beyond real data, and far below what overflows the stack when a value is checked or serialized again. */
export const MAX_NESTING = 256;

const [QUOTE, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [34, 91, 93, 123, 125];

/**
 * If JSON text is nested too deeply, returns its outermost level with `{}` for each list or object in it.
 * That is enough to tell what it was meant for, and the deep part is never built.
 */
export function outlineIfTooDeep(json: string): string | undefined {
  if (json.length <= 2 * MAX_NESTING || !scan(json, (depth) => depth > MAX_NESTING)) return undefined;
  let outline = '';
  let from: number | undefined = 0;
  scan(json, (depth, index, opens) => {
    if (depth !== 2) return false;
    if (opens) outline += `${json.slice(from, index)}{}`;
    from = opens ? undefined : index + 1;
    return false;
  });
  return from === undefined ? outline : outline + json.slice(from);
}

/** Visits each bracket outside strings, with the depth inside it, until `visit` returns true. */
function scan(json: string, visit: (depth: number, index: number, opens: boolean) => boolean): boolean {
  let depth = 0;
  for (let index = 0; index < json.length; index++) {
    const code = json.charCodeAt(index);
    if (code === QUOTE) index = endOfString(json, index);
    else if (code === OPEN_LIST || code === OPEN_OBJECT) {
      if (visit(++depth, index, true)) return true;
    } else if ((code === CLOSE_LIST || code === CLOSE_OBJECT) && visit(depth--, index, false)) return true;
  }
  return false;
}
