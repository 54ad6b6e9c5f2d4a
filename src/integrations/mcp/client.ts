import { randomUUID } from 'node:crypto';
import type { ServedHost } from './api.js';
import type { Caller } from './caller.js';

/** Of every server in the process: a host takes its `ui.ask` and its services before any server can be made for it. */
const byScope = new Map<string, Client>();

/** A client, as the host knows it: a scope, and the calls in it. */
export class Client {
  readonly scope = `mcp:${randomUUID()}`;
  /** For a client that can be reached outside any call. */
  connection: Caller | undefined;
  readonly #calls = new Map<string, Caller>();
  #count = 0;

  /** Where an extension cannot tell which of a client's calls it is serving, the latest stands in. */
  static callerOf({ scope = '', callId = '' }: { scope?: string; callId?: string }): Caller | undefined {
    const client = byScope.get(scope);
    return client && (client.#calls.get(callId) ?? [...client.#calls.values()].at(-1) ?? client.connection);
  }

  /** @param scopes Those of its server's clients. */
  constructor(
    private readonly host: ServedHost,
    private readonly scopes: Set<string>,
  ) {
    byScope.set(this.scope, this);
    scopes.add(this.scope);
  }

  async call<T>(caller: Caller, work: (callId: string) => Promise<T>): Promise<T> {
    const callId = `${this.scope}:${++this.#count}`;
    this.#calls.set(callId, caller);
    try {
      return await work(callId);
    } finally {
      this.#calls.delete(callId);
    }
  }

  close(): void {
    if (!byScope.delete(this.scope)) return;
    this.scopes.delete(this.scope);
    this.host.ui.dropScope(this.scope);
  }
}
