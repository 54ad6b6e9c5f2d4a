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
