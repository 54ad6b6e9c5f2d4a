import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { hostStopped } from '../actors/sidecar/sidecar-errors.js';
import { createSidecarLogic } from '../actors/sidecar/sidecar-logic.js';
import type { Sidecar } from '../actors/sidecar/sidecar.js';
import { Watcher } from '../features/watch/watcher.js';
import { DataClaims } from '../catalog/data/claims.js';
import type { HookPoints } from '../contract/hook-point.js';
import { capabilitiesOf } from '../contract/service.js';
import { createDialects, wireCapabilities } from '../dialects/dialects.js';
import type { OwnContribution } from '../generations/contributions.js';
import type { Generation } from '../generations/generation.js';
import { Holds } from '../generations/holds.js';
import { checkModels } from '../generations/models.js';
import { acceptOffer } from '../actors/sidecar/offer.js';
import { Roster } from '../reload/roster.js';
import { Supervisor } from '../reload/supervisor.js';
import { firstRepeat } from '../base/collections.js';
import { PillionError } from '../base/errors.js';
import { invalidOptions } from '../base/options.js';
import { Call } from '../ports/work.js';
import { AuditLog } from '../features/audit/log.js';
import { eventService } from '../calls/event-service.js';
import { recordState } from '../features/workspace/checkpoints/state-changes.js';
import { ServiceRouter } from '../calls/router.js';
import type { ServiceImplementation } from '../calls/service-handlers.js';
import { ExtensionState } from '../features/state/service.js';
import { StateStore } from '../features/state/store.js';
import { ExtensionUi } from '../features/ui/service.js';
import { EventBus, eventLane, type QueuedEvent } from '../calls/event-bus.js';
import { observationLane, ObserverQueue } from '../actors/sidecar/observer-queue.js';
import { implementWorkspace } from '../features/workspace/service.js';
import type { HostWorkspace } from '../features/workspace/workspace.js';
import type { HostCalls } from '../calls/api.js';
import { implementCallbacks } from '../calls/callbacks.js';
import { Events } from '../ports/events.js';
import { Lifecycles } from '../calls/lifecycles.js';
import type { Settings } from './options.js';
import { callsFrom } from '../calls/pin.js';
import { announceOn, publishOn } from '../calls/publishing.js';
import { createWorkspace } from '../features/workspace/create-workspace.js';

/** The parts of one host, wired together. */
export class Runtime {
  readonly hostId = randomUUID();
  readonly events = new Events();
  readonly holds = new Holds(this.events, (sidecar) => this.supervisor.release(sidecar));
  readonly lifecycles = new Lifecycles(this);
  readonly bus = new EventBus((error) => this.events.warn(error));
  readonly roster: Roster;
  readonly supervisor: Supervisor;
  readonly watcher: Watcher | undefined;
  readonly stateStore: StateStore;
  readonly ui: ExtensionUi;
  readonly workspace: HostWorkspace;
  readonly audit: AuditLog | undefined;
  readonly services: readonly ServiceImplementation[];
  /** Observations that are not in their queues yet. */
  readonly deferredEmits = new Set<Promise<void>>();
  /** The host's own. They are checked as it starts. */
  readonly contributions: OwnContribution[] = [];
  isStopped = false;

  readonly #observerQueues = new WeakMap<Sidecar, ObserverQueue>();
  readonly #eventQueues = new WeakMap<Sidecar, ObserverQueue<QueuedEvent>>();

  constructor(readonly settings: Settings) {
    const { events, holds, hostId } = this;
    const { clock, debounceMs } = settings;

    const data = new DataClaims(settings.home, settings.name !== undefined, (error) => events.warn(error));
    this.stateStore = new StateStore({
      folder: join(settings.home, 'state'),
      report: (error) => events.warn(error),
      isOwn: (key) => data.isOwn(key),
      beforeWrite: (changes) => recordState(this.workspace.journal, changes),
    });
    this.workspace = createWorkspace(settings, events, this.stateStore);
    const state = new ExtensionState(this.stateStore, settings.timeouts.startMs);
    const activeGeneration = () => this.roster.generation;
    this.ui = new ExtensionUi({ hostId, events, clock, ask: settings.ask, activeGeneration });
    const services = [
      state.service,
      this.ui.service,
      implementCallbacks(this),
      eventService,
      implementWorkspace(this.workspace.lease.actor),
      ...settings.services,
    ];
    this.services = services;
    const names = services.map(({ service }) => service.name);
    const taken = firstRepeat(names);
    if (taken !== undefined)
      throw invalidOptions(`createHost: options.services: the name "${taken}" is taken.`);
    const audit =
      settings.audit &&
      new AuditLog(
        settings.audit,
        services.map(({ service }) => service),
        (error) => events.warn(error),
      );
    if (audit) events.events$.subscribe((event) => audit.add(event));
    this.audit = audit;
    const router = new ServiceRouter(services, {
      events,
      clock,
      activeGeneration,
      workspace: this.workspace,
      callsWithin: (parent) => this.callsWithin(parent),
      publish: (extension, kind, payload, { scope, meta, depth }) =>
        publishOn(this, kind, payload, new Call(scope, meta, depth + 1), extension),
    });

    this.watcher =
      debounceMs === undefined
        ? undefined
        : new Watcher({ debounceMs, clock, events, reload: () => this.#reloadForWatcher() });
    this.roster = new Roster(settings.extensions, {
      ...settings,
      events,
      holds,
      watcher: this.watcher,
      contributions: this.contributions,
      dialects: createDialects(
        {
          hostId,
          clock,
          home: settings.home,
          hooks: settings.hooks,
          workspace: this.workspace.forHost(),
          publish: (kind, payload) => announceOn(this, kind, payload),
        },
        settings.dialectOptions,
      ),
      capabilities: new Set([
        ...wireCapabilities,
        ...services.flatMap(({ service }) => capabilitiesOf(service)),
      ]),
      observerQueue: (sidecar) => this.#observerQueue(sidecar),
    });

    const sidecarLogic = createSidecarLogic({
      ...settings,
      events,
      hostId,
      sidecar: (key) => this.roster.sidecar(key),
      flush: (sidecar) => Promise.all([this.#flushQueues(sidecar), this.lifecycles.leave(sidecar)]),
      changed: () => void this.lifecycles.settle(),
      generationFor: (sidecar) => this.roster.generation + Number(sidecar.standing$.value === 'staged'),
      callService: (sidecar, request) => router.call(sidecar, request),
      accept: (sidecar, offer, signal) => acceptOffer(sidecar, offer, settings, signal),
      dataDirOf: ({ spec }) => data.dataDirOf(spec),
      prepare: async (sidecar, session, signal) => {
        checkModels(sidecar.spec.extension, session.models, settings.providers);
        return state.open(sidecar, await data.keyOf(sidecar.spec), session, signal);
      },
    });
    holds.changes$.subscribe(() => void this.lifecycles.settle());
    this.supervisor = new Supervisor(this.roster, {
      ...settings,
      events,
      holds,
      sidecarLogic,
      suspendMigrations: (sidecars) => state.suspendMigrations(sidecars),
    });
  }

  /** Throws unless the host is running. */
  activeGeneration(): Generation {
    const { active } = this.holds;
    if (this.isStopped) throw hostStopped();
    if (active) return active;
    throw new PillionError('HOST_NOT_STARTED', {
      message: 'The host has not been started.',
      hint: 'Await host.start() first.',
    });
  }

  /** For a delivery that cannot be queued yet: `flush` waits for it, and its failure becomes a warning. */
  defer(delivery: Promise<void>): void {
    const deferred = delivery
      .catch((error: PillionError) => this.events.warn(error))
      .finally(() => this.deferredEmits.delete(deferred));
    this.deferredEmits.add(deferred);
  }

  /** Resolves when every observation and event made so far is delivered or lost. */
  async flush(): Promise<void> {
    await Promise.all([...this.deferredEmits, this.lifecycles.settle()]);
    await Promise.all([...this.roster.sidecars.values()].map((sidecar) => this.#flushQueues(sidecar)));
  }

  eventQueue(sidecar: Sidecar): ObserverQueue<QueuedEvent> {
    const queue = this.#eventQueues.get(sidecar) ?? new ObserverQueue(sidecar, eventLane);
    this.#eventQueues.set(sidecar, queue);
    return queue;
  }

  async #flushQueues(sidecar: Sidecar): Promise<void> {
    await Promise.all([this.#observerQueue(sidecar).flush(), this.#eventQueues.get(sidecar)?.flush()]);
  }

  #observerQueue(sidecar: Sidecar): ObserverQueue {
    const queue = this.#observerQueues.get(sidecar) ?? new ObserverQueue(sidecar, observationLane);
    this.#observerQueues.set(sidecar, queue);
    return queue;
  }

  /** Calls that are part of one in flight. */
  callsWithin(
    { scope, meta, depth, generation, outer: waiting }: Call,
    outer = waiting,
  ): HostCalls<HookPoints> {
    const isLive = () => generation !== undefined && this.holds.live.has(generation);
    return callsFrom(this, {
      scope,
      meta,
      depth: depth + 1,
      outer,
      generation: () => (isLive() ? generation : undefined),
    });
  }

  async #reloadForWatcher(): Promise<readonly string[]> {
    const { started, failed } = await this.supervisor.reload({ cause: 'watch' });
    return [...started, ...failed.map(({ id }) => id)];
  }
}
