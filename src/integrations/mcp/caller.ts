import type {
  ClientCapabilities,
  LoggingMessageNotificationParams,
  ServerContext,
} from '@modelcontextprotocol/server';
import type { ClientRequest } from '../../contract/client-service.js';
import type { Progress } from '../../contract/schemas/contributions.js';

export type Requests = Readonly<Record<string, ClientRequest>>;
export type Answers = Record<string, Record<string, unknown>>;
export type LogMessage = LoggingMessageNotificationParams;

/** One request of a client's. In the stateless protocol, a call takes one more for each round of questions. */
export type Leg = Pick<
  ServerContext['mcpReq'],
  'id' | 'signal' | '_meta' | 'envelope' | 'inputResponses' | 'requestState' | 'notify' | 'log'
>;

/** The way back to a client, for whoever serves its call. */
export interface Caller {
  readonly capabilities: ClientCapabilities;
  ask(requests: Requests, signal: AbortSignal): Promise<Answers>;
  log(message: LogMessage): Promise<void> | undefined;
}

/** Nothing, if the client has not asked for progress. Its protocol wants a number in every report. */
export function progressTo(first: Leg, current: () => Leg | undefined) {
  if (first._meta?.progressToken === undefined) return undefined;
  let last = 0;
  return ({ progress = last + 1, total, message }: Progress) => {
    last = progress;
    const leg = current();
    const progressToken = leg?._meta?.progressToken;
    if (progressToken === undefined) return;
    // It fails only for a client that has gone, whose call is being aborted.
    leg
      ?.notify({ method: 'notifications/progress', params: { progressToken, progress, total, message } })
      .catch(() => {});
  };
}

/** What a client would have to declare for this request, unless it has. */
export function lacking(
  { elicitation, sampling, roots }: ClientCapabilities,
  { method, params = {} }: ClientRequest,
): ClientCapabilities | undefined {
  if (method === 'roots/list') return roots ? undefined : { roots: {} };
  if (method === 'sampling/createMessage') {
    if (params.tools || params.toolChoice) return sampling?.tools ? undefined : { sampling: { tools: {} } };
    return sampling ? undefined : { sampling: {} };
  }
  if (params.mode === 'url') return elicitation?.url ? undefined : { elicitation: { url: {} } };
  // One that names neither mode has forms.
  return elicitation && (elicitation.form || !elicitation.url) ? undefined : { elicitation: { form: {} } };
}
