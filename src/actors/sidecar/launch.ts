import { isDeepStrictEqual } from 'node:util';
import { firstValueFrom } from 'rxjs';
import type { HookPoints } from '../../contract/hook-point.js';
import type { AcceptedOffer } from './offer.js';
import type { Offer, ServiceRequest, Session } from '../../ports/dialect.js';
import { toPillionError } from '../../base/errors.js';
import { DATA_DIR_VARIABLE } from '../../protocol/v2/features.js';
import { Incarnation } from '../process/incarnation.js';
import type { Launcher } from '../process/launcher.js';
import { givenSecrets } from '../process/learned-secrets.js';
import type { Sidecar, SidecarDeps } from './sidecar.js';

export interface LaunchDeps extends SidecarDeps {
  readonly launcher: Launcher;
  readonly hostId: string;
  readonly workspaceRoot: string;
  readonly hooks: HookPoints;
  /** The host's variables that it passes to every extension. */
  readonly inheritEnv?: 'all' | readonly string[];
  /** The generation that a process started now would first serve. */
  generationFor(sidecar: Sidecar): number;
  /** Makes the extension's data folder. Gives nothing if the home cannot hold one. */
  dataDirOf(sidecar: Sidecar): Promise<string | undefined>;
  /** The host's last word after a handshake. A rejection fails the launch. */
  prepare(sidecar: Sidecar, session: Session, signal: AbortSignal): Promise<void>;
  /** A rejection fails the launch. */
  accept(sidecar: Sidecar, offer: Offer, signal: AbortSignal): Promise<AcceptedOffer>;
  callService(sidecar: Sidecar, request: ServiceRequest): Promise<unknown>;
}

export type LaunchOutcome = 'succeeded' | 'failed' | 'outdated';

/**
 * Starts a process and shakes hands. Unless it succeeds the process is gone when this resolves.
 * Once `signal` aborts, the process is the machine's to stop and the outcome means nothing.
 */
export async function launch(
  sidecar: Sidecar,
  isRestart: boolean,
  signal: AbortSignal,
  deps: LaunchDeps,
): Promise<LaunchOutcome> {
  const isOutdated = async () => isRestart && !(await sidecar.spec.isCurrent());
  let incarnation: Incarnation | undefined;
  try {
    const dataDir = await deps.dataDirOf(sidecar);
    if (!isRestart && sidecar.spec.beforeStart) await sidecar.spec.beforeStart();
    if ((await isOutdated()) || signal.aborted) return 'outdated';
    incarnation = spawn(sidecar, dataDir, deps);
    sidecar.adopt(incarnation);
    const { session } = incarnation;
    sidecar.greeting = await session.handshake();
    incarnation.hasGreeted = true;
    signal.throwIfAborted();
    await Promise.all([deps.prepare(sidecar, session, signal), session.loadModels()]);
    const offer = await session.loadOffer?.();
    if (offer?.observes) sidecar.greeting = { ...sidecar.greeting, observes: new Set(offer.observes) };
    if (offer && !isRestart) sidecar.offer = await deps.accept(sidecar, offer, signal);
    const answered = offer?.intercepts ?? sidecar.greeting.intercepts;
    const intercepts = answered && new Set(answered);
    if (!isRestart) sidecar.intercepts = intercepts;

    // An edit may have landed between the first look and the process reading its files. And a generation never
    // changes, so a process that offers something else must come in as new code does.
    if (
      (await isOutdated()) ||
      !isDeepStrictEqual([offer, intercepts], [sidecar.offer?.announced, sidecar.intercepts])
    ) {
      await discard(incarnation);
      return 'outdated';
    }
    // One that has died in the meantime must not be reported as up: a reload would commit on its word.
    if (incarnation.failing) throw await firstValueFrom(incarnation.lost$);
    sidecar.models = () => session.models;
    incarnation.hasStarted = true;
    return 'succeeded';
  } catch (thrown) {
    if (signal.aborted) return 'failed';
    const error = toPillionError(thrown, incarnation ? 'HANDSHAKE_FAILED' : 'SPAWN_FAILED', {
      extension: sidecar.id,
      doing: `"${sidecar.id}" could not be started`,
      hint: "Check the manifest's command, arguments and environment.",
    });
    if (incarnation) await discard(incarnation);
    if (!signal.aborted) sidecar.error = incarnation?.withStderr(error) ?? error;
    return 'failed';
  }
}

function spawn(sidecar: Sidecar, dataDir: string | undefined, deps: LaunchDeps): Incarnation {
  const { extension, dialect, config, env } = sidecar.spec;
  const { clock, events, hostId, workspaceRoot, hooks } = deps;
  const { runtime } = extension;
  if (!runtime) throw new Error('its manifest has nothing to run');

  const command = dialect.command(
    { ...extension, runtime },
    { workspaceRoot, hostEnv: process.env, inheritEnv: deps.inheritEnv, env },
  );
  // A host that is itself an extension must not pass its own folder on.
  const { [DATA_DIR_VARIABLE]: _, ...variables } = command.env;
  const spec = { ...command, env: { ...variables, ...(dataDir && { [DATA_DIR_VARIABLE]: dataDir }) } };
  const generation = deps.generationFor(sidecar);
  const callService = (request: ServiceRequest) => deps.callService(sidecar, request);
  return new Incarnation(
    spec,
    givenSecrets(sidecar.spec),
    deps.launcher(spec),
    (link) =>
      dialect.connect({
        ...link,
        extension,
        config,
        clock,
        hostId,
        workspaceRoot,
        hooks,
        shutdownMs: deps.timeouts.shutdownMs,
        generation,
        callService,
      }),
    events,
    clock,
  );
}

function discard(incarnation: Incarnation): Promise<void> {
  incarnation.kill('SIGKILL');
  return incarnation.gone;
}
