import type { Runtime } from './runtime.js';

/** A registered symbol, so that the inspector finds it on a host from another copy of this package too. */
export const introspection = Symbol.for('pillion.introspection');

/** What the inspector and the model tests see of a host, beyond its public API. */
export function createIntrospection({ supervisor }: Runtime) {
  return {
    /** The reload machine. The sidecars are its children. */
    actor: supervisor.actor,
  };
}

export type Introspection = ReturnType<typeof createIntrospection>;
