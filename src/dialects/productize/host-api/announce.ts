import type { PillionError } from '../../../base/errors.js';
import type { OperationContext } from './operations.js';

/** Tells of a write that is done. A reader whose queue is full does not fail it, and is reported by that queue. */
export function announce({ host }: OperationContext, kind: string, payload: object): void {
  try {
    host.publish(kind, payload);
  } catch (error) {
    if ((error as PillionError).code !== 'EVENTS_DROPPED') throw error;
  }
}
