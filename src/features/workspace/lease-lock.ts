import { fromCallback, type EventObject } from 'xstate';
import type { LeaseEvent } from '../../machines/lease.js';
import type { LockOptions } from '../../storage/file-lock.js';

export interface LeaseLock {
  take(options: LockOptions): Promise<void>;
  /** Never rejects, and does nothing without the lock. */
  release(): Promise<void>;
}

/** Fills the lease machine's `lock` slot. Each write bounds its own wait, and the last to give up ends this one. */
export function leaseLockLogic(lock: LeaseLock) {
  return fromCallback<EventObject, unknown>(({ sendBack, receive }) => {
    const tell = (event: LeaseEvent) => sendBack(event);
    const wait = new AbortController();
    const taking = lock
      .take({
        waitMs: Infinity,
        signal: wait.signal,
        waiting: (holderPid) => {
          tell({ type: 'lock.busy', holderPid: holderPid ?? null });
          return () => {};
        },
        onLost: () => tell({ type: 'lock.lost' }),
      })
      .then(
        () => tell({ type: 'lock.taken' }),
        () => tell({ type: 'lock.failed' }),
      );
    receive(() => {
      wait.abort();
      void taking.then(() => lock.release()).then(() => tell({ type: 'lock.released' }));
    });
  });
}
