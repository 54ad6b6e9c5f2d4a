import { randomUUID } from 'node:crypto';
import type { McpServer } from '@modelcontextprotocol/server';
import type { ClientRequest } from '../../contract/client-service.js';
import type { Answers, Caller, Leg, LogMessage, Requests } from './caller.js';
import { mcpLimits } from './limits.js';

/** A client of the protocol with sessions, up to 2025-11-25. It is asked by requests from the server. */
export class SessionCaller implements Caller {
  /** @param leg Absent outside any call. */
  constructor(
    private readonly server: McpServer['server'],
    private readonly leg?: Leg,
  ) {}

  get capabilities() {
    return this.server.getClientCapabilities() ?? {};
  }

  async ask(requests: Requests, signal: AbortSignal): Promise<Answers> {
    const options = { signal, timeout: mcpLimits.answerMs, relatedRequestId: this.leg?.id };
    const answers = Object.entries(requests).map(async ([key, request]) => [
      key,
      await this.server.request(withElicitationId(request), options),
    ]);
    return Object.fromEntries(await Promise.all(answers));
  }

  log(message: LogMessage) {
    const { server, leg } = this;
    return leg
      ? leg.log(message.level, message.data, message.logger)
      : server.sendLoggingMessage(message, server.transport?.sessionId);
  }
}

/** The stateless protocol has no such id, and this one needs it. */
function withElicitationId(request: ClientRequest): ClientRequest {
  const { method, params } = request;
  return params?.mode === 'url' ? { method, params: { elicitationId: randomUUID(), ...params } } : request;
}
