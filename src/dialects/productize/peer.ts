import { defer, filter, firstValueFrom, race, ReplaySubject, timer } from 'rxjs';
import * as z from 'zod/mini';
import type { Subscription } from '../../ports/descriptor.js';
import type { EventHeader } from '../../contract/bus-event.js';
import type {
  Greeting,
  HealthFacet,
  HookRequest,
  HookResult,
  InvokeRequest,
  Offer,
  Payload,
  Peer,
  StopRequest,
} from '../../ports/peer.js';
import type { Link } from '../../ports/connector.js';
import { PillionError } from '../../base/errors.js';
import { Channel } from '../../protocol/rpc/channel.js';
import { failHandshake, unhealthy, violation } from '../../protocol/rpc/faults.js';
import { StdioPeer } from '../../protocol/rpc/stdio-peer.js';
import type { LaunchSpec } from '../../ports/format.js';
import { isRecord } from '../../base/json.js';
import { decode } from '../../base/validate.js';
import type { Work } from '../../ports/work.js';
import { hookCapability } from './capabilities.js';
import { within } from '../../base/clock.js';
import { CallOrder } from './call-order.js';
import { recorded } from './call-record.js';
import { flag, maybeText, struct } from './decoding.js';
import { isAboutOwnLife, toWireEvent, wantsEvent } from './events.js';
import { initializeParams, readIntroduction } from './handshake.js';
import { detailsOf } from './manifest.js';
import { answerHostCall, capabilityOfMethod } from './host-api/inbound.js';
import type { Run } from './options.js';
import { invokeReview, reviewOffer } from './reviews/wire.js';
import { productizeWire } from './wire.js';

const hookResult = struct({ patch: z.optional(z.unknown()) });
const healthResult = struct({ healthy: flag, message: maybeText });
const SUBSCRIPTION_WAIT_MS = 100;
/** How a hook's payload begins when the host has named no run. */
const NO_RUN = '{"run_id":""';
const CONTINUE: HookResult = { decision: 'continue' };

/** The host's side of the Productize extension protocol, version 1. */
export class ProductizePeer extends StdioPeer implements Peer {
  readonly offer$ = defer(() => this.#loadOffer()).pipe(filter((offer) => offer !== undefined));
  readonly hooks = this;
  readonly contributions = this;
  readonly events = this;
  health: HealthFacet | undefined;
  // From the handshake on, these authorize everything.
  accepted: readonly string[] | undefined;
  supportedHooks: readonly string[] = [];
  filter: readonly string[] = [];

  readonly #channel: Channel;
  readonly #shutdownMs: number;
  readonly #subscribed$ = new ReplaySubject<void>(1);
  readonly #order = new CallOrder(async () => {
    // A process that asks and never reads must not fill the host's memory with answers.
    await this.#channel.connection.drained();
    this.#channel.closed.throwIfAborted();
  });
  /** The latest health check, which is on nobody's behalf. */
  #probe: Work | undefined;
  #shutdownDeadlineMs: number | undefined;

  constructor(
    link: Link,
    command: LaunchSpec,
    private readonly run: Run,
    readonly missedEvent: (header: EventHeader) => void,
  ) {
    super(link, command);
    this.#shutdownMs = detailsOf(link.extension).shutdownMs ?? link.shutdownMs;
    const wire = productizeWire(this.link, (method, params) => this.#serve(method, params));
    this.#channel = new Channel(this.link, wire);
  }

  async greet(): Promise<Greeting> {
    const { link } = this;
    const params = initializeParams(link, this.run, this.#shutdownMs);
    const answer = await this.request('initialize', params, 'the handshake').catch(failHandshake);
    this.#channel.closed.throwIfAborted();
    const { accepted_capabilities, supported_hook_events, supports } = readIntroduction(link, answer);
    this.accepted = [...new Set(accepted_capabilities)];
    this.supportedHooks = supported_hook_events;
    this.#channel.connection.restartIds();

    const { healthMs } = detailsOf(link.extension);
    if (supports.health_check && healthMs !== undefined) this.health = this;
    return {
      probeIntervalMs: healthMs,
      // It begins to exit only when its stdin closes, so it needs the time after its answer too.
      shutdownMs: this.#shutdownMs,
      wantsEvent: this.accepted.includes('events.read')
        ? (event) => wantsEvent(this.filter, event)
        : undefined,
      // At a point with a chain it has had its turn already.
      observes: supported_hook_events.filter((name) => link.hooks[name]?.decisions.length === 0),
    };
  }

  /** An SDK subscribes right after its handshake. Until then it would get events that it does not want. */
  async #loadOffer(): Promise<Offer | undefined> {
    // On the system's clock: the wait is for a pipe, and a test's clock may never move.
    if (this.accepted?.includes('events.read'))
      await firstValueFrom(race(this.#subscribed$, timer(SUBSCRIPTION_WAIT_MS)));
    return reviewOffer(this.link.extension);
  }

  /** Replaces the filter. */
  subscribe(kinds: readonly string[]): void {
    this.filter = [...new Set(kinds)];
    this.#subscribed$.next();
  }

  async deliverEvent(header: EventHeader, payloadJson: string | undefined, work: Work): Promise<void> {
    // It may have been queued under an earlier filter.
    if (!wantsEvent(this.filter, header)) return;
    const payload: unknown = payloadJson && JSON.parse(payloadJson);
    const event = toWireEvent({ ...header, payload }, this.run.runId);
    if (isAboutOwnLife(event, this.link.extension.id)) return;
    await this.#tell(work, () => this.request('on_event', { event }, `the event "${event.kind}"`, work));
  }

  async intercept(
    point: string,
    payload: Payload,
    work: Work,
    { subscription }: HookRequest,
  ): Promise<HookResult> {
    if (work.call.depth > 0) this.#order.stepAside();
    const answer = await this.#executeHook(point, payload.json, true, work, subscription);
    const { patch } = this.#read(hookResult, answer, `"${point}"`);
    // To give back the id that was filled in for it changes nothing.
    if (isRecord(patch) && patch.run_id === this.run.runId && payload.json.startsWith(NO_RUN))
      delete patch.run_id;
    if (patch === undefined || (isRecord(patch) && Object.keys(patch).length === 0)) return CONTINUE;
    // The chain refuses a patch that is no object.
    return { decision: 'replace', patch: patch as HookResult['patch'] };
  }

  observe(point: string, payloadJson: string, work: Work): Promise<void> {
    return this.#tell(work, async () => {
      for (const subscription of this.link.extension.subscriptions)
        if (subscription.name === point)
          await this.#executeHook(point, payloadJson, false, work, subscription);
    });
  }

  /** A handler need not have awaited its calls, and a flush is to cover them, also those that are slow. */
  async #tell(work: Work, send: () => Promise<unknown>): Promise<void> {
    const open = await this.#order.leftOpenBy(send);
    if (open.length > 0) await within(work.timeoutMs / 2, Promise.allSettled(open), this.link.clock);
    await this.#order.clear;
  }

  invoke(request: InvokeRequest, work: Work): Promise<unknown> {
    return invokeReview(request, (method, params) => this.request(method, params, request.what, work));
  }

  async probe(work: Work): Promise<void> {
    this.#probe = work;
    const answer = await this.request('health_check', {}, 'a health probe', work);
    const { healthy, message } = this.#read(healthResult, answer, 'a health probe');
    if (!healthy) throw unhealthy(this.link, message);
  }

  /** Resolves to the result, unchecked. @param what As in `"guard" failed at <what>`. */
  request(method: string, params: object, what: string, work?: Work): Promise<unknown> {
    return this.#recorded(method, '', this.#channel.request(method, JSON.stringify(params), what, work));
  }

  protected async shutdown({ timeoutMs, reason: why }: StopRequest): Promise<void> {
    // A handler need not have awaited its calls, and one SDK exits as soon as it has answered this.
    await this.#order.clear;
    this.#shutdownDeadlineMs = timeoutMs;
    const reason = why === 'rolled-back' ? 'manager_error' : (this.run.shutdownReason?.() ?? 'run_completed');
    await this.request('shutdown', { reason, deadline_ms: timeoutMs }, 'shutdown');
  }

  protected close(error: PillionError): void {
    this.#channel.close(error);
  }

  #executeHook(name: string, payloadJson: string, mutable: boolean, work: Work, terms?: Subscription) {
    const capability = hookCapability(name);
    if (!this.accepted?.includes(capability))
      return this.#recorded('execute_hook', capability, Promise.reject(this.#notAccepted(capability, name)));
    const id = this.run.nextInvocationId();
    const hook = `{"name":"${name}","event":"${name}","mutable":${mutable},"required":${!!terms?.required},"priority":${terms?.priority ?? 0},"timeout_ms":${work.timeoutMs}}`;
    const payload = payloadJson.startsWith(NO_RUN)
      ? `{"run_id":${JSON.stringify(this.run.runId)}${payloadJson.slice(NO_RUN.length)}`
      : payloadJson;
    const params = `{"invocation_id":"${id}","hook":${hook},"payload":${payload}}`;
    const answer = this.#channel.request('execute_hook', params, `"${name}"`, work);
    return this.#recorded('execute_hook', capability, answer);
  }

  #recorded(method: string, capability: string, call: Promise<unknown>): Promise<unknown> {
    return recorded(this.link, this.run, { direction: 'host→ext', method, capability }, call);
  }

  #serve(method: string, params: unknown): Promise<unknown> {
    const { link, works, closed: signal } = this.#channel;
    const causes = [...works.values()];
    const scope = link.scopes.guess(causes.filter((work) => work !== this.#probe));
    const served = this.#order.take(() => {
      const { accepted } = this;
      const shutdownDeadlineMs = this.#shutdownDeadlineMs;
      return answerHostCall(method, params, { link, accepted, shutdownDeadlineMs, causes, scope, signal });
    });
    const capability = capabilityOfMethod(method);
    return recorded(link, this.run, { direction: 'ext→host', method, capability }, served);
  }

  #read<Schema extends z.ZodMiniType>(schema: Schema, answer: unknown, what: string): z.output<Schema> {
    const result = decode(schema, answer ?? {}, 'result');
    if (result.problem === undefined) return result.value as z.output<Schema>;
    const hint = 'Correct the named field.';
    throw violation(this.link, `its answer to ${what} is invalid: ${result.problem}`, hint);
  }

  #notAccepted(capability: string, hook: string): PillionError {
    const { id: extension } = this.link.extension;
    return new PillionError('CAPABILITY_DENIED', {
      extension,
      message: `"${extension}" did not accept the capability "${capability}", which "${hook}" needs.`,
      hint: 'List it in accepted_capabilities, in the answer to initialize.',
    });
  }
}
