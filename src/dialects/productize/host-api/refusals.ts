// Errors of the Host API that its wire words in a way of their own. `details.wire` holds that wording.
import { PillionError, type ErrorCode } from '../../../base/errors.js';
import { formatBytes } from '../../../base/limits.js';
import { suggest } from '../../../base/suggest.js';

export interface Wording {
  readonly code: number;
  /** It joins `method`, and may replace it. */
  readonly data: Readonly<Record<string, unknown>>;
}

function refusal(code: ErrorCode, message: string, hint: string, wire: Wording): PillionError {
  return new PillionError(code, { message, hint, details: { wire } });
}

function invalidParams(error: string, wire: Wording): PillionError {
  return refusal('INVALID_PARAMS', `${error}.`, "Correct the field in the extension's call.", wire);
}

export function invalidField(field: string, problem: string, more: object = {}): PillionError {
  const error = `${field} ${problem}`;
  return invalidParams(error, { code: -32602, data: { field, error, ...more } });
}

export function unknownMemoryMode(mode: string): PillionError {
  const error = `mode must be replace or append, not ${JSON.stringify(mode)}`;
  return invalidParams(error, { code: -32603, data: { error } });
}

export function unknownTemplate(name: string, known: readonly string[]): PillionError {
  return refusal(
    'UNKNOWN_SERVICE',
    `This host has no prompt template ${JSON.stringify(name)}. ${suggest(name, known)}`,
    'A host adds one in the option productize.templates.',
    { code: -32601, data: { method: `host.prompts.render.${name}` } },
  );
}

export function writeCancelled(path: string): PillionError {
  return refusal(
    'WRITE_CANCELLED',
    `An extension cancelled the write of ${path} at "artifact.pre_write".`,
    'Look at the extensions that subscribe to that hook.',
    { code: -32603, data: { path, reason: 'canceled_by_extension' } },
  );
}

export function listTooLarge(workflow: string, limit: number): PillionError {
  return refusal(
    'LIMIT_EXCEEDED',
    `The tasks of "${workflow}" have more than ${formatBytes(limit)} together.`,
    'Ask for them one by one, with host.tasks.get.',
    { code: -32603, data: { reason: 'message_too_large' } },
  );
}

export function tooManyAncestors(ancestors: readonly string[]): PillionError {
  const depth = ancestors.length;
  return refusal(
    'NESTING_TOO_DEEP',
    `This run has ${depth} ancestors, and may not start another.`,
    'Look for an extension that starts a run from within every run.',
    { code: -32001, data: { reason: 'recursion_depth_exceeded', parent_run_id: ancestors.join(','), depth } },
  );
}

export function tokenMissing(): PillionError {
  return refusal(
    'CAPABILITY_DENIED',
    'This run belongs to a daemon, and has no capability token to start another with.',
    'Give the run a token that is not empty.',
    { code: -32005, data: { reason: 'missing' } },
  );
}
