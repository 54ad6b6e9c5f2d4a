import { messageOf, PillionError } from '../../base/errors.js';
import type { Link } from '../../ports/connector.js';
import { WireError } from '../../protocol/rpc/wire-errors.js';
import type { CallRecord, Run } from './options.js';
import { explain } from './wire.js';

/** Tells the host's `onCall` how a call in either direction ends. */
export function recorded<T>(
  link: Link,
  { onCall }: Run,
  { direction, method, capability }: Pick<CallRecord, 'direction' | 'method' | 'capability'>,
  call: Promise<T>,
): Promise<T> {
  if (!onCall) return call;
  const began = link.clock.now();
  const tell = async (error?: string) =>
    onCall({
      extension: link.extension.id,
      direction,
      method: link.clean(method),
      capability,
      latencyMs: Math.max(0, Math.round(link.clock.now() - began)),
      ...(error !== undefined && { error: link.clean(error) }),
    });
  const record = (error?: string) => void tell(error).catch((cause) => link.warn(listenerFailed(cause)));
  return call.then(
    (result) => (record(), result),
    (thrown: unknown) => {
      record(thrown instanceof WireError ? explain(thrown) : messageOf(thrown));
      throw thrown;
    },
  );
}

function listenerFailed(cause: unknown): PillionError {
  return new PillionError('LISTENER_FAILED', {
    message: `The host's productize.onCall failed: ${messageOf(cause)}`,
    hint: 'The fault is in that function. The call that it was told of is not affected.',
    cause,
  });
}
