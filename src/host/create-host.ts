import { hostStopped } from '../actors/sidecar/sidecar-errors.js';
import type { HookPoints } from '../contract/hook-point.js';
import type { Kinds } from '../contract/kind.js';
import type { StandardHooks } from '../contract/standard-hooks.js';
import type { StandardKinds } from '../contract/standard-kinds.js';
import { describePlan, diagnosticsOf, type ReloadPlan } from '../reload/report.js';
import type { ReloadReport } from '../contract/reload-report.js';
import { within } from '../base/clock.js';
import { PillionError } from '../base/errors.js';
import { invalidOptions } from '../base/options.js';
import type { ExtensionSnapshot, Host, ReloadOptions } from './api.js';
import { acceptHostTools } from './host-tools.js';
import { createIntrospection, introspection } from './introspection.js';
import { settingsOf, readReloadOptions, type HostOptions } from './options.js';
import { callsFrom, createPin } from '../calls/pin.js';
import { subscribeOn } from '../calls/publishing.js';
import { Runtime } from './runtime.js';
import { createHostUi } from '../features/ui/host-ui.js';

/**
 * Creates a host for these extensions. Nothing is read or run before `start()`.
 *
 * @example
 * const host = createHost({ extensions: ['./model', { path: './guard', required: true }] });
 * await host.start();
 * const { ok, payload } = await host.intercept('input.receive', { text: 'hi' });
 */
export function createHost<Hooks extends HookPoints = StandardHooks, K extends Kinds = StandardKinds>(
  options: HostOptions<Hooks, K>,
): Host<Hooks, K> {
  const runtime = new Runtime(settingsOf(options));
  const { roster, supervisor, holds, events, watcher, settings } = runtime;
  const { lifecycles } = runtime.calls;
  let starting: Promise<ReloadReport> | undefined;
  let stopping: Promise<void> | undefined;

  async function start(): Promise<ReloadReport> {
    if (Object.keys(settings.tools).length > runtime.contributions.length) {
      runtime.contributions.push(...(await acceptHostTools(runtime)));
      if (stopping) throw hostStopped();
    }
    const report = await supervisor.reload({ cause: 'start' });
    if (runtime.calls.isStopped) throw hostStopped();
    const [failure] = report.failed;
    if (report.status !== 'rolled-back') {
      // Contributions with a lifecycle get the grace to start in, so that the application usually finds them running.
      const settling = lifecycles.settle();
      if (settling) await within(settings.timeouts.graceMs, settling, settings.clock);
      return report;
    }
    await watcher?.rest();
    starting = undefined;
    throw failure ? new PillionError(failure.error.code, failure.error) : hostStopped();
  }

  async function reload(
    given: ReloadOptions & { readonly dryRun?: boolean } = {},
  ): Promise<ReloadReport | ReloadPlan> {
    const { dryRun, extensions, force = false } = readReloadOptions(given);
    if (starting && !holds.active) await starting.catch(() => {});
    if (!dryRun || runtime.calls.isStopped) runtime.calls.activeGeneration();
    if (typeof force !== 'boolean' && !extensions) roster.checkNames(force);
    if (dryRun)
      return describePlan(
        await roster.plan(
          { kind: 'reload' },
          { extensions, force: force === true || new Set(force || []) },
          true,
        ),
      );
    watcher?.forgive();
    return supervisor.reload({ cause: 'request', extensions, force });
  }

  async function flush(): Promise<void> {
    await within(settings.timeouts.shutdownMs, runtime.calls.flush(), settings.clock);
  }

  // Each sidecar gets its queued observations before it is asked to stop, within its own shutdown time.
  async function stop(): Promise<void> {
    const flushesFirst =
      runtime.calls.deferredEmits.size > 0 ||
      holds.active?.sidecars.some(({ greeting }) => greeting?.observersCauseHooks);
    if (flushesFirst && holds.vacating.size === 0) await flush();
    runtime.calls.isStopped = true;
    const settling = lifecycles.settle();
    if (settling) {
      holds.abortAll(hostStopped());
      await within(settings.timeouts.shutdownMs, settling, settings.clock);
    }
    const stopped = supervisor.stop();
    holds.abortAll(hostStopped());
    try {
      await Promise.all([stopped, watcher?.close()]);
      await runtime.workspace.close();
      await Promise.all([runtime.stateStore.close(), roster.listing.close()]);
    } finally {
      await runtime.audit?.flush();
      runtime.ui.registry.close();
      runtime.calls.bus.close();
      events.complete();
    }
  }

  const host: Host<HookPoints> = {
    ...callsFrom(runtime.calls, { depth: 0, generation: () => undefined }),
    start: () => (stopping ? Promise.reject(hostStopped()) : (starting ??= start())),
    reload: reload as Host['reload'],
    pin: (given) => createPin(runtime.calls, runtime.features, given),
    resourcesChanged(paths) {
      const { sidecars } = runtime.calls.activeGeneration();
      if (!Array.isArray(paths) || paths.some((path) => typeof path !== 'string'))
        throw invalidOptions('resourcesChanged: expected a list of paths');
      for (const sidecar of sidecars) sidecar.peerFor(true)?.resourcesChanged?.(paths);
    },
    snapshot: () => ({
      hostId: runtime.hostId,
      generation: roster.generation,
      extensions: roster.members.map(({ id, sidecar, error }): ExtensionSnapshot => ({
        id,
        ...(sidecar?.status() ?? { state: 'stopped', restarts: 0, ...(error && { error: error.toJSON() }) }),
      })),
      ...diagnosticsOf(holds.active),
    }),
    ui: createHostUi(runtime),
    workspace: runtime.workspace.forHost(),
    events$: events.events$,
    subscribe: (kinds, listener, given) => subscribeOn(runtime.calls, kinds, listener, given),
    flush,
    stop: () => (stopping ??= stop()),
    [Symbol.asyncDispose]: () => host.stop(),
  };
  Object.defineProperty(host, introspection, { value: createIntrospection(runtime) });
  return host as unknown as Host<Hooks, K>;
}
