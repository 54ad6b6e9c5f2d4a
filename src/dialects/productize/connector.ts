import type { PillionError } from '../../base/errors.js';
import type { EventHeader } from '../../contract/bus-event.js';
import type { Connector, SidecarView } from '../../ports/connector.js';
import type { DialectHost } from '../../ports/dialect.js';
import { commandOf } from '../../ports/format.js';
import { DELIVERY_DROPPED, wantsEvent, wireKindOf } from './events.js';
import { productizeFormat, PROTOCOL_VERSION } from './format.js';
import { hostApiServices } from './host-api/services.js';
import type { Deps } from './host-api/deps.js';
import { runOf, type ProductizeOptions, type Run } from './options.js';
import { ProductizePeer } from './peer.js';

export function productizeConnector(host: DialectHost, options: ProductizeOptions): Connector {
  const { hostId, hooks, clock, workspace, publish } = host;
  const run = runOf(options, hostId);
  const format = productizeFormat(run);
  const { onPhase, missedEvent } = productizeReporter(run, publish);
  return {
    secrets: { token: run.capabilityToken },
    open: (unit, link) =>
      new ProductizePeer(link, commandOf(format, unit, link), run, (event) =>
        missedEvent(link.sidecar, event),
      ),
    services: hostApiServices({ hooks, clock, workspace, options, run, subscribe }),
    documentFolders: ['.productize', '.compozy'],
    onPhase,
    wantsEvent,
    shapesOffers: run.invokingCommand,
    timeoutSetting: "the hook's timeout in the manifest",
  };
}

const subscribe: Deps['subscribe'] = ({ instance }, kinds) =>
  (instance?.peer as ProductizePeer | undefined)?.subscribe(kinds);

type News = 'loaded' | 'ready' | 'failed';

/** Publishes the events in which Productize tells of an extension's life, and of the events that it has lost. */
function productizeReporter(run: Run, publish: (kind: string, payload: object) => void) {
  const lastSaid = new WeakMap<SidecarView, News>();
  const losses = new WeakMap<SidecarView, { total: number; untoldKind?: string }>();

  function say(sidecar: SidecarView, news: News, facts: object): void {
    if (lastSaid.get(sidecar) === news) return;
    lastSaid.set(sidecar, news);
    const { extension } = sidecar.spec;
    const { id, version } = extension;
    publish(`extension.${news}`, { extension: id, source: run.sourceOf(extension), version, ...facts });
  }

  return {
    onPhase(this: void, sidecar: SidecarView) {
      const { phase, error, spec, instance } = sidecar;
      if (!lastSaid.has(sidecar)) say(sidecar, 'loaded', { manifest_path: spec.extension.manifestPath });
      if (error) {
        const wasReady = lastSaid.get(sidecar) === 'ready';
        say(sidecar, 'failed', { phase: phaseOf(error, wasReady), error: error.message });
      } else if (phase === 'ready') {
        const { accepted = [], supportedHooks: hooks } = instance!.peer as ProductizePeer;
        say(sidecar, 'ready', {
          protocol_version: PROTOCOL_VERSION,
          ...(accepted.length > 0 && { accepted_capabilities: accepted }),
          ...(hooks.length > 0 && { supported_hook_events: hooks }),
        });
      }
    },

    missedEvent(this: void, sidecar: SidecarView, event: EventHeader) {
      const loss = losses.get(sidecar) ?? { total: 0 };
      losses.set(sidecar, loss);
      loss.total++;
      // Once for a burst, and after the event that was lost has reached the others.
      if (loss.untoldKind === undefined) {
        queueMicrotask(() => {
          const { untoldKind, total } = loss;
          loss.untoldKind = undefined;
          publish(DELIVERY_DROPPED, { extension: sidecar.id, event_kind: untoldKind, dropped_total: total });
        });
      }
      loss.untoldKind = wireKindOf(event);
    },
  };
}

function phaseOf({ code }: PillionError, wasReady: boolean): string {
  if (!wasReady) return code === 'SPAWN_FAILED' ? 'spawn' : 'initialize';
  return code === 'EXTENSION_UNHEALTHY' ? 'health' : 'transport';
}
