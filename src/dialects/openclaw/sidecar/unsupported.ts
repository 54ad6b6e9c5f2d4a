import type { Logger } from './deps.js';

/** For a part of OpenClaw that is not here. Nothing unsupported is ever a silent no-op. */
export function unsupported(what: string): Error {
  return new Error(
    `${what} is not supported: this plugin runs in Pillion's adapter, which has none of OpenClaw's internals.`,
  );
}

/** What languages and libraries look for on any object. To have these would make it a promise or a module. */
export const PROBED = new Set(['then', 'toJSON', 'default', '__esModule']);

const reported = new Set<string>();

/** Any other member is `undefined`, so that a plugin can test for it. The first look for each is logged. */
export function partOf<Members extends object>(path: string, members: Members, logger: Logger): Members {
  return new Proxy(members, {
    get(target, key) {
      const name = typeof key === 'string' && !(key in target) && !PROBED.has(key) && `${path}.${key}`;
      if (name && !reported.has(name)) {
        reported.add(name);
        logger.warn(`${name} is not supported by Pillion's adapter for OpenClaw, and is undefined.`);
      }
      return Reflect.get(target, key) as unknown;
    },
  });
}
