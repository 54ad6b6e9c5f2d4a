import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { createHost, type HostEvent, type HostOptions } from '../../src/entries/index.js';
import { FakeSidecars, SimulatedClock, type FakeScript } from '../../src/entries/testing.js';

export const IDLE_MS = 10_000;

/** Fakes that run on demand, in any number of hosts that share a home and a simulated clock. */
export function sleepers(...scripts: FakeScript[]) {
  const fakes = new FakeSidecars();
  const clock = new SimulatedClock();
  const home = join(fakes.folder, '.home');
  const extensions = scripts.map((script) => fakes.add(script).path);
  const stops: (() => Promise<void>)[] = [];
  onTestFinished(async () => {
    const stopped = Promise.all(stops.map((stop) => stop()));
    await clock.advance(0);
    for (const process of fakes.running) process.crash();
    await clock.advance(60_000);
    await stopped;
    fakes.dispose();
  });

  async function start(options: Partial<HostOptions> = {}) {
    const host = createHost({
      extensions,
      home,
      clock,
      launcher: fakes.launcher,
      activation: 'on-demand',
      idleMs: IDLE_MS,
      health: { intervalMs: 0 },
      ...options,
    });
    stops.push(() => host.stop());
    const events: HostEvent[] = [];
    host.events$.subscribe((event) => events.push(event));
    await host.start();
    await clock.advance(0);
    const status = (id = scripts[0]!.name) => host.snapshot().extensions.find((it) => it.id === id)!;
    return { host, events, status };
  }

  return {
    fakes,
    clock,
    start,
    /** A host that has come after another, and so begins with what that has kept. */
    startAsleep: async (options: Partial<HostOptions> = {}) => {
      await (await start({ ...options, inspect: undefined })).host.stop();
      return start(options);
    },
    keptFiles: () => readdirSync(join(home, 'offers')).map((name) => join(home, 'offers', name)),
  };
}
