import { createActor, fromCallback, type Actor } from 'xstate';
import * as z from 'zod/mini';
import { checkOptions, options } from '../../base/options.js';
import { workspaceService } from '../../contract/workspace-service.js';
import type { ScopedWorkspace, Workspace, WorkspaceRun } from '../../contract/workspace.js';
import { leaseMachine } from '../../machines/lease.js';
import type { Binding, Feature } from '../../ports/feature.js';
import { Lazy, lazyService } from '../lazy.js';
import type { Runs } from './lease.js';
import { workspaceLimits } from './limits.js';
import type { HostWorkspace, WorkspaceDeps } from './workspace.js';
import { lazy } from '../../base/transient.js';

type Method = keyof ReturnType<HostWorkspace['boundTo']>;

const FILES = ['resolve', 'read', 'readText', 'stat', 'list', 'write', 'create', 'remove'] as const;
const SCOPED = [...FILES, 'exclusive', 'checkpoint'] as const;
const runOptions = options({ scope: z.string() });

/** The workspace's files, lease and checkpoints. They load at the first call that needs them, which a run does not. */
export function workspaceFeature(settings: WorkspaceDeps) {
  const runs: Runs = new Map();
  const body: Lazy<HostWorkspace> = new Lazy(
    async () => new (await import('./workspace.js')).HostWorkspace(settings, leaseActor(), runs),
  );

  // The inspector may ask for it before the body has loaded. Only the body sends it events.
  let actor: Actor<typeof leaseMachine> | undefined;
  const leaseActor = () =>
    (actor ??= createActor(
      settings.machines.tapped(
        leaseMachine.provide({
          actors: {
            lock: fromCallback(({ sendBack, receive }) => body.current!.lease.runLock(sendBack, receive)),
          },
          actions: {
            announce: ({ context }, { state }) =>
              body.current?.lease.enter(state, context.holderPid ?? undefined),
          },
        }),
      ),
      { id: 'lease' },
    ).start());

  function beginRun(scope: string | undefined): WorkspaceRun {
    const its = runs.get(scope) ?? { open: 0 };
    runs.set(scope, its);
    its.open++;
    let isOpen = true;
    const end = () => {
      if (isOpen && --its.open === 0 && runs.delete(scope)) its.releaseLease?.();
      isOpen = false;
    };
    return { end, [Symbol.dispose]: end };
  }

  let copiedBytes = 0;
  function handleOf<Name extends Method>(names: readonly Name[], binding: Binding) {
    const call = async (name: Name, args: unknown[]) => {
      const run = (bound: Binding, given: unknown[]) =>
        body.use((workspace) => Reflect.apply(workspace.boundTo(bound)[name], undefined, given));
      if (body.isReady) return run(binding, args);
      // A call that waits for the load goes by how things were when it was made.
      const bytes = args[1] instanceof Uint8Array ? args[1].length : 0;
      if (copiedBytes > 0 && copiedBytes + bytes > workspaceLimits.queuedBytes)
        throw (await lazy(() => import('./errors.js'))()).queueFull();
      copiedBytes += bytes;
      return run(snapshotOf(binding), args.map(copyOf));
    };
    const methods = names.map((name) => [name, (...args: unknown[]) => call(name, args)]);
    return Object.fromEntries(methods) as Pick<Workspace, Name>;
  }

  const feature: Feature = {
    services: [
      {
        ...lazyService(workspaceService, body),
        duringShutdown: true,
        get actors() {
          return [leaseActor()];
        },
      },
    ],
    members: { workspace: (binding): ScopedWorkspace => handleOf(SCOPED, binding) },
    onPin: (scope) => beginRun(scope).end,
    close: () => body.close(),
  };
  const api: Workspace = {
    ...handleOf([...SCOPED, 'checkpoints', 'dropCheckpoints', 'rewind'], () => ({ signals: [] })),
    root: settings.root,
    beginRun(given) {
      if (given !== undefined) checkOptions(runOptions, given, 'workspace.beginRun');
      return beginRun(given?.scope);
    },
  };
  return { feature, api, body };
}

function snapshotOf(binding: Binding): Binding {
  try {
    const caller = binding();
    return () => caller;
  } catch {
    // One that has thrown throws from then on.
    return binding;
  }
}

function copyOf(value: unknown): unknown {
  if (value instanceof Uint8Array) return new Uint8Array(value);
  return value?.constructor === Object ? { ...value } : value;
}
