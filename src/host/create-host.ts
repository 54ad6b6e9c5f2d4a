import type { HookPoints } from '../contract/hook-point.js';
import type { Kinds } from '../contract/kind.js';
import type { StandardHooks } from '../contract/standard-hooks.js';
import type { StandardKinds } from '../contract/standard-kinds.js';
import { diagnosticsOf, type ReloadPlan } from '../reload/report.js';
import type { ReloadReport } from '../contract/reload-report.js';
import { refreshUsage } from '../actors/process/meter.js';
import type { Member } from '../generations/member.js';
import { timeoutClock, within } from '../base/clock.js';
import { checkOptionNames, invalidOptions } from '../base/option-names.js';
import type { ExtensionSnapshot, Host, ReloadOptions, SnapshotOptions } from './api.js';
import { createIntrospection, introspection } from './introspection.js';
import { settingsOf, readReloadOptions, type HostOptions } from './options.js';
import { callsFrom } from '../calls/calls.js';
import { createPin } from '../calls/pin.js';
import { subscribeOn } from '../calls/publishing.js';
import { wire } from './wiring.js';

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
  const wiring = wire(settingsOf(options));
  const { life, roster, supervisor, holds, events, calls, features, settings } = wiring;

  async function reload(
    given: ReloadOptions & { readonly dryRun?: boolean } = {},
  ): Promise<ReloadReport | ReloadPlan> {
    const { dryRun, extensions, force = false } = readReloadOptions(given);
    // It waits for a start that is under way. Then `activeGeneration` throws unless the host runs.
    if (!holds.active) await life.isUp();
    if (!dryRun || calls.isStopped) calls.activeGeneration();
    if (typeof force !== 'boolean' && !extensions) roster.checkNames(force);
    const request = { cause: 'request', extensions, force } as const;
    if (dryRun) return supervisor.dryRun(request);
    features.onReload();
    return supervisor.reload(request);
  }

  const host: Host<HookPoints> = {
    ...callsFrom(calls, { depth: 0, generation: () => undefined }),
    start: () => life.start(),
    reload: reload as Host['reload'],
    pin: (given) => createPin(calls, features, given),
    resourcesChanged(paths) {
      const { sidecars } = calls.activeGeneration();
      if (!Array.isArray(paths) || paths.some((path) => typeof path !== 'string'))
        throw invalidOptions('resourcesChanged: expected a list of paths');
      for (const sidecar of sidecars) sidecar.peerFor(true)?.resourcesChanged?.(paths);
    },
    snapshot: (given) => ({
      hostId: wiring.hostId,
      generation: roster.generation,
      extensions: snapshotsOf(roster.members, given),
      ...diagnosticsOf(holds.active),
    }),
    ui: wiring.ui,
    workspace: wiring.workspace,
    events$: events.events$,
    subscribe: (kinds, listener, given) => subscribeOn(calls, kinds, listener, given),
    async flush() {
      await within(settings.timeouts.shutdownMs, calls.flush(), timeoutClock(settings.clock));
    },
    stop: () => life.stop(),
    [Symbol.asyncDispose]: () => host.stop(),
  };
  Object.defineProperty(host, introspection, { value: createIntrospection(wiring) });
  return host as unknown as Host<Hooks, K>;
}

function snapshotsOf(members: readonly Member[], options?: SnapshotOptions): ExtensionSnapshot[] {
  checkOptionNames('snapshot', options, ['usage']);
  const withUsage = options?.usage === true;
  if (withUsage) refreshUsage();
  return members.map(({ id, sidecar, error }) => {
    if (!sidecar) return { id, state: 'stopped', restarts: 0, ...(error && { error: error.toJSON() }) };
    const usage = withUsage && sidecar.instance?.meter.usage;
    return { id, ...sidecar.status(), ...(usage && { usage }) };
  });
}
