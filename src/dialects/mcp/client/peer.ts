import { catchError, defer, map, tap } from 'rxjs';
import type { PillionError } from '../../../base/errors.js';
import type { Link } from '../../../ports/connector.js';
import type { LaunchSpec } from '../../../ports/format.js';
import type {
  Greeting,
  HealthFacet,
  InvokeRequest,
  Item,
  Peer,
  StreamHandle,
  StreamSink,
} from '../../../ports/peer.js';
import type { Work } from '../../../ports/work.js';
import { failHandshake } from '../../../protocol/rpc/faults.js';
import { StdioPeer } from '../../../protocol/rpc/stdio-peer.js';
import type { ServerDetails } from '../format.js';
import { codeOf, McpChannel } from './channel.js';
import { Inbound } from './inbound.js';
import { Lists } from './lists.js';
import { Offers } from './offer.js';
import { operationOf, uriOf } from './operations.js';
import { ServerRequests, type Offered } from './server-requests.js';
import { Session } from './session.js';
import { Subscriptions } from './subscriptions.js';
import type { Json } from './wire.js';

/** The host as the client of one MCP server on stdio. For a remote server, that is the relay. */
export class McpPeer extends StdioPeer implements Peer {
  readonly offer$;
  readonly contributions = this;
  health: HealthFacet | undefined;

  readonly #session: Session;
  readonly #offers: Offers;
  readonly #inbound: Inbound;
  readonly #subscriptions: Subscriptions;
  readonly #isRemote: boolean;
  /** It may ask, and cannot say for which call. Over Streamable HTTP the relay can. */
  readonly #asksBlindly: boolean;
  #invokes = 0;
  #answersProbes = false;

  constructor(link: Link, command: LaunchSpec, offered: Offered) {
    super(link, command);
    const { entry, prefix = link.extension.id } = link.extension.details as ServerDetails;
    const channel = new McpChannel(this.link, {
      request: (method, params, id) => this.#inbound.request(method, params as Json, id),
      notification: (method, params) => this.#inbound.notification(method, params as Json),
    });
    const requests = new ServerRequests(link, offered, channel.closed);
    const session = (this.#session = new Session(channel, requests));
    const lists = new Lists(session);
    this.#isRemote = entry.server.kind === 'remote';
    this.#asksBlindly =
      (offered.asksPeople || offered.samples || offered.hasClients) &&
      (entry.server.kind === 'local' || entry.server.transport === 'sse');
    this.#offers = new Offers(prefix, entry);
    this.#subscriptions = new Subscriptions(session);
    this.#inbound = new Inbound(channel, requests, lists, this.#subscriptions);
    this.offer$ = defer(() => lists.follow()).pipe(
      catchError(failHandshake),
      tap(() => (requests.isDuringSetup = false)),
      map((listed) => this.#offers.offerOf(listed, session.capabilities)),
    );
  }

  async greet(): Promise<Greeting> {
    const { server } = (this.link.extension.details as ServerDetails).entry;
    await this.#session.open(server.kind === 'remote' && server.transport === 'http').catch(failHandshake);
    // A restart of the relay would not bring a remote server back.
    if (this.#isRemote) return {};
    this.health = this;
    this.#ping().then(
      () => (this.#answersProbes = true),
      () => {},
    );
    return {};
  }

  async invoke(request: InvokeRequest, work: Work): Promise<unknown> {
    const { askers, calls, refusals } = this.#inbound;
    const name = this.#offers.nameOf(request.kind, request.id);
    const { method, paramsJson, read, recover } = operationOf(request, name);
    const takesTurns = this.#asksBlindly && !this.#session.isStateless && request.kind === 'tools';
    const turn = takesTurns ? askers.takeTurn(request.id, work) : undefined;
    if (turn) await turn;
    const progressToken = ++this.#invokes;
    calls.set(progressToken, work);
    try {
      const { onProgress, span } = work.call;
      if (span) span.target = { id: name };
      const trace = span?.traceContext;
      const meta = onProgress ? { progressToken, ...trace } : trace && { ...trace };
      const result = await this.#session.requestJson(method, paramsJson, request.what, work, meta);
      if (result.isError && refusals.has(work)) throw refusals.get(work)!;
      return read(result);
    } catch (thrown) {
      const error = (work.failure ? undefined : refusals.get(work)) ?? (thrown as PillionError);
      if (recover) return recover(error);
      throw error;
    } finally {
      calls.delete(progressToken);
    }
  }

  invokeStream(request: InvokeRequest, sink: StreamSink<Item>): StreamHandle {
    return this.#subscriptions.open(uriOf(request), request.what, sink);
  }

  /**
   * Silence counts only against a server that has answered a ping before, and is idle. Many serve one request at a
   * time, and a call has its own deadline.
   */
  async probe(work: Work): Promise<void> {
    if (this.#answersProbes && this.#inbound.calls.size === 0) await this.#ping(work);
  }

  /** MCP has no request for it: the end of stdin says it. */
  protected async shutdown(): Promise<void> {}

  protected close(error: PillionError): void {
    this.#session.channel.close(error);
    this.#inbound.close(error);
    this.#subscriptions.close(error);
  }

  /** An error is a sign of life too. */
  async #ping(work?: Work): Promise<void> {
    const method = this.#session.isStateless ? 'server/discover' : 'ping';
    await this.#session.request(method, {}, 'a health probe', work).catch((error: unknown) => {
      if (codeOf(error) === undefined) throw error;
    });
  }
}
