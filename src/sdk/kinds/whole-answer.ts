import { formatBytes, wireLimits } from '../../base/limits.js';

/** For an operation that collects a stream: it stops at what could never be sent, and so does not collect for ever. */
export function checkWholeAnswer(size: number): void {
  if (size <= wireLimits.frameBytes) return;
  throw new RangeError(
    `The answer is over ${formatBytes(wireLimits.frameBytes)}, the limit of one message. Invoke it with { operation: 'stream' }.`,
  );
}
