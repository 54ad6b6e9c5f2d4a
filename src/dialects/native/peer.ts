import { defer, filter } from 'rxjs';
import { matchesKind, type EventHeader } from '../../contract/bus-event.js';
import { within } from '../../base/clock.js';
import type {
  ActionDescriptor,
  ActionResult,
  Greeting,
  HealthFacet,
  HookRequest,
  HookResult,
  InvokeRequest,
  Item,
  Offer,
  Payload,
  Peer,
  StateFacet,
  StopRequest,
  StreamHandle,
  StreamRequest,
  StreamSink,
} from '../../ports/peer.js';
import type { Connector, Link } from '../../ports/connector.js';
import { PillionError } from '../../base/errors.js';
import { failHandshake, unhealthy } from '../../protocol/rpc/faults.js';
import type { Pacing } from '../../protocol/rpc/send-queue.js';
import { plainText } from '../../base/plain-text.js';
import type { ModelDescriptor } from '../../contract/schemas/provider.js';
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
  mayOffer,
  refusal,
  sessionOf,
  toOffer,
  type Introduction,
} from './handshake.js';
import { Inbound } from './inbound.js';
import { Payloads } from './payloads.js';
import { forPlainHook, REQUEST_POINTS, withUnseen } from './plain-requests.js';
import { Streams } from './streams.js';

export const NATIVE_TIMEOUT_SETTING = "the manifest's timeoutMillis";

/** A start waits only briefly for a catalog. One that comes within the longer time is still taken. */
const CATALOG_WAIT_MS = 250;
const CATALOG_TIMEOUT_MS = 10_000;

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
  readonly hooks = this;
  readonly contributions = this;
  readonly models = this;
  readonly events = this;
  readonly ui = this;
  state: StateFacet | undefined;
  health: HealthFacet | undefined;
  catalog: readonly ModelDescriptor[] = [];
  filter: readonly string[] | undefined;

  readonly #channel: NativeChannel;
  readonly #streams: Streams;
  readonly #payloads: Payloads;
  /** Set once the handshake is accepted. */
  #introduction: Introduction | undefined;
  #seq = 0;
  /** An observation of one of these only tells it the outcome of a call that it has served. */
  readonly #askedAt = new Set<string>();

  constructor(link: Link, command: LaunchSpec) {
    super(link, command);
    this.#channel = new NativeChannel(this.link, {
      request: (method, params) =>
        this.#introduction ? inbound.request(method, params) : Promise.reject(this.#tooEarly(method)),
      notification: (method, params, bytes, altered) =>
        this.#introduction ? inbound.notification(method, params, bytes, altered) : !this.#tooEarly(method),
    });
    this.#streams = new Streams(this.#channel);
    this.#payloads = new Payloads(this.#channel);
    const inbound = new Inbound(this.#channel, this.#streams, this.#payloads);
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
    this.catalog = this.#cleaned(introduction.providers ?? []);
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
      actions: this.#actionsOf(introduction),
    };
  }

  async loadModels(): Promise<void> {
    // A sidecar that knows Pillion lists all of its models in the handshake.
    if (this.catalog.length === 0 || this.#introduction?.pillion) return;
    await within(CATALOG_WAIT_MS, this.#fetchCatalog(), this.link.clock);
  }

  async intercept(
    point: string,
    payload: Payload,
    work: Work,
    { recheck }: HookRequest,
  ): Promise<HookResult> {
    const channel = this.#channel;
    this.#askedAt.add(point);
    const seesPart = this.#seesPartAt(point);
    const { member, contentRef } = this.#payloads.pack(seesPart ? forPlainHook(payload.json) : payload.json);
    try {
      const params = `{"event":${JSON.stringify(point)},"seq":${++this.#seq},${member},"timeoutMillis":${work.timeoutMs}${this.#tagJson(work, recheck)}}`;
      const result = await channel.callJson('extension/intercept', params, `"${point}"`, work);
      const { decision, reason, patch } = result;
      if (decision !== 'replace') return reason ? { decision, reason: this.link.show(reason) } : { decision };
      if (patch && !channel.features.has('patch'))
        throw channel.violation('result.patch: needs the "patch" feature');
      const replacement = this.#payloads.replacementOf(result);
      if (!seesPart) return { decision, patch, replacement };
      const restore = <T>(answer: T) => withUnseen(answer, payload.value, this.link, point);
      return { decision, patch: restore(patch), replacement: restore(replacement) };
    } finally {
      if (contentRef) this.#payloads.store.release(contentRef, false);
    }
  }

  async observe(point: string, payloadJson: string, work: Work): Promise<void> {
    const channel = this.#channel;
    const isAcknowledged = channel.features.has('observe');
    const shown = this.#seesPartAt(point) ? forPlainHook(payloadJson) : payloadJson;
    const { member, contentRef } = this.#payloads.pack(shown);
    const params = `{"event":${JSON.stringify(point)},${member}${this.#tagJson(work)}}`;
    try {
      if (isAcknowledged) {
        await channel.callJson('pillion/observe', params, `an observation of "${point}"`, work);
      } else {
        this.link.scopes.note(work.call.scope);
        if (this.#askedAt.has(point)) this.link.scopes.noteOutcome(work.call.scope);
        else this.link.scopes.noteUnseenWork(work.call.scope);
        // No deadline: one that gave up would let the next be written, and the unread pile would grow.
        await channel.queue.notify('extension/event', params);
        await channel.connection.drained();
      }
    } finally {
      if (contentRef) this.#payloads.store.release(contentRef, !isAcknowledged);
    }
  }

  async deliverEvent(header: EventHeader, payloadJson: string | undefined, work: Work): Promise<void> {
    const payload = payloadJson === undefined ? '' : `,"payload":${payloadJson}`;
    const params = `${JSON.stringify(header).slice(0, -1)}${payload}${this.#tagJson(work)}}`;
    await this.#channel.callJson('pillion/event', params, `the event "${header.kind}"`, work);
  }

  openStream(order: StreamRequest, sink: StreamSink, work: Work): StreamHandle {
    return this.#streams.openModel(order, sink, work);
  }

  protected async loadOffer(): Promise<Offer | undefined> {
    const channel = this.#channel;
    if (!channel.features.has('contributions')) return undefined;
    channel.isDuringSetup = true;
    const offered = await channel.call('pillion/offer', {}, 'its setup').catch(failHandshake);
    channel.isDuringSetup = false;
    return toOffer(this.link, offered);
  }

  async invoke(order: InvokeRequest, work: Work): Promise<unknown> {
    const channel = this.#channel;
    try {
      const params = `{${orderJson(order)}${this.#tagJson(work)}}`;
      return (await channel.callJson('pillion/invoke', params, order.what, work)).value;
    } catch (error) {
      const isBadInput = (error as PillionError).details?.reason === 'invalid_params';
      if (!isBadInput) throw error;
      const hint = "The extension's own schema refused the input, and its handler was not called.";
      throw new PillionError('INVALID_PAYLOAD', { ...(error as PillionError).toJSON(), hint });
    }
  }

  invokeStream(order: InvokeRequest, sink: StreamSink<Item>, work: Work): StreamHandle {
    return this.#streams.open('pillion/invoke/stream', order.what, orderJson(order), sink, work);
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

  async invokeAction(
    actionId: string,
    args: Readonly<Record<string, string>> | undefined,
    work: Work,
  ): Promise<ActionResult> {
    const channel = this.#channel;
    const params = { actionId, ...sessionOf(this.link), args, ...channel.tag(work.call) };
    const what = `the action "${actionId}"`;
    const { accepted, message } = await channel.call('extension/ui/action', params, what, work);
    return message ? { accepted, message: this.link.show(message) } : { accepted };
  }

  submitForm(surfaceId: string, values: Record<string, unknown>, work: Work): Promise<{ accepted: boolean }> {
    const channel = this.#channel;
    const params = { surfaceId, ...sessionOf(this.link), values, ...channel.tag(work.call) };
    return channel.call('extension/ui/submit', params, `the form "${surfaceId}"`, work);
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

  #seesPartAt(point: string): boolean {
    return REQUEST_POINTS.has(point) && !this.#channel.features.has('request');
  }

  #tagJson({ call }: Work, recheck = false): string {
    const { pillion } = this.#channel.tag(call, recheck);
    return pillion ? `,"pillion":${JSON.stringify(pillion)}` : '';
  }

  #tooEarly(method: string): WireError {
    const what = `sent "${this.link.clean(method)}" before the handshake was over.`;
    const hint = 'Wait for extension/initialized before calling the host.';
    this.link.broken(refusal(this.link, what, hint, 'protocol_error'));
    return WireError.of('protocol_error', 'the handshake is not over');
  }

  async #fetchCatalog(): Promise<void> {
    const channel = this.#channel;
    const method = 'extension/provider/catalog';
    const hint = 'The models of its handshake are used.';
    const listing = channel.callWithin(CATALOG_TIMEOUT_MS, method, {}, 'the model catalog', hint);
    try {
      const { providers } = await listing;
      const listed = this.#cleaned(providers.filter(({ ref }) => mayOffer(this.link, ref)));
      this.catalog = [...new Map([...this.catalog, ...listed].map((model) => [model.ref, model])).values()];
    } catch (error) {
      if (!channel.closed.aborted) this.link.warn(error as PillionError);
    }
  }

  /** As in the protocol's own host, one bad id costs an extension all of its actions, and of two alike the first wins. */
  #actionsOf({ uiActions = [] }: Introduction): ActionDescriptor[] {
    const { link } = this;
    const actions = new Map<string, ActionDescriptor>();
    for (const [index, { actionId: id, label }] of uiActions.entries()) {
      if (!/^[a-z0-9-]+$/.test(id)) {
        const what = `result.uiActions[${index}].actionId: "${id}" is not valid, so none of its actions is offered`;
        const hint = 'Name an action with lowercase letters, digits and hyphens.';
        link.warn(this.#channel.violation(what, hint));
        return [];
      }
      if (!actions.has(id)) actions.set(id, label ? { id, label: link.show(label) } : { id });
    }
    return [...actions.values()];
  }

  /** Only a display name can be cleaned. A ref or an effort must come back as it is, so escapes there cost the model its place. */
  #cleaned(models: readonly ModelDescriptor[]): ModelDescriptor[] {
    return models.flatMap(({ displayName, ...model }) => {
      const hasEscapes = (value: unknown) => typeof value === 'string' && plainText(value) !== value;
      const [field] = Object.entries(model).find(([, value]) => [value].flat().some(hasEscapes)) ?? [];
      if (field === undefined)
        return displayName ? { ...model, displayName: this.link.show(displayName) } : model;
      const what = `its model "${model.ref}" is left out: "${field}" has control characters`;
      this.link.warn(this.#channel.violation(what, 'Describe a model in plain text.'));
      return [];
    });
  }
}

/** The members of an invoke's params, as JSON text. */
function orderJson({ kind, id, operation, inputJson }: InvokeRequest): string {
  const input = inputJson === undefined ? '' : `,"input":${inputJson}`;
  return `"kind":${JSON.stringify(kind)},"id":${JSON.stringify(id)},"operation":${JSON.stringify(operation)}${input}`;
}
