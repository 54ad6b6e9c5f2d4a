import { PillionError, reworded, type ErrorCode } from '../../base/errors.js';
import type { RequestOptions, Sidecar } from './sidecar.js';
import type { LaunchSpec } from '../../ports/format.js';
import { IN_A_SANDBOX } from '../../ports/sandbox.js';
import { isSecretVariable } from '../../base/secret-variables.js';

export function hostStopped(): PillionError {
  return new PillionError('HOST_STOPPED', {
    message: 'The host has been stopped.',
    hint: 'Finish calls before stop(). A stopped host does not start again: create another.',
  });
}

/** What went wrong, for a sidecar that stops for this reason. Nothing did, if it is simply not wanted. */
export function faultOf(sidecar: Sidecar): PillionError | undefined {
  const { id: extension, stopReason, error: lastError } = sidecar;
  const { timeouts } = sidecar.deps;
  const { restart, needs } = sidecar.spec;
  const fault = (code: ErrorCode, message: string, hint: string) =>
    new PillionError(code, { extension, message, hint });
  switch (stopReason) {
    case 'start-timeout':
      return sidecar.instance
        ? startTimedOut(sidecar)
        : fault(
            'START_TIMEOUT',
            `"${extension}" was still waiting for its turn when the start budget of ${timeouts.startMs} ms ran out.`,
            'Look at the extensions that started before it; or raise timeouts.startMs or parallelStarts.',
          );
    case 'budget-spent':
      return new PillionError(lastError?.code ?? 'EXTENSION_DOWN', {
        extension,
        message: `"${extension}" was given up after ${restart.maxRestarts} restarts within ${restart.windowMs} ms. ${lastError?.message ?? ''}`,
        hint: 'Fix the cause and reload: a stopped extension is tried again.',
        details: lastError?.details,
      });
    case 'dependency-failed':
      return fault(
        'DEPENDENCY_FAILED',
        `"${extension}" requires ${needs.map((id) => `"${id}"`).join(' and ')}, of which not all are running.`,
        'Fix the extension that it requires, then reload.',
      );
    case 'stop-first-busy':
      return fault(
        'STOP_FIRST_BUSY',
        `"${extension}" could not start: calls on the stop-first process before it did not end within ${timeouts.startMs} ms.`,
        'Reload when the long call or stream has ended.',
      );
    case 'start-failed':
    case 'not-restartable':
    case 'recovery-failed':
      return lastError;
    default:
      return undefined;
  }
}

export function startTimedOut(sidecar: Sidecar): PillionError {
  // A reload that has given it up did so on the host's time, whatever its own.
  const { startMs } = sidecar.role$.value === 'discarded' ? sidecar.deps.timeouts : sidecar;
  return new PillionError('START_TIMEOUT', {
    extension: sidecar.id,
    message: `"${sidecar.id}" did not finish its handshake within the start budget of ${startMs} ms.`,
    hint: `Check that it calls serve(), or answers the first request and flushes stdout, before any slow work; or raise ${startMs === sidecar.spec.limits.startMs ? 'its limits' : 'timeouts'}.startMs.${sidecar.spec.sandbox ? ` ${IN_A_SANDBOX}` : ''}`,
  });
}

/** What work that needs the sidecar fails with, where it was taken away and did not fail by itself. */
export function withdrawalOf({ id: extension, stopReason, deps }: Sidecar): PillionError | undefined {
  switch (stopReason) {
    case 'host-stopped':
      return hostStopped();
    case 'drain-expired':
      return new PillionError('DRAIN_EXPIRED', {
        extension,
        message: `"${extension}" was replaced by a reload, and its old process was stopped when the drain limit of ${deps.timeouts.drainMs} ms ran out.`,
        hint: 'Release pins when a turn ends, or raise timeouts.drainMs. A new call uses the new generation.',
      });
    case 'stop-first':
      return replacedFirst(extension);
    case 'changed-in-sleep':
      return new PillionError('EXTENSION_REPLACED', {
        extension,
        message: `"${extension}" was asleep, and its files or its hooks are no longer those that this call's generation had.`,
        hint: 'Release the pin and take a new one. A new call uses the new generation.',
      });
    default:
      return undefined;
  }
}

export function replacedFirst(extension: string): PillionError {
  return new PillionError('EXTENSION_REPLACED', {
    extension,
    message: `"${extension}" is stop-first, and a reload has replaced the process that this pin's generation had.`,
    hint: 'Release the pin and take a new one.',
  });
}

export function timeoutError(
  { id: extension, spec }: Sidecar,
  { what, timeoutMs, isCallersDeadline }: Omit<RequestOptions, 'required'>,
): PillionError {
  const { timeoutSetting = 'its timeout' } =
    timeoutMs === spec.limits.callMs ? { timeoutSetting: 'its limits.callMs' } : spec.connector;
  return new PillionError('CALL_TIMEOUT', {
    extension,
    message: `"${extension}" did not answer ${what} within ${timeoutMs} ms.`,
    hint: `Look for a handler that never returns or blocks its process. If it only needs longer, raise ${isCallersDeadline ? "the call's timeoutMs" : timeoutSetting}.`,
    details: { timeoutMs },
  });
}

/** Why a sidecar that has failed by itself takes no call now. */
export function downError(sidecar: Sidecar): PillionError {
  const { id: extension, error, phase, stopReason } = sidecar;
  if (sidecar.isDormant) return notAwake(sidecar);
  const isUp = phase === 'unhealthy' || phase === 'stalled';
  const returning = sidecar.isJoining ? 'still starting' : isUp ? 'unhealthy' : 'restarting';
  const condition = stopReason ? 'stopped' : returning;
  return new PillionError(condition === 'unhealthy' ? 'EXTENSION_UNHEALTHY' : 'EXTENSION_DOWN', {
    extension,
    message: `"${extension}" is ${condition}.${error ? ` ${error.message}` : ''}`,
    hint: wayOut(sidecar),
    details: error?.details,
    cause: error,
  });
}

function notAwake({ id: extension, error, phase, spec }: Sidecar): PillionError {
  const next =
    phase === 'resting'
      ? `Its restart budget is spent, so it rests for up to ${spec.restart.windowMs} ms. A call after that tries again, and a reload with force does so now.`
      : 'The next call tries again.';
  return new PillionError('EXTENSION_DOWN', {
    extension,
    message: `"${extension}" ${error ? `could not be woken. ${error.message}` : 'is still waking.'}`,
    hint: error ? `${error.hint} ${next}` : "Try again, or raise the call's timeoutMs.",
    details: error?.details,
    cause: error,
  });
}

function wayOut({ isSuperseded, stopReason }: Sidecar): string {
  if (isSuperseded)
    return 'A reload has replaced it, and a replaced process is restarted only while its files are unchanged and its policy allows. A new call, or a new pin, uses the new generation.';
  return stopReason
    ? 'Fix the cause and reload.'
    : 'Try again shortly. If this keeps happening, fix the cause and reload.';
}

const NAMES_IN_HINT = 20;

/**
 * The error of a failed start, with the names of the host's variables that may be its cause: those that the process
 * did not get, and that look like secrets or that its last words mention.
 */
export function namingWithheld(error: PillionError, given: LaunchSpec['env'], stderr: string): PillionError {
  if (error.code === 'SPAWN_FAILED' || error.details?.withheldEnv) return error;
  const words = new Set(`${error.message} ${stderr}`.match(/\b[A-Z][A-Z\d_]{2,}\b/g));
  const missing = Object.entries(process.env).filter(([name]) => !Object.hasOwn(given, name));
  const mentioned = missing.filter(([name]) => words.has(name));
  const secret = missing.filter(([name, value = '']) => isSecretVariable(name, value));
  const withheldEnv = [...new Set([...mentioned, ...secret].map(([name]) => name))];
  if (withheldEnv.length === 0) return error;

  const more = withheldEnv.length - NAMES_IN_HINT;
  const names = withheldEnv.slice(0, NAMES_IN_HINT).join(', ') + (more > 0 ? ` and ${more} more` : '');
  return reworded(error, {
    hint: `${error.hint} These variables were withheld from it: ${names}. To pass one, name it in the manifest, in the host's inheritEnv or the extension's env option, or with --env.`,
    details: { ...error.details, withheldEnv },
  });
}
