import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { Machines } from '../actors/machines.js';
import { createSidecarLogic } from '../actors/sidecar/sidecar-logic.js';
import { Watcher } from '../features/watch/watcher.js';
import { DataClaims } from '../catalog/data/claims.js';
import { capabilitiesOf } from '../contract/service.js';
import { createDialects, wireCapabilities } from '../dialects/dialects.js';
import type { OwnContribution } from '../generations/contributions.js';
import { Holds } from '../generations/holds.js';
import { checkModels } from '../generations/models.js';
import { acceptOffer } from '../actors/sidecar/offer.js';
import { Roster } from '../reload/roster.js';
import { Supervisor } from '../reload/supervisor.js';
import { firstRepeat } from '../base/collections.js';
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
import { implementWorkspace } from '../features/workspace/service.js';
import type { HostWorkspace } from '../features/workspace/workspace.js';
import { implementCallbacks } from '../calls/callbacks.js';
import { Events } from '../ports/events.js';
import type { Settings } from './options.js';
import { acceptHostTools } from './host-tools.js';
import { HostLife } from '../calls/host-life.js';
import { CallContext } from '../calls/context.js';
import type { Feature } from '../ports/feature.js';
import { callsWithin } from '../calls/pin.js';
import { announceOn, publishOn } from '../calls/publishing.js';
import { createWorkspace } from '../features/workspace/create-workspace.js';

/** The parts of one host, wired together. */
export class Runtime {
  readonly hostId = randomUUID();
  readonly events = new Events();
  readonly holds = new Holds(this.events, (sidecar) => this.supervisor.release(sidecar));
  readonly calls: CallContext;
  readonly features: readonly Feature[];
  readonly roster: Roster;
  readonly supervisor: Supervisor;
  readonly life: HostLife;
  readonly watcher: Watcher | undefined;
  readonly stateStore: StateStore;
  readonly ui: ExtensionUi;
  readonly workspace: HostWorkspace;
  readonly audit: AuditLog | undefined;
  readonly services: readonly ServiceImplementation[];
  /** The host's own. They are checked as it starts. */
  readonly contributions: OwnContribution[] = [];

  constructor(readonly settings: Settings) {
    const { events, holds, hostId } = this;
    const { clock, debounceMs } = settings;
    const machines = new Machines(clock, settings.inspect, events);
    const calls = new CallContext(settings, events, holds, machines, () => [
      ...this.roster.sidecars.values(),
    ]);
    this.calls = calls;

    const data = new DataClaims(settings.home, settings.name !== undefined, (error) => events.warn(error));
    this.stateStore = new StateStore({
      folder: join(settings.home, 'state'),
      report: (error) => events.warn(error),
      isOwn: (key) => data.isOwn(key),
      beforeWrite: (changes) => recordState(this.workspace.journal, changes),
    });
    this.workspace = createWorkspace(settings, events, this.stateStore);
    const { workspace } = this;
    this.features = [
      {
        onPin: ({ scope, assertHeld }) => ({
          release: workspace.lease.beginRun(scope).end,
          members: {
            get workspace() {
              return workspace.boundTo(() => (assertHeld(), { scope, signals: [] }));
            },
          },
        }),
      },
    ];
    const state = new ExtensionState(this.stateStore, settings.timeouts.startMs);
    const activeGeneration = () => this.roster.generation;
    this.ui = new ExtensionUi({ hostId, events, clock, ask: settings.ask, activeGeneration });
    const services = [
      state.service,
      this.ui.service,
      implementCallbacks(calls),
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
      callsWithin: (parent) => callsWithin(calls, parent),
      publish: (extension, kind, payload, { scope, meta, depth }) =>
        publishOn(calls, kind, payload, new Call(scope, meta, depth + 1), extension),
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
          publish: (kind, payload) => announceOn(calls, kind, payload),
        },
        settings.dialectOptions,
      ),
      capabilities: new Set([
        ...wireCapabilities,
        ...services.flatMap(({ service }) => capabilitiesOf(service)),
      ]),
      observerQueue: (sidecar) => calls.observerQueue(sidecar),
    });

    const sidecarLogic = createSidecarLogic({
      ...settings,
      events,
      hostId,
      sidecar: (key) => this.roster.sidecar(key),
      flush: (sidecar) => Promise.all([calls.flushQueues(sidecar), calls.lifecycles.leave(sidecar)]),
      changed: () => void calls.lifecycles.settle(),
      generationFor: (sidecar) => this.roster.generation + Number(sidecar.role$.value === 'staged'),
      callService: (sidecar, request) => router.call(sidecar, request),
      accept: (sidecar, offer, signal) => acceptOffer(sidecar, offer, settings, signal),
      dataDirOf: ({ spec }) => data.dataDirOf(spec),
      prepare: async (sidecar, peer, signal) => {
        checkModels(sidecar.spec.extension, peer.models?.catalog ?? [], settings.providers);
        return state.open(sidecar, await data.keyOf(sidecar.spec), peer, signal);
      },
    });
    holds.changes$.subscribe(() => void calls.lifecycles.settle());
    this.supervisor = new Supervisor(this.roster, {
      ...settings,
      events,
      holds,
      machines,
      sidecarLogic,
      suspendMigrations: (sidecars) => state.suspendMigrations(sidecars),
    });
    this.life = new HostLife(calls, this.supervisor, {
      prepare: () =>
        Object.keys(settings.tools).length > this.contributions.length
          ? acceptHostTools(this).then((tools) => this.contributions.push(...tools))
          : undefined,
      cleanUp: () => this.watcher?.rest(),
      close: async () => {
        try {
          await this.watcher?.close();
          await workspace.close();
          await Promise.all([this.stateStore.close(), this.roster.listing.close()]);
        } finally {
          await this.audit?.flush();
          this.ui.registry.close();
          calls.bus.close();
        }
      },
      ended: () => events.complete(),
    });
  }

  async #reloadForWatcher(): Promise<readonly string[]> {
    // After a failed start, nothing may start behind the host's back.
    if (!(await this.life.isUp())) return [];
    const { started, failed } = await this.supervisor.reload({ cause: 'watch' });
    return [...started, ...failed.map(({ id }) => id)];
  }
}
