import {
  MissingRequiredClientCapabilityError,
  ProtocolError,
  ProtocolErrorCode,
  type CallToolRequestParams,
  type ClientCapabilities,
} from '@modelcontextprotocol/server';
import { PillionError, type ErrorCode } from '../../base/errors.js';
import type { Leg } from './caller.js';
import { toToolError, toToolResult } from './content.js';
import type { Endpoint, Mount } from './mount.js';

const UNKNOWN: readonly ErrorCode[] = ['UNKNOWN_CONTRIBUTION', 'UNKNOWN_KIND'];

/** Whatever goes wrong with a tool that exists is its result, for the model to read. */
export function callTool(mount: Mount, endpoint: Endpoint, leg: Leg, params: CallToolRequestParams) {
  const { host } = mount;
  const { name, arguments: args = {} } = params;
  return mount.call(endpoint, leg, ['tools', name, args], async (options) => {
    try {
      const outputSchema = host.find('tools', name)?.outputSchema;
      const result = toToolResult(await host.invoke('tools', name, args, options), outputSchema);
      return endpoint.server.projectCallToolResult(result, outputSchema);
    } catch (thrown) {
      if (thrown instanceof PillionError && !UNKNOWN.includes(thrown.code) && !lacksOf(thrown, endpoint))
        return toToolError(thrown);
      throw toProtocolError(thrown, endpoint);
    }
  });
}

export function toProtocolError(thrown: unknown, endpoint: Endpoint): unknown {
  if (!(thrown instanceof PillionError)) return thrown;
  const { code, message, extension } = thrown;
  const requiredCapabilities = lacksOf(thrown, endpoint);
  if (requiredCapabilities)
    return new MissingRequiredClientCapabilityError({ requiredCapabilities }, message);
  const isClients = UNKNOWN.includes(code) || code === 'INVALID_PAYLOAD';
  const wireCode = isClients ? ProtocolErrorCode.InvalidParams : ProtocolErrorCode.InternalError;
  return new ProtocolError(wireCode, message, { code, extension });
}

/** Only the stateless protocol has an error for it. */
function lacksOf({ details }: PillionError, { era }: Endpoint) {
  return era === 'modern' ? (details?.requiredCapabilities as ClientCapabilities | undefined) : undefined;
}
