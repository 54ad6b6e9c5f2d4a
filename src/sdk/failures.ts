import { PillionError } from '../base/errors.js';
import { createRedactor } from '../base/redact.js';
import { shorten } from '../base/shorten.js';
import { WireError } from '../protocol/rpc/wire-errors.js';

const CAUSES_SHOWN = 5;
const MESSAGE_LENGTH = 8_000;

/** The environment is read each time: an extension may load its secrets after it starts. */
export function redact(text: string): string {
  return createRedactor(process.env)(text);
}

/** A thrown value as the host is told it: the message and its causes, redacted. */
export function describeFailure(thrown: unknown): string {
  const text = causeChain(thrown).map(summary).join('; caused by: ');
  return shorten(redact(text), MESSAGE_LENGTH);
}

/** Writes the stack of a thrown value, and those of its causes, to stderr. */
export function printFailure(where: string, thrown: unknown): void {
  const stacks = causeChain(thrown).map((link) => {
    if (!(link instanceof Error)) return summary(link);
    const stack = link.stack?.split('\n').filter(isAuthorsLine).join('\n') ?? summary(link);
    return link instanceof PillionError ? `${stack}\n${link.hint}` : stack;
  });
  warn(`${where} failed: ${stacks.join('\nCaused by: ')}`);
}

/** The frames of the SDK, an adapter, its compiler and Node say nothing about an extension's fault. */
function isAuthorsLine(line: string): boolean {
  return !/^\s+at .*(?:node:internal\/|[\\/](?:entries[\\/]sdk\.js|dist[\\/]adapters[\\/]\w+\.mjs|jiti\.cjs):)/.test(
    line,
  );
}

export function warn(text: string): void {
  process.stderr.write(`${redact(text)}\n`);
}

/** The error that answers a request. The SDK's own refusals are wire errors already. */
export function toWireError(where: string, thrown: unknown): WireError {
  if (thrown instanceof WireError) return thrown;
  printFailure(where, thrown);
  return WireError.of('internal', describeFailure(thrown));
}

/** Runs a callback that nobody awaits an answer from. */
export async function runAndReport(where: string, callback: () => unknown): Promise<void> {
  try {
    await callback();
  } catch (thrown) {
    printFailure(where, thrown);
  }
}

function causeChain(thrown: unknown): unknown[] {
  const chain = [thrown];
  for (let link = thrown; link instanceof Error && chain.length <= CAUSES_SHOWN; link = link.cause) {
    if (link.cause === undefined || chain.includes(link.cause)) break;
    chain.push(link.cause);
  }
  return chain;
}

function summary(link: unknown): string {
  if (link instanceof PillionError) return `${link.message.replace(/[^.?!]$/, '$&.')} ${link.hint}`;
  if (link instanceof Error) return String(link.message || link.name);
  return typeof link === 'string' && link.trim() !== '' ? link : preview(link);
}

/** Any value on one short line, for an error message. */
export function preview(value: unknown): string {
  return process.getBuiltinModule('node:util').inspect(value, {
    depth: 1,
    breakLength: Infinity,
    maxArrayLength: 5,
    maxStringLength: 200,
  });
}

let isListening = false;
let hasPrinted = false;

/** Whether the host refused something only because a reload has put another process in this one's place. */
export function isSuperseded(thrown: unknown): boolean {
  return causeChain(thrown).some(
    (link) =>
      link instanceof PillionError && (link.code === 'FENCED' || link.code === 'STATE_SCHEMA_CHANGED'),
  );
}

/**
 * A timer that saves state has no reason to expect such a refusal. Left unhandled, it would end the
 * process, and so the calls and streams that a reload lets it finish. Other rejections stay fatal.
 */
export function outliveRefusals(): void {
  if (isListening) return;
  isListening = true;
  process.on('unhandledRejection', (reason) => {
    if (isSuperseded(reason)) {
      if (!hasPrinted) printFailure('Work in the background', reason);
      hasPrinted = true;
    } else if (process.listenerCount('unhandledRejection') === 1) throw reason;
  });
}
