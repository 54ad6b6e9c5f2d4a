import { PillionError } from '../base/errors.js';
import { causeChain, printFailure } from './failures.js';

let isListening = false;
let hasPrinted = false;

/** Whether the host refused something only because a reload has put another process in this one's place. */
export function isSuperseded(thrown: unknown): boolean {
  return causeChain(thrown).some(
    (link) =>
      link instanceof PillionError && (link.code === 'FENCED' || link.code === 'STATE_SCHEMA_CHANGED'),
  );
}

/**
 * A timer that saves state has no reason to expect such a refusal. Left unhandled, it would end the
 * process, and so the calls and streams that a reload lets it finish. Other rejections stay fatal.
 */
export function outliveRefusals(): void {
  if (isListening) return;
  isListening = true;
  process.on('unhandledRejection', (reason) => {
    if (isSuperseded(reason)) {
      if (!hasPrinted) printFailure('Work in the background', reason);
      hasPrinted = true;
    } else if (process.listenerCount('unhandledRejection') === 1) throw reason;
  });
}
