import type { EventHeader } from '../../contract/bus-event.js';
import type { SidecarView } from '../../ports/connector.js';
import type { PillionError } from '../../base/errors.js';
import { DELIVERY_DROPPED, wireKindOf } from './events.js';
import { PROTOCOL_VERSION } from './format.js';
import type { Run } from './options.js';
import type { ProductizePeer } from './peer.js';

type News = 'loaded' | 'ready' | 'failed';

/** Publishes the events in which Productize tells of an extension's life, and of the events that it has lost. */
export function productizeReporter(run: Run, publish: (kind: string, payload: object) => void) {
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
