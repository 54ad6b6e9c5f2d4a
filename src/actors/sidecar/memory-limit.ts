import { PillionError } from '../../base/errors.js';
import { formatBytes, MiB } from '../../base/limits.js';
import { canMeasure, type MemoryLimit } from '../process/meter.js';
import type { Instance } from './instance.js';
import type { Sidecar } from './sidecar.js';

/** The limit of one run of a sidecar, if it has one. Where none can be held, that is said. */
export function memoryLimitOf({ id: extension, spec }: Sidecar, instance: Instance): MemoryLimit | undefined {
  const { memoryMb } = spec.limits;
  if (memoryMb === undefined) return undefined;
  if (!canMeasure) {
    instance.output.warn(
      new PillionError('LIMIT_NOT_ENFORCED', {
        extension,
        message: `"${extension}" runs without its memory limit of ${memoryMb} MiB, since Pillion cannot measure processes on Windows.`,
        hint: "Leave limits.memoryMb out on Windows, or set a limit in the host's own launcher.",
      }),
    );
    return undefined;
  }
  const limitBytes = memoryMb * MiB;
  const exceeded = (memoryBytes: number) =>
    instance.fail(
      new PillionError('MEMORY_EXCEEDED', {
        extension,
        message: `"${extension}" was killed: its processes held ${formatBytes(memoryBytes)} of memory, and its limit is ${memoryMb} MiB.`,
        hint: 'Look for what it keeps from one call to the next, or reads whole. If it only needs more, raise its limits.memoryMb.',
        details: { memoryBytes, limitBytes },
      }),
    );
  return { bytes: limitBytes, exceeded };
}
