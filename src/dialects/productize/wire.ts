import { isRecord } from '../../base/json.js';
import { MiB } from '../../base/limits.js';
import type { StdioLink } from '../../protocol/rpc/stdio-peer.js';
import type { Wire } from '../../protocol/rpc/channel.js';
import { violation } from '../../protocol/rpc/faults.js';
import type { WireError } from '../../protocol/rpc/wire-errors.js';
import { checkFirstFrame } from './handshake.js';

const FRAME_BYTES = 10 * MiB;
/** The calls of one process that may wait for their turn. */
const WAITING_CALLS = 4096;
/** Of the `data` of an extension's error, more than this is not kept. */
const DATA_LENGTH = 2000;

/** Takes the place of params that are absent or no object, which this wire tells from empty ones. */
const NO_PARAMS = {};

/** The Productize wire, which has requests in both directions and nothing else. */
export function productizeWire(
  link: StdioLink,
  serve: (method: string, params?: object) => Promise<unknown>,
): Wire {
  let hasSpoken = false;
  return {
    frameBytes: FRAME_BYTES,
    requestPlaces: WAITING_CALLS,
    // The format's own host never looks at `jsonrpc`, and reads a null member as an absent one.
    normalize(frame) {
      for (const member of ['method', 'params', 'error'])
        if (frame[member] === null) frame[member] = undefined;
      const isAnswer = frame.method === undefined;
      if (isAnswer && frame.id === undefined) return;
      if (!isAnswer && typeof frame.params !== 'object') frame.params = NO_PARAMS;
      frame.jsonrpc = '2.0';
      if (isAnswer && frame.error === undefined) frame.result ??= null;
      else frame.result = undefined;
      const error = hasSpoken ? undefined : checkFirstFrame(link, frame);
      hasSpoken = true;
      if (error) link.broken(error);
    },
    request: (method, params) => serve(method, params === NO_PARAMS ? undefined : params),
    notification(method) {
      const hint = 'Give it an id: this protocol has no notifications.';
      link.warn(violation(link, `it sent "${method}" without an id, so that is dropped`, hint));
      return false;
    },
    explain: (error) => ({ text: explain(error), details: cleanData(link, error.data) }),
  };
}

/** The protocol fixes an error's message by its code, so all that is of use stands in `data`. */
export function explain({ message, data }: WireError): string {
  if (data === undefined || data === null) return message;
  return `${message}: ${isRecord(data) && typeof data.error === 'string' ? data.error : JSON.stringify(data)}`;
}

function cleanData(link: StdioLink, data: unknown): { data: unknown } | undefined {
  const json = JSON.stringify(data);
  if (json === undefined || json.length > DATA_LENGTH) return undefined;
  return {
    data: JSON.parse(json, (_, value: unknown) => (typeof value === 'string' ? link.clean(value) : value)),
  };
}
