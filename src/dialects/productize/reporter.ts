import type { Sidecar } from '../../actors/sidecar/sidecar.js';
import type { Reporter } from '../../ports/dialect.js';
import type { PillionError } from '../../base/errors.js';
import { DELIVERY_DROPPED, wireKindOf } from './events.js';
import { PROTOCOL_VERSION } from './format.js';
import type { Run } from './options.js';
import type { ProductizeSession } from './session.js';

type News = 'loaded' | 'ready' | 'failed';

/** Publishes the events in which Productize tells of an extension's life, and of the events that it has lost. */
export function productizeReporter(run: Run, publish: (kind: string, payload: object) => void): Reporter {
  const lastSaid = new WeakMap<Sidecar, News>();
  const losses = new WeakMap<Sidecar, { total: number; untoldKind?: string }>();

  function say(sidecar: Sidecar, news: News, facts: object): void {
    if (lastSaid.get(sidecar) === news) return;
    lastSaid.set(sidecar, news);
    const { extension } = sidecar.spec;
    const { id, version } = extension;
    publish(`extension.${news}`, { extension: id, source: run.sourceOf(extension), version, ...facts });
  }

  return {
    changed(sidecar) {
      const { phase, error, spec, incarnation } = sidecar;
      if (!lastSaid.has(sidecar)) say(sidecar, 'loaded', { manifest_path: spec.extension.manifestPath });
      if (error) {
        const wasReady = lastSaid.get(sidecar) === 'ready';
        say(sidecar, 'failed', { phase: phaseOf(error, wasReady), error: error.message });
      } else if (phase === 'ready') {
        const { accepted = [], hooks } = incarnation!.session as ProductizeSession;
        say(sidecar, 'ready', {
          protocol_version: PROTOCOL_VERSION,
          ...(accepted.length > 0 && { accepted_capabilities: accepted }),
          ...(hooks.length > 0 && { supported_hook_events: hooks }),
        });
      }
    },

    lostEvent(sidecar, event) {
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
