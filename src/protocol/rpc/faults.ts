// What a dialect says of a process that breaks the rules of its wire.
import type { Connection } from './connection.js';
import type { Link } from '../../ports/dialect.js';
import type { InvalidFrame } from './envelope.js';
import { PillionError } from '../../base/errors.js';
import { formatBytes } from '../../base/limits.js';

export function violation(link: Link, what: string, hint: string): PillionError {
  const { id: extension } = link.extension;
  const message = `"${extension}" broke the protocol: ${link.clean(what)}`;
  return new PillionError('PROTOCOL_VIOLATION', { extension, message, hint });
}

export function reportInvalid(link: Link, connection: Connection, frame: InvalidFrame, line: string): void {
  const { intent, id, problem } = frame;
  if (intent === 'stray') {
    const hint =
      'stdout carries the protocol. Print to stderr instead, and end every line: text without a newline spoils the next frame.';
    return link.log({ source: 'stdout', level: 'warn', message: line, hint });
  }
  const hint = 'Send JSON-RPC 2.0 in UTF-8, one object on each line, with numbers that a double can carry.';
  const error = violation(link, `it sent an invalid frame: ${problem}`, hint);
  // Whoever waits for this answer hears of it now, not at the timeout.
  if (intent !== 'answer' || typeof id !== 'number' || !connection.abandon(id, error)) link.warn(error);
}

export function frameTooLarge({ extension: { id: extension } }: Link, limit: number): PillionError {
  return new PillionError('FRAME_TOO_LARGE', {
    extension,
    message: `"${extension}" sent a frame over the limit of ${formatBytes(limit)} (${limit} bytes).`,
    hint: 'End every message with a newline, and send large data in parts or as a file.',
  });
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
