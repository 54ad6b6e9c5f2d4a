/** The error for a part of OpenClaw that is not here. Nothing unsupported is ever a silent no-op. */
export function unsupported(what: string): Error {
  return new Error(
    `${what} is not supported: this plugin runs in Pillion's adapter, which has none of OpenClaw's internals.`,
  );
}

/** What languages and libraries look for on any object. To have these would make it a promise or a module. */
export const PROBED = new Set(['then', 'toJSON', 'default', '__esModule']);

/** `members`, on which every other path, however deep, ends in a function that throws with the path's name. */
export function withUnsupported<Members extends object>(path: string, members: Members): Members {
  return new Proxy(members, {
    get(target, key) {
      if (typeof key === 'symbol' || key in target || PROBED.has(key))
        return Reflect.get(target, key) as unknown;
      return withUnsupported(`${path}.${key}`, () => {
        throw unsupported(`${path}.${key}()`);
      });
    },
  });
}
