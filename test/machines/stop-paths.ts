// Paths that need a backlog at a host's stop, which the explored surroundings do not have.
import { expect, test } from 'vitest';
import { SimulatedClock, type InspectionEvent } from 'xstate';
import { sdkExtension } from '../support/extensions.js';
import { startedHost } from '../support/hosts.js';

/** One that may call a service is waited for by the host machine, and any other by its own. */
export function testStopPaths(capabilities: string[], inspect: (event: InspectionEvent) => void) {
  /** Each of its events takes 2 s of the host's time. Resolves to its log at the end. */
  async function stopWith(count: number) {
    const clock = new SimulatedClock();
    const reader = sdkExtension(
      'reader',
      `events: { async item({ payload }) {
         console.error('took ' + payload);
         while (!existsSync('.signs/' + payload)) await new Promise((go) => setTimeout(go, 2));
       } },
       shutdown: () => console.error('shut down')`,
      { runtime: { capabilities }, before: `import { existsSync } from 'node:fs';` },
    );
    const { host, events } = await startedHost([reader], { clock, inspect, health: { intervalMs: 0 } });
    host.events$.subscribe((event) => {
      if (event.type !== 'log' || !event.message.startsWith('took ')) return;
      clock.increment(2000);
      reader.write(`.signs/${event.message.slice(5)}`, '');
    });
    for (let number = 0; number < count; number++) host.publish('item', number);
    await host.stop();
    return events.flatMap((it) =>
      it.type === 'log' ? it.message : it.type === 'warning' ? it.error.code : [],
    );
  }

  test('a stop waits for a backlog that advances, and leaves the shutdown its time', async () => {
    expect(await stopWith(10)).toEqual([...Array.from({ length: 10 }, (_, n) => `took ${n}`), 'shut down']);
  });

  test('a backlog puts a stop off for about a minute at most', async () => {
    const log = await stopWith(100);
    expect(log).toEqual(expect.arrayContaining(['took 29', 'EVENTS_DROPPED']));
    expect(log).not.toContain('took 40');
  });
}
