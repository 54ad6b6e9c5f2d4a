import { PillionError } from '../../base/errors.js';
import type { LaunchSpec } from '../../ports/format.js';
import { isSecretVariable } from '../../base/secret-variables.js';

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
  return new PillionError(error.code, {
    ...error.toJSON(),
    hint: `${error.hint} These variables were withheld from it: ${names}. To pass one, name it in the manifest, in the host's inheritEnv or the extension's env option, or with --env.`,
    details: { ...error.details, withheldEnv },
  });
}
