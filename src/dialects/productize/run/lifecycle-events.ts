import type { HostEvent } from '../../../host/events.js';
import type { ErrorJson } from '../../../protocol/errors.js';

/** Turns a host's own events into the three in which Productize tells of an extension's life. */
export function lifecycleReporter(publish: (kind: string, payload: object) => void) {
  /** By key, what was last said of each sidecar that has not stopped. */
  const said = new Map<string, 'loaded' | 'ready' | 'failed'>();

  return (event: HostEvent): void => {
    if (event.type !== 'sidecar.state') return;
    const { key, extension, phase, error } = event;
    const say = (news: 'loaded' | 'ready' | 'failed', facts?: object) => {
      if (said.get(key) === news) return;
      said.set(key, news);
      publish(`extension.${news}`, { extension, ...facts });
    };
    if (!said.has(key)) say('loaded');
    if (error) say('failed', { phase: phaseOf(error, said.get(key) === 'ready'), error: error.message });
    else if (phase === 'ready') say('ready');
    if (phase === 'stopped') said.delete(key);
  };
}

function phaseOf({ code }: ErrorJson, wasReady: boolean): string {
  if (!wasReady) return code === 'SPAWN_FAILED' ? 'spawn' : 'initialize';
  return code === 'EXTENSION_UNHEALTHY' ? 'health' : 'transport';
}
