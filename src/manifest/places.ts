import { FILE_START, type FieldPath, type Position } from './manifest-error.js';

export const DEEPEST_NESTING = 64;
export const TOO_DEEP = `Nested more than ${DEEPEST_NESTING} levels deep.`;

interface Place {
  position?: Position;
  inside?: Map<string | number, Place>;
}

/** Where each field and element of a file is first written. */
export class Places {
  readonly #root: Place = {};

  /** Returns the earlier position, if there is one. That stays. */
  mark(path: FieldPath, position: Position): Position | undefined {
    let place = this.#root;
    for (const key of path) {
      const inside = (place.inside ??= new Map<string | number, Place>());
      place = inside.get(key) ?? {};
      inside.set(key, place);
    }
    const earlier = place.position;
    place.position ??= position;
    return earlier;
  }

  /** For a missing field, the position of the nearest thing around it. */
  locate([key, ...rest]: FieldPath, place = this.#root): Position {
    const inner = key === undefined ? undefined : place.inside?.get(key);
    return inner ? this.locate(rest, inner) : (place.position ?? FILE_START);
  }
}
