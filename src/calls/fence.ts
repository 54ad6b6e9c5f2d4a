import type { Sidecar } from '../actors/sidecar/sidecar.js';
import { PillionError } from '../base/errors.js';

export interface Attempt {
  /** As `<service>.<method>`. */
  readonly name: string;
  /** Whether it is asked for a call that the sidecar is serving. */
  readonly isOwnWork: boolean;
  readonly duringShutdown: boolean;
  readonly readOnly: boolean;
}

/** Throws `FENCED` if the sidecar may no longer ask this of the host. A staged one passes: its effects wait instead. */
export function checkFence(sidecar: Sidecar, { name, isOwnWork, duringShutdown, readOnly }: Attempt): void {
  const { id: extension, state } = sidecar;
  const role = sidecar.role$.value;
  const fenced = (why: string, hint: string) =>
    new PillionError('FENCED', { extension, message: `"${extension}" ${why}.`, hint });

  if (role === 'discarded')
    throw fenced(
      `was rolled back, so "${name}" has no effect`,
      'Nothing is needed: this process is being stopped.',
    );
  // One that was restarted or woken for a turn must load again what it had loaded at its start.
  if (role === 'replaced' && !isOwnWork && !(readOnly && (sidecar.restarts > 0 || sidecar.onDemand))) {
    throw fenced(
      `has been replaced, and may call "${name}" only for a call that it is still serving`,
      "Use a handler's own ctx, and await the call before the handler returns.",
    );
  }
  if (state === 'stopped' || (state === 'draining' && !isOwnWork && !duringShutdown))
    throw fenced(`is shutting down, and may no longer call "${name}"`, 'Make the call before shutdown.');
}

/** The effect would wait for the cutover, which waits for the setup. */
export function effectInSetup({ id: extension }: Sidecar, name: string): PillionError {
  return new PillionError('EFFECT_IN_SETUP', {
    extension,
    message: `"${extension}" called "${name}" during its setup, which may only read: effects and questions wait for the cutover.`,
    hint: 'Move the call from setup() to start().',
  });
}
