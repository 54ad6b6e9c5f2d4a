import { PillionError, type ErrorCode } from '../../base/errors.js';

type FailureKind = 'timeout' | 'unavailable' | 'fault';

const failureKinds: Partial<Record<ErrorCode, FailureKind>> = {
  CALL_TIMEOUT: 'timeout',
  STREAM_IDLE: 'timeout',
  ABORTED: 'unavailable',
  DRAIN_EXPIRED: 'unavailable',
  EXTENSION_BUSY: 'unavailable',
  EXTENSION_DOWN: 'unavailable',
  EXTENSION_EXITED: 'unavailable',
  EXTENSION_REPLACED: 'unavailable',
  EXTENSION_UNHEALTHY: 'unavailable',
  HOST_NOT_STARTED: 'unavailable',
  HOST_STOPPED: 'unavailable',
  MEMORY_EXCEEDED: 'unavailable',
};

/** All that a remote caller may learn of a failure. */
export function failureKindOf(thrown: unknown): FailureKind {
  return (thrown instanceof PillionError && failureKinds[thrown.code]) || 'fault';
}
