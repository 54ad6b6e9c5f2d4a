import { join } from 'node:path';
import type { SidecarProcess } from '../actors/process/launcher.js';
import type { HookPoints } from '../contract/hook-point.js';
import type { Kinds } from '../contract/kind.js';
import type { StandardHooks } from '../contract/standard-hooks.js';
import type { StandardKinds } from '../contract/standard-kinds.js';
import type { ExtensionSnapshot, Host } from '../host/api.js';
import { createHost } from '../host/create-host.js';
import type { HostEvent } from '../ports/events.js';
import { defaults, type HostOptions } from '../host/options.js';
import { PillionError } from '../base/errors.js';
import { invalidOptions } from '../base/options.js';
import { suggest } from '../base/suggest.js';
import { SimulatedClock } from './clock.js';
import { EventLog } from './event-log.js';
import type { FakeScript } from './fake-script.js';
import { FakeSidecars, type FakeExtension } from './fake-sidecars.js';

export interface TestHostOptions<
  Hooks extends HookPoints = StandardHooks,
  K extends Kinds = StandardKinds,
> extends Omit<HostOptions<Hooks, K>, 'extensions'> {
  /** Folders, entries and the scripts of fakes. A bare folder is required, so that its faults fail the test. */
  readonly extensions: readonly (HostOptions['extensions'][number] | FakeScript<NoInfer<Hooks>>)[];
}

export interface TestHost<
  Hooks extends HookPoints = StandardHooks,
  K extends Kinds = StandardKinds,
> extends Host<Hooks, K> {
  /** What has happened since before the start. */
  readonly events: readonly HostEvent[];
  /** The first such event that no earlier `waitFor` has returned, whether it is past or still to come. */
  waitFor: EventLog['waitFor'];
  /** One extension's entry in the snapshot. */
  status(this: void, id: string): ExtensionSnapshot;
  fake(this: void, name: string): FakeExtension<Hooks>;
  /** Kills an extension's process, and resolves when the host has noticed. */
  crash(this: void, id: string): Promise<void>;
  /** Resolves when it takes calls, as after a restart. Rejects with its error if it stops instead. */
  whenReady(this: void, id: string): Promise<void>;
}

/**
 * Starts a real host with a temporary home, which `stop()` removes. It rejects, leaving nothing
 * behind, if a required extension does not start.
 *
 * @example
 * await using host = await startTestHost({ extensions: ['./my-extension'] });
 * const { ok } = await host.intercept('tool.before', { name: 'bash', arguments: '{}' });
 */
export async function startTestHost<
  Hooks extends HookPoints = StandardHooks,
  K extends Kinds = StandardKinds,
>(options: TestHostOptions<Hooks, K>): Promise<TestHost<Hooks, K>> {
  if (!Array.isArray(options?.extensions))
    throw invalidOptions('startTestHost: options.extensions: expected a list of folders and fakes');
  const fakes = new FakeSidecars<Hooks>(options.launcher);
  let host: TestHost<Hooks, K> | undefined;
  try {
    host = createTestHost(options, fakes);
    await host.start();
    return host;
  } catch (error) {
    await host?.stop();
    fakes.dispose();
    throw error;
  }
}

function createTestHost<Hooks extends HookPoints, K extends Kinds>(
  options: TestHostOptions<Hooks, K>,
  fakes: FakeSidecars<Hooks>,
) {
  const processes = new Map<number | undefined, SidecarProcess>();
  const host = createHost<Hooks, K>({
    home: join(fakes.folder, '.home'),
    ...options,
    extensions: options.extensions.map((item) => {
      if (typeof item === 'string') return { path: item, required: true };
      return 'path' in item || 'mcp' in item ? item : fakes.add(item).path;
    }),
    // On a busy machine, a healthy optional extension must not be late.
    timeouts: { graceMs: options.timeouts?.startMs ?? defaults.timeouts.startMs, ...options.timeouts },
    launcher(spec) {
      const process = fakes.launcher(spec);
      processes.set(process.pid, process);
      void process.exited.then(() => processes.delete(process.pid));
      return process;
    },
  });
  const log = new EventLog(host.events$);
  const stopHost = host.stop.bind(host);

  function status(id: string): ExtensionSnapshot {
    const { extensions } = host.snapshot();
    const found = extensions.find((extension) => extension.id === id);
    if (found) return found;
    const ids = extensions.map((extension) => extension.id);
    throw invalidOptions(`This host has no extension "${id}". ${suggest(id, ids)}`);
  }

  async function crash(id: string): Promise<void> {
    const { pid, state } = status(id);
    const process = pid === undefined ? undefined : processes.get(pid);
    if (!process) {
      throw new PillionError('EXTENSION_DOWN', {
        extension: id,
        message: `"${id}" has no process to crash: it is ${state}.`,
        hint: 'Wait until it is ready again.',
      });
    }
    const noticed = log.next('sidecar.state', (event) => event.extension === id && event.pid !== pid);
    const fake = fakes.running.find((it) => it.pid === pid);
    if (fake) fake.crash();
    else process.kill('SIGKILL');
    await noticed;
  }

  async function whenReady(id: string): Promise<void> {
    for (;;) {
      const { state, error } = status(id);
      if (state === 'ready' || (state === 'loaded' && !error)) return;
      if (state === 'stopped') {
        const {
          code = 'EXTENSION_DOWN',
          message = `"${id}" has stopped.`,
          hint = 'Reload it.',
        } = error ?? {};
        throw new PillionError(code, { extension: id, message, hint });
      }
      await log.next('sidecar.state', (event) => event.extension === id);
    }
  }

  async function stop(): Promise<void> {
    const stopped = stopHost();
    // With no time passing, a frozen fake would hold the stop up for good.
    if (options.clock instanceof SimulatedClock) {
      await options.clock.advance(0);
      for (const process of fakes.running) process.crash();
    }
    await stopped;
    fakes.dispose();
  }

  return Object.assign(host, {
    events: log.events,
    waitFor: log.waitFor,
    status,
    fake: (name: string) => fakes.get(name),
    crash,
    whenReady,
    stop,
  });
}
