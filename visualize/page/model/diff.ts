/** One place at which two JSON values differ. A side that lacks it is missing. */
export interface Change {
  readonly path: string;
  readonly before?: string;
  readonly after?: string;
}

export function diff(before: unknown, after: unknown, path = ''): Change[] {
  if (isContainer(before) && isContainer(after) && Array.isArray(before) === Array.isArray(after)) {
    const [left, right] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
    const pathTo = (key: string) =>
      Array.isArray(before) ? `${path}[${key}]` : path ? `${path}.${key}` : key;
    return [...new Set([...left.keys(), ...right.keys()])].flatMap((key) =>
      diff(left.get(key), right.get(key), pathTo(key)),
    );
  }
  if (before === after) return [];
  return [
    {
      path: path || 'payload',
      ...(before !== undefined && { before: JSON.stringify(before) }),
      ...(after !== undefined && { after: JSON.stringify(after) }),
    },
  ];
}

const isContainer = (value: unknown): value is object => typeof value === 'object' && value !== null;
