import { abortError } from './errors.js';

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

/** Rejects as soon as the signal aborts, whether or not the work heeds it. Under one that has, none is begun. */
export function unlessAborted<T>(
  signal: AbortSignal,
  work: () => Promise<T>,
  errorOf: (signal: AbortSignal) => unknown = abortError,
): Promise<T> {
  return new Promise((resolve, reject) => {
    if (signal.aborted) return reject(errorOf(signal));
    const unlisten = onAbort(signal, () => reject(errorOf(signal)));
    work().finally(unlisten).then(resolve, reject);
  });
}
