import type { AnyScript } from '../fake-script.js';
import type { Simulation } from './simulation.js';

const kindFor = (name: string) => `pillion-testing.event.${name}`;

/** Together they take longer than a process has to shut down by default, and each far less than its timeout. */
export const BACKLOG = { events: 16, eachMs: 400 };

/** It hears the events that are meant for it, and takes as long over each as that says. */
export function withListener(script: AnyScript, simulation: () => Simulation): AnyScript {
  return {
    ...script,
    events: {
      ...script.events,
      async [kindFor(script.name)]({ seq, payload }, { process, signal }) {
        const { clock, oracle } = simulation();
        const ended = oracle.events.began(process, seq);
        let timer: unknown;
        await new Promise<unknown>((resolve) => {
          if (!payload) return resolve(undefined);
          timer = clock.setTimeout(() => resolve(undefined), payload as number);
          signal.addEventListener('abort', resolve);
        });
        clock.clearTimeout(timer);
        ended(!signal.aborted);
      },
    },
  };
}

export function publish({ host, oracle }: Simulation, name: string, events = 1, eachMs = 0): void {
  if (oracle.ledger.stopping) return;
  for (let n = 0; n < events; n++) oracle.events.published(name, host.publish(kindFor(name), eachMs));
}
