import { messageOf, PillionError } from '../../base/errors.js';
import { isTransient, TRANSIENT_HINT } from '../../base/transient.js';
import { findLaunchFault, findScriptFault, tooLarge, type LaunchFault } from '../../manifest/launch-fault.js';
import type { LaunchSpec } from '../../ports/format.js';

/** Why the system, or the launcher, did not create a process. */
export function spawnError(spec: LaunchSpec, cause: unknown, clean: (text: string) => string): PillionError {
  const { problem, hint } = explain(spec, cause);
  return new PillionError('SPAWN_FAILED', {
    extension: spec.id,
    message:
      `"${spec.id}" could not run "${spec.command}" in ${spec.cwd}: ${clean(messageOf(cause))}. ${problem}`.trim(),
    hint,
    cause,
  });
}

/** A bad script can start `env` or a shell in its place, which then exits. */
export function scriptError(spec: LaunchSpec): PillionError | undefined {
  const fault = findScriptFault(spec);
  if (!fault) return undefined;
  const message = `"${spec.id}" could not be run. ${fault.problem}`;
  return new PillionError('SPAWN_FAILED', { extension: spec.id, message, hint: fault.hint });
}

function explain(spec: LaunchSpec, cause: unknown): LaunchFault {
  if (isTransient(cause)) return { problem: '', hint: TRANSIENT_HINT };
  switch ((cause as NodeJS.ErrnoException | undefined)?.code) {
    case 'E2BIG':
      return tooLarge(spec);
    case 'ENOENT':
    case 'ENOTDIR':
    case 'EACCES':
    case 'ELOOP':
    case 'ENOEXEC':
      return (
        findLaunchFault(spec) ?? {
          problem: 'The file is there, but this system cannot load it.',
          hint: 'Use a build for this processor, system and C library.',
        }
      );
    default:
      return { problem: '', hint: "Check the manifest's command, arguments and environment." };
  }
}
