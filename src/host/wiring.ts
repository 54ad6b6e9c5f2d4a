import { randomUUID } from 'node:crypto';
import { Machines } from '../actors/machines.js';
import { createSidecarLogic } from '../actors/sidecar/sidecar-logic.js';
import { DataClaims } from '../catalog/data/claims.js';
import { capabilitiesOf } from '../contract/service.js';
import { dialects } from '../dialects/dialects.js';
import { hostDialect } from '../ports/dialect.js';
import type { OwnContribution } from '../generations/contributions.js';
import { toolsIn } from '../generations/offered-tools.js';
import { Holds } from '../generations/holds.js';
import { Roster } from '../reload/roster.js';
import { Supervisor } from '../reload/supervisor.js';
import { eventService } from '../calls/event-service.js';
import { ServiceRouter } from '../calls/router.js';
import { implementCallbacks } from '../calls/callbacks.js';
import { Events } from '../ports/events.js';
import type { Settings } from './options.js';
import { acceptHostTools } from './host-tools.js';
import { HostLife } from './life.js';
import { CallContext } from '../calls/context.js';
import type { ReloadReport } from '../contract/reload-report.js';
import type { ServiceImplementation } from '../ports/service.js';
import { Features } from '../ports/feature.js';
import { createFeatures } from './features.js';
import { announceOn } from '../calls/publishing.js';

export type Wiring = ReturnType<typeof wire>;

/** Makes the parts of one host, and connects them. */
export function wire(settings: Settings) {
  const { clock, home, hooks } = settings;
  const hostId = randomUUID();
  const events = new Events();
  const holds: Holds = new Holds(
    events,
    () => calls.deliveries,
    (sidecar) => supervisor.release(sidecar),
  );
  const machines = new Machines(clock, settings.inspect, events);
  const calls: CallContext = new CallContext(settings, events, holds, machines, () => [
    ...roster.sidecars.values(),
  ]);
  const data = new DataClaims(home, settings.name !== undefined, (error) => events.warn(error));

  const { all, ui, surfaces, workspace } = createFeatures(settings, {
    hostId,
    events,
    calls,
    data,
    services: () => services.map(({ service }) => service),
    reloadForChange: (): Promise<ReloadReport | undefined> => life.reloadIfUp({ cause: 'watch' }),
  });
  const features = new Features(all);
  const services: ServiceImplementation[] = [
    ...features.services,
    implementCallbacks(calls),
    eventService,
    ...settings.services,
  ];
  const router = new ServiceRouter(services, calls, features);

  /** The host's own. They are checked as it starts. */
  const contributions: OwnContribution[] = [];
  const publish = (kind: string, payload: object) => announceOn(calls, kind, payload);
  const hasService = (name: string) => services.some(({ service }) => service.name === name);
  const asksPeople = settings.ask !== undefined;
  const dialectHost = {
    hostId,
    clock,
    home,
    hooks,
    workspace,
    publish,
    hasService,
    asksPeople,
    tools$: toolsIn(holds),
  };
  const parts = { hostId, events, holds, machines, features };
  const shared = { ...settings, ...parts };
  const roster = new Roster(settings.extensions, {
    ...shared,
    contributions,
    dialects: dialects.map((dialect) => hostDialect(dialect, dialectHost, settings.dialectOptions)),
    capabilities: new Set(services.flatMap(({ service }) => capabilitiesOf(service))),
  });
  const offerChanged = (): void => supervisor.offerChanged();
  const sidecarLogic = createSidecarLogic({ ...shared, roster, router, calls, data, offerChanged });
  const supervisor = new Supervisor(roster, { ...shared, sidecarLogic });
  const life: HostLife = new HostLife(calls, supervisor, {
    router,
    prepare: () =>
      Object.keys(settings.tools).length > contributions.length
        ? acceptHostTools({ settings, calls, features }).then((tools) => contributions.push(...tools))
        : undefined,
    cleanUp: () => features.onFailedStart(),
    close: () =>
      features
        .close()
        .finally(() => roster.keptOffers?.close())
        .finally(() => roster.listing.close())
        .finally(() => calls.bus.close()),
    ended: () => events.complete(),
  });
  return { ...parts, settings, calls, services, roster, supervisor, life, ui, surfaces, workspace };
}
