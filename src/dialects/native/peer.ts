import { defer, filter } from 'rxjs';
import { matchesKind, type EventHeader } from '../../contract/bus-event.js';
import type {
  Greeting,
  HealthFacet,
  HooksFacet,
  InvokeRequest,
  Item,
  Offer,
  Peer,
  StateFacet,
  StopRequest,
  StreamHandle,
  StreamSink,
} from '../../ports/peer.js';
import type { Connector, Link } from '../../ports/connector.js';
import { PillionError } from '../../base/errors.js';
import { failHandshake, unhealthy } from '../../protocol/rpc/faults.js';
import type { Pacing } from '../../protocol/rpc/send-queue.js';
import { StdioPeer } from '../../protocol/rpc/stdio-peer.js';
import { commandOf, type Format, type LaunchSpec } from '../../ports/format.js';
import { WireError } from '../../protocol/rpc/wire-errors.js';
import type { Work } from '../../ports/work.js';
import { NativeChannel } from './native-channel.js';
import {
  agreedFeatures,
  checkIntroduction,
  idleHandlers,
  initializeParams,
  refusal,
  toOffer,
  type Introduction,
} from './handshake.js';
import { Inbound } from './inbound.js';
import { Payloads } from './payloads.js';
import { Streams } from './streams.js';
import { NativeHooks } from './hooks.js';
import { NativeModels } from './models.js';
import { NativeUi } from './ui.js';

export const NATIVE_TIMEOUT_SETTING = "the manifest's timeoutMillis";

/** Reasonix's SDK for Go serves 32 messages at once, and drops a notification beyond that. */
const PLAIN_PACING: Pacing = {
  places: 32,
  probe: { method: 'extension/provider/stream/cancel', paramsJson: '{"streamId":"none"}' },
};

export function nativeConnector(format: Format): Connector {
  return {
    open: (unit, link) => new NativePeer(link, commandOf(format, unit, link)),
    timeoutSetting: NATIVE_TIMEOUT_SETTING,
  };
}

/** The host's side of Reasonix Extension Protocol v2, with Pillion's additions where they were agreed. */
export class NativePeer extends StdioPeer implements Peer {
  readonly offer$ = defer(() => this.loadOffer()).pipe(filter((offer) => offer !== undefined));
  hooks: HooksFacet;
  readonly contributions = this;
  readonly models: NativeModels;
  readonly events = this;
  readonly ui: NativeUi;
  state: StateFacet | undefined;
  health: HealthFacet | undefined;
  filter: readonly string[] | undefined;

  readonly #channel: NativeChannel;
  readonly #streams: Streams;
  /** Set once the handshake is accepted. */
  #introduction: Introduction | undefined;

  constructor(link: Link, command: LaunchSpec) {
    super(link, command);
    this.#channel = new NativeChannel(this.link, {
      request: (method, params) =>
        this.#introduction ? inbound.request(method, params) : Promise.reject(this.#tooEarly(method)),
      notification: (method, params, bytes, altered) =>
        this.#introduction ? inbound.notification(method, params, bytes, altered) : !this.#tooEarly(method),
    });
    this.#streams = new Streams(this.#channel);
    const payloads = new Payloads(this.#channel);
    const inbound = new Inbound(this.#channel, this.#streams, payloads);
    this.hooks = new NativeHooks(this.#channel, payloads);
    this.models = new NativeModels(this.#channel, this.#streams);
    this.ui = new NativeUi(this.#channel);
  }

  async greet(): Promise<Greeting> {
    const { link } = this;
    const channel = this.#channel;
    const introduction = await channel
      .call('extension/initialize', initializeParams(link), 'the handshake')
      .catch(failHandshake);
    channel.closed.throwIfAborted();
    checkIntroduction(link, introduction);

    const features = (channel.features = agreedFeatures(introduction));
    channel.namesScopes = features.has('scope');
    this.#introduction = introduction;
    if (features.has('state')) this.state = this;
    if (features.has('health')) this.health = this;
    if (!introduction.pillion) channel.queue.pacing = PLAIN_PACING;
    this.models.learn(introduction);
    const params = features.has('config') ? { pillion: { config: link.config } } : {};
    channel.notify('extension/initialized', params);
    for (const message of idleHandlers(link, introduction))
      link.log({ source: 'log', level: 'warn', message });

    const events = (this.filter = features.has('events') ? introduction.pillion?.events : undefined);
    return {
      stateSchemaVersion: introduction.stateSchemaVersion,
      observes: introduction.pillion?.observes,
      // Without the feature, a handler that its setup finds could not be told of.
      intercepts: features.has('guard') ? introduction.pillion?.intercepts : undefined,
      wantsEvent: events && (({ kind }) => events.some((pattern) => matchesKind(pattern, kind))),
      actions: this.ui.actionsOf(introduction),
    };
  }

  async deliverEvent(header: EventHeader, payloadJson: string | undefined, work: Work): Promise<void> {
    const payload = payloadJson === undefined ? '' : `,"payload":${payloadJson}`;
    const params = `${JSON.stringify(header).slice(0, -1)}${payload}${this.#channel.tagJson(work.call)}}`;
    await this.#channel.callJson('pillion/event', params, `the event "${header.kind}"`, work);
  }

  protected async loadOffer(): Promise<Offer | undefined> {
    const channel = this.#channel;
    if (!channel.features.has('contributions')) return undefined;
    channel.isDuringSetup = true;
    const offered = await channel.call('pillion/offer', {}, 'its setup').catch(failHandshake);
    channel.isDuringSetup = false;
    return toOffer(this.link, offered);
  }

  async invoke(request: InvokeRequest, work: Work): Promise<unknown> {
    const channel = this.#channel;
    try {
      const params = `{${invokeMembers(request)}${this.#channel.tagJson(work.call)}}`;
      return (await channel.callJson('pillion/invoke', params, request.what, work)).value;
    } catch (error) {
      const isBadInput = (error as PillionError).details?.reason === 'invalid_params';
      if (!isBadInput) throw error;
      const hint = "The extension's own schema refused the input, and its handler was not called.";
      throw new PillionError('INVALID_PAYLOAD', { ...(error as PillionError).toJSON(), hint });
    }
  }

  invokeStream(request: InvokeRequest, sink: StreamSink<Item>, work: Work): StreamHandle {
    return this.#streams.open('pillion/invoke/stream', request.what, invokeMembers(request), sink, work);
  }

  async probe(work: Work): Promise<void> {
    const { healthy, message } = await this.#channel.call('pillion/health', {}, 'a health probe', work);
    if (!healthy) throw unhealthy(this.link, message);
  }

  async migrateState(
    values: Record<string, unknown>,
    from: number,
    work: Work,
  ): Promise<Record<string, unknown>> {
    const to = this.#introduction?.stateSchemaVersion ?? 0;
    const what = `the migration of its state from version ${from} to ${to}`;
    const migrated = await this.#channel
      .call('pillion/state/migrate', { from, to, values }, what, work)
      .catch((error: PillionError) => {
        throw error.code === 'EXTENSION_ERROR' ? new PillionError('STATE_MIGRATION_FAILED', error) : error;
      });
    return migrated.values;
  }

  resourcesChanged(paths: readonly string[]): void {
    this.#channel.notify('extension/resources/changed', { paths: [...paths] });
  }

  protected async shutdown({ timeoutMs }: StopRequest): Promise<void> {
    await this.#channel.call('extension/shutdown', { timeoutMillis: timeoutMs }, 'shutdown');
  }

  protected close(error: PillionError): void {
    this.#channel.close(error);
    this.#streams.failAll(error);
  }

  #tooEarly(method: string): WireError {
    const what = `sent "${this.link.clean(method)}" before the handshake was over.`;
    const hint = 'Wait for extension/initialized before calling the host.';
    this.link.broken(refusal(this.link, what, hint, 'protocol_error'));
    return WireError.of('protocol_error', 'the handshake is not over');
  }
}

/** The members of an invoke's params, as JSON text. */
function invokeMembers({ kind, id, operation, inputJson }: InvokeRequest): string {
  const input = inputJson === undefined ? '' : `,"input":${inputJson}`;
  return `"kind":${JSON.stringify(kind)},"id":${JSON.stringify(id)},"operation":${JSON.stringify(operation)}${input}`;
}
