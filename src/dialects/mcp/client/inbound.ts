import { PillionError } from '../../../base/errors.js';
import { isRecord } from '../../../base/json.js';
import type { LogEntry } from '../../../ports/connector.js';
import type { Work } from '../../../ports/work.js';
import { WireError } from '../../../protocol/rpc/wire-errors.js';
import { RELATED_REQUEST } from '../remote/relay-wire.js';
import { Askers } from './askers.js';
import type { McpChannel } from './channel.js';
import type { Lists } from './lists.js';
import { isForClient, type Cause, type ServerRequests } from './server-requests.js';
import type { Subscriptions } from './subscriptions.js';
import { mcpCodes, objectIn, type Json } from './wire.js';

const LEVELS: Record<string, LogEntry['level']> = {
  debug: 'debug',
  warning: 'warn',
  error: 'error',
  critical: 'error',
  alert: 'error',
  emergency: 'error',
};

/** What a server sends of its own accord. */
export class Inbound {
  /** The invokes that it is serving, by their progress tokens. */
  readonly calls = new Map<unknown, Work>();
  /** Why a call's question could not be put. The server only learns that it failed. */
  readonly refusals = new WeakMap<Work, PillionError>();
  readonly askers: Askers;
  /** Its requests that are being answered, by their ids. */
  readonly #open = new Map<unknown, AbortController>();

  constructor(
    private readonly channel: McpChannel,
    private readonly requests: ServerRequests,
    private readonly lists: Lists,
    private readonly subscriptions: Subscriptions,
  ) {
    this.askers = new Askers(channel.link);
  }

  async request(method: string, { _meta, ...params }: Json, id: unknown): Promise<unknown> {
    if (method === 'ping') return {};
    if (!isForClient(method)) throw new WireError(mcpCodes.methodNotFound, 'Method not found');
    const { [RELATED_REQUEST]: related, ...meta } = objectIn(_meta);
    const request = { method, params: Object.keys(meta).length > 0 ? { ...params, _meta: meta } : params };
    const controller = new AbortController();
    this.#open.set(id, controller);
    const cause = { ...(await this.#causeOf(method, related)), signal: controller.signal };
    const { causes } = cause;
    // A server may answer a call, and leave its question open.
    const withdrawIfOver = () => {
      if (causes.every((work) => work.isFinished)) controller.abort(WITHDRAWN);
    };
    for (const work of causes) (work.onFinish ??= new Set()).add(withdrawIfOver);
    try {
      if (causes.length > 0) withdrawIfOver();
      controller.signal.throwIfAborted();
      return (await this.requests.answer({ request }, cause)).request;
    } catch (thrown) {
      const { details, message } = thrown as PillionError;
      if (!details?.requiredCapabilities) throw thrown;
      if (causes.length === 1) this.refusals.set(causes[0]!, thrown as PillionError);
      throw new WireError(mcpCodes.methodNotFound, message);
    } finally {
      this.#open.delete(id);
      for (const work of causes) work.onFinish?.delete(withdrawIfOver);
    }
  }

  /** The host has asked for none of them. */
  notification(method: string, params: Json): false {
    const [, changed] = /^notifications\/(tools|prompts|resources)\/list_changed$/.exec(method) ?? [];
    if (changed) this.lists.noteChange(changed);
    else if (method === 'notifications/progress') this.#progress(params);
    else if (method === 'notifications/message') this.#log(params);
    else if (method === 'notifications/resources/updated') this.subscriptions.updated(String(params.uri));
    else if (method === 'notifications/subscriptions/acknowledged')
      this.lists.noteListening(objectIn(params.notifications));
    else if (method === 'notifications/cancelled') this.#open.get(params.requestId)?.abort(WITHDRAWN);
    return false;
  }

  close(error: PillionError): void {
    for (const controller of this.#open.values()) controller.abort(error);
  }

  /** Over HTTP the relay knows which call a request belongs to. */
  async #causeOf(method: string, related: unknown): Promise<Omit<Cause, 'signal'>> {
    const named = this.channel.works.get(related as number);
    if (named) return { scope: named.call.scope, causes: [named] };
    // In a session, roots are the host's own, and the same for all.
    return method === 'roots/list' ? { causes: [] } : this.askers.among([...this.calls.values()]);
  }

  #progress({ progressToken, progress, total, message }: Json): void {
    const onProgress = this.calls.get(Number(progressToken))?.call.onProgress;
    onProgress?.({
      ...(typeof progress === 'number' && { progress }),
      ...(typeof total === 'number' && { total }),
      ...(typeof message === 'string' && { message: this.channel.link.show(message) }),
    });
  }

  #log({ level, logger, data }: Json): void {
    const { message, ...fields } = isRecord(data) ? data : { message: data };
    const text = typeof message === 'string' ? message : JSON.stringify(data ?? null);
    const more = {
      ...(typeof message === 'string' && fields),
      ...(typeof logger === 'string' && { logger }),
    };
    const [scope, ...others] = new Set([...this.calls.values()].map(({ call }) => call.scope));
    this.channel.link.log({
      source: 'log',
      level: Object.hasOwn(LEVELS, String(level)) ? LEVELS[String(level)]! : 'info',
      message: text,
      ...(Object.keys(more).length > 0 && { fields: more }),
      ...(scope !== undefined && others.length === 0 && { scope }),
    });
  }
}

const WITHDRAWN = new PillionError('ABORTED', {
  message: 'The server no longer waits for the answer.',
  hint: 'Stop showing the question.',
});
