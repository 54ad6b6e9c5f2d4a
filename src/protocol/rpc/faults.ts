// What a dialect says of a process that breaks the rules of its wire.
import type { Link } from '../../ports/connector.js';
import { PillionError, reworded } from '../../base/errors.js';

export function violation(link: Link, what: string, hint: string): PillionError {
  const { id: extension } = link.extension;
  const message = `"${extension}" broke the protocol: ${link.clean(what)}`;
  return new PillionError('PROTOCOL_VIOLATION', { extension, message, hint });
}

export const STRAY_HINT =
  'stdout carries the protocol. Print to stderr instead, and end every line: text without a newline spoils the next frame.';

export function spoiltAnswer(timeout: PillionError): PillionError {
  const message = `${timeout.message} It wrote an answer, but after other text on the same line.`;
  return reworded(timeout, { message, hint: STRAY_HINT });
}

export function unhealthy(link: Link, message: string | undefined): PillionError {
  const { id: extension } = link.extension;
  return new PillionError('EXTENSION_UNHEALTHY', {
    extension,
    message: `"${extension}" says that it is not healthy${message ? `: ${link.clean(message)}` : '.'}`,
    hint: 'Fix the cause that it gives. If it has been stopped meanwhile, reload.',
  });
}

/** A wrong answer fails the handshake. A process that has gone keeps its own error. */
export function failHandshake(error: PillionError): never {
  const isAnswer = error.code === 'EXTENSION_ERROR' || error.code === 'PROTOCOL_VIOLATION';
  throw isAnswer ? new PillionError('HANDSHAKE_FAILED', error) : error;
}
