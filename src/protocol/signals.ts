const listenersOf = new WeakMap<AbortSignal, Set<() => void>>();

/** Shares one listener among all calls with this signal: Node warns of a leak at the eleventh. */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  const known = listenersOf.get(signal);
  const listeners = known ?? new Set();
  if (!known) {
    listenersOf.set(signal, listeners);
    signal.addEventListener('abort', () => listeners.forEach((each) => each()), { once: true });
  }
  listeners.add(listener);
  return () => void listeners.delete(listener);
}
