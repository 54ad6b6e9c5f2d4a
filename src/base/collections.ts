/** Compares texts the same way in every locale. */
export function byCodeUnit(one: string, other: string): number {
  return Number(one > other) - Number(one < other);
}

/** Drops the keys that were added first, until no more than `most` are left. */
export function keepLatest<Key>(collection: Set<Key> | Map<Key, unknown>, most: number): void {
  for (const oldest of collection.keys()) {
    if (collection.size <= most) return;
    collection.delete(oldest);
  }
}

export function firstRepeat<Item>(items: readonly Item[]): Item | undefined {
  return items.find((item, index) => items.indexOf(item) !== index);
}

/** `Map.groupBy`, which Node 20 lacks. */
export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key) {
  const groups = new Map<Key, [Item, ...Item[]]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/** Without the fields that are `undefined`. */
export function definedFields<T extends object>(partial: T | undefined): T {
  return Object.fromEntries(Object.entries(partial ?? {}).filter(([, value]) => value !== undefined)) as T;
}
