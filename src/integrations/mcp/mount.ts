import type { Implementation, InputRequiredResult, McpServer } from '@modelcontextprotocol/server';
import { ReplaySubject, takeUntil } from 'rxjs';
import { invalidOptions } from '../../base/options.js';
import type { HostEvent } from '../../ports/events.js';
import type { MountCallOptions } from '../kinds/host-with.js';
import type { McpOptions, ServedHost } from './api.js';
import { progressTo, type Leg } from './caller.js';
import { Client } from './client.js';
import { Lists } from './lists.js';
import { ParkedCalls, Rounds } from './rounds.js';
import { SessionCaller } from './session-caller.js';
import { Traces, type Subject } from './traces.js';

/** Where a request has come in. Stateless HTTP does not say whose it is, so there each call is a client of its own. */
export type Endpoint = { readonly server: McpServer['server'] } & (
  | { readonly era: 'legacy'; readonly client: Client }
  | { readonly era: 'modern'; readonly client?: Client }
);

/** What all the clients of one server share. It closes when its host stops. */
export class Mount {
  readonly info: Implementation;
  readonly lists: Lists;
  readonly closed$ = new ReplaySubject<void>();
  readonly report: (error: Error) => void;
  readonly #scopes = new Set<string>();
  readonly #parked = new ParkedCalls();
  readonly #traces: Traces;

  constructor(
    readonly host: ServedHost,
    { name, version, onError = () => {} }: McpOptions,
  ) {
    if (typeof name !== 'string' || typeof version !== 'string')
      throw invalidOptions('An MCP server needs options.name and options.version, as strings.');
    this.info = { name, version };
    this.report = onError;
    this.#traces = new Traces(host);
    const events$ = host.events$.pipe(takeUntil(this.closed$));
    this.lists = new Lists(host, events$);
    events$.subscribe({ next: (event) => this.#forwardLog(event), complete: () => this.close() });
  }

  addClient(): Client {
    return new Client(this.host, this.#scopes);
  }

  /**
   * Runs work for a client, in its scope, so that progress, logs and questions find their way back.
   *
   * @param subject What the request asks for.
   */
  async call<T extends object>(
    endpoint: Endpoint,
    leg: Leg,
    subject: Subject,
    untraced: (options: MountCallOptions) => Promise<T>,
  ): Promise<T | InputRequiredResult> {
    const work = this.#traces.continued(leg, subject, untraced);
    if (!this.lists.current) await this.lists.complete();
    if (endpoint.era === 'legacy') {
      const { client, server } = endpoint;
      const onProgress = progressTo(leg, () => leg);
      return client.call(new SessionCaller(server, leg), (callId) =>
        work({ scope: client.scope, callId, signal: leg.signal, onProgress }),
      );
    }

    const run = async (rounds: Rounds, signal: AbortSignal) => {
      const client = endpoint.client ?? this.addClient();
      const onProgress = progressTo(leg, () => rounds.leg);
      try {
        return await client.call(rounds, (callId) =>
          work({ scope: client.scope, callId, signal, onProgress }),
        );
      } finally {
        if (!endpoint.client) client.close();
      }
    };
    const state = leg.requestState<string>();
    const rounds = state === undefined ? new Rounds(leg, subject, run) : this.#parked.resume(state, subject);
    return ((await rounds.next(leg)) as T | undefined) ?? this.#parked.park(rounds);
  }

  close(): void {
    this.#parked.close();
    this.closed$.next();
    this.closed$.complete();
  }

  /** Only what was logged for a client reaches it. */
  #forwardLog(event: HostEvent): void {
    if (event.type !== 'log' || event.scope === undefined || !this.#scopes.has(event.scope)) return;
    const { level, message, fields, extension } = event;
    const data = fields ? { ...fields, message } : message;
    Client.callerOf(event)
      ?.log({ level: level === 'warn' ? 'warning' : level, logger: extension, data })
      ?.catch(this.report);
  }
}
