import { reworded, type PillionError } from '../../../base/errors.js';
import { wireLimits } from '../../../base/limits.js';
import { Channel, type Wire } from '../../../protocol/rpc/channel.js';
import type { StdioLink } from '../../../protocol/rpc/stdio-peer.js';
import { WireError } from '../../../protocol/rpc/wire-errors.js';
import { RELAY_ERROR, type RelayErrorData } from '../remote/relay-wire.js';
import { mcpCodes, objectIn, objectsIn } from './wire.js';

/** JSON-RPC as MCP servers speak it. */
export class McpChannel extends Channel {
  constructor(link: StdioLink, inbound: Pick<Wire, 'request' | 'notification'>) {
    super(link, {
      ...inbound,
      frameBytes: wireLimits.frameBytes,
      normalize,
      explain,
      cancel: (requestId) => this.cancel(requestId),
    });
  }

  cancel(requestId: number): void {
    this.notify('notifications/cancelled', { requestId });
  }

  /** The relay knows the way out of its own errors. */
  override failure(thrown: unknown, what: string): PillionError {
    const error = super.failure(thrown, what);
    if (!(thrown instanceof WireError) || thrown.code !== RELAY_ERROR) return error;
    const { hint = error.hint, reason, status } = objectIn(thrown.data) as Partial<RelayErrorData>;
    const details = { ...error.details, reason, ...(status !== undefined && { status }) };
    return reworded(error, { hint: this.link.show(String(hint)), details });
  }
}

/** The JSON-RPC code, if the error is an answer. */
export const codeOf = (error: unknown) => (error as PillionError).details?.wireCode as number | undefined;

function normalize(frame: Record<string, unknown>): void {
  if (frame.params === null) delete frame.params;
  if (frame.error === null) delete frame.error;
  if (frame.error !== undefined && frame.result === null) delete frame.result;
  if (frame.method !== undefined && frame.id === null) delete frame.id;
}

function explain({ code, message, data }: WireError): ReturnType<Wire['explain']> {
  const { requiredCapabilities, supported, elicitations } = objectIn(data);
  // A server may refuse a call until a person has been to a page.
  const pages = objectsIn(elicitations).map(({ url }) => ` Open ${String(url)}, and call again.`);
  const revisions = Array.isArray(supported) ? ` It has ${supported.join(', ')}.` : '';
  return {
    text: message + pages.join('') + revisions,
    details: code === mcpCodes.capabilityLacking ? { requiredCapabilities } : undefined,
  };
}
