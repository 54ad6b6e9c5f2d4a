import { firstValueFrom, lastValueFrom, merge, takeUntil, takeWhile, type Observable } from 'rxjs';
import { after } from '../../base/timer.js';
import type { HookPoints } from '../../contract/hook-point.js';
import type { Kinds } from '../../contract/kind.js';
import type { KeptOffers } from './kept-offers.js';
import { acceptOffer, completed, isSameJson } from './offer.js';
import { wakeDependencies } from './sleep.js';
import type { Offer } from '../../ports/peer.js';
import { checkModels } from './mismatches.js';
import type { Features } from '../../ports/feature.js';
import type { ServiceRequest } from '../../ports/connector.js';
import { reworded, toPillionError } from '../../base/errors.js';
import type { Machines } from '../machines.js';
import { Instance } from './instance.js';
import type { Launcher } from '../process/launcher.js';
import type { Sidecar, SidecarDeps } from './sidecar.js';
import type { HealthOptions } from '../../ports/settings.js';
import { isTransient, lazy, TRANSIENT_HINT } from '../../base/transient.js';

export interface LaunchDeps extends SidecarDeps {
  readonly launcher: Launcher;
  readonly machines: Pick<Machines, 'taps'>;
  readonly hostId: string;
  readonly workspaceRoot: string;
  readonly workspace: { readonly ownFolders: readonly string[] };
  readonly hooks: HookPoints;
  readonly kinds: Kinds;
  /** The host's variables that it passes to every extension. */
  readonly inheritEnv?: 'all' | readonly string[];
  readonly node?: string;
  /** The host's own models, by ref. */
  readonly providers: object;
  readonly parallelStarts: number;
  readonly roster: {
    readonly entries: readonly { readonly path: string }[];
    readonly generation: number;
    readonly sidecars: ReadonlyMap<string, Sidecar>;
    /** There from the first plan that has an extension which runs on demand. */
    readonly keptOffers: KeptOffers | undefined;
    sidecar(key: string): Sidecar;
  };
  readonly holds: { readonly changes$: Observable<void>; isBusy(sidecars: readonly Sidecar[]): boolean };
  readonly features: Features<Sidecar>;
  readonly router: { call(sidecar: Sidecar, request: ServiceRequest): Promise<unknown> };
  /** Makes an extension's data folder. Gives nothing if the home cannot hold one. */
  readonly data: { dataDirOf(spec: Sidecar['spec']): Promise<string | undefined> };
  readonly health: HealthOptions;
  readonly calls: {
    /** Resolves when its queued observations are delivered, or lost, and its contributions are stopped. */
    drain(sidecar: Sidecar): Promise<unknown>;
    backlogAdvances(sidecar: Sidecar): Observable<unknown>;
    readonly lifecycles: { settle(): unknown };
  };
  /** An active sidecar has another offer than its generation. */
  offerChanged(): void;
}

const loadSandbox = lazy(() => import('../process/sandbox/sandbox.js'));

export type LaunchOutcome = 'succeeded' | 'failed' | 'postponed' | 'outdated';

/**
 * Opens a peer and greets it. Unless it succeeds the peer is gone when this resolves.
 * Once `signal` aborts, the peer is the machine's to stop and the outcome means nothing.
 */
export async function launch(
  sidecar: Sidecar,
  isRestart: boolean,
  signal: AbortSignal,
  deps: LaunchDeps,
): Promise<LaunchOutcome> {
  const isOutdated = async () => isRestart && !(await sidecar.spec.isCurrent());
  const isWake = sidecar.phase === 'waking';
  const dueAt = deps.clock.now() + sidecar.startMs;
  let instance: Instance | undefined;
  try {
    if (sidecar.spec.needs.length > 0) await wakeDependencies(sidecar, signal, deps);
    const dataDir = await deps.data.dataDirOf(sidecar.spec);
    if ((!isRestart || !sidecar.instance) && sidecar.spec.beforeStart) await sidecar.spec.beforeStart();
    const { sandbox: grants } = sidecar.spec;
    const sandbox = grants
      ? new (await loadSandbox()).Sandbox(sidecar.spec, grants, dataDir, deps)
      : undefined;
    if ((await isOutdated()) || signal.aborted) return 'outdated';
    for (const tap of deps.machines.taps) tap.beforeLaunch?.(sidecar);
    instance = new Instance(sidecar, dataDir, deps, sandbox);
    sidecar.adopt(instance);
    for (const tap of deps.machines.taps) tap.opened?.(sidecar);
    const { peer } = instance;
    sidecar.greeting = await peer.greet();
    instance.hasGreeted = true;
    signal.throwIfAborted();
    checkModels(sidecar.spec.extension, peer.models?.catalog ?? [], deps.providers);
    await Promise.all([deps.features.prepare(sidecar, peer, signal), peer.models?.loadModels?.()]);
    const before = sidecar.offer;
    const first = await firstValueFrom(instance.offer$, { defaultValue: undefined });
    const offer = completed(
      isWake ? await offerOnWaking(instance, before!.announced, dueAt, deps) : first,
      sidecar,
    );
    const mayDiffer = isWake && hasSameHooks(offer, before!.announced);
    const isNew = !isRestart || (mayDiffer && !isSameJson(offer, before!.announced));
    const accepted = isNew ? await acceptOffer(sidecar, offer, deps, signal) : before!;

    // An edit may have landed between the first look and the process reading its files. And pinned calls were
    // promised the old offer, so a process that offers something else must come in as new code does.
    // A sleeper's other contributions are a change like any that a running process announces.
    if ((await isOutdated()) || !isSameJson(offer, accepted.announced)) {
      await discard(instance);
      return 'outdated';
    }
    const models = () => peer.models?.catalog ?? [];
    const keeping = sidecar.onDemand ? deps.roster.keptOffers?.keep(sidecar, accepted, models()) : undefined;
    // A host that starts next must find what is new. An ordinary wake does not wait for the disk.
    if (keeping && isNew) await keeping;
    // One that has died in the meantime must not be reported as up: a reload would commit on its word.
    if (instance.isFailing) throw await firstValueFrom(instance.lost$);
    signal.throwIfAborted();
    // A generation knows a change by the offer's identity.
    sidecar.offer = isWake && !isSameJson(models(), sidecar.models()) ? { ...accepted } : accepted;
    sidecar.models = models;
    if (isWake && sidecar.offer !== before) deps.offerChanged();
    instance.hasStarted = true;
    return 'succeeded';
  } catch (thrown) {
    if (signal.aborted) return 'failed';
    let error = toPillionError(thrown, instance ? 'HANDSHAKE_FAILED' : 'SPAWN_FAILED', {
      extension: sidecar.id,
      doing: `"${sidecar.id}" could not be started`,
      hint: "Check the manifest's command, arguments and environment.",
    });
    if (instance) await discard(instance);
    if (instance?.sandbox) error = await instance.sandbox.explain(error);
    if (signal.aborted) return 'failed';
    if (!isTransient(error)) {
      sidecar.error = instance?.withStderr(error) ?? error;
      return 'failed';
    }
    sidecar.error = reworded(error, { hint: TRANSIENT_HINT });
    deps.events.warn(sidecar.error);
    return 'postponed';
  }
}

/** A server may list some of its tools a moment after its handshake, and the call that woke it may be for one of those. */
function offerOnWaking(
  { offer$, gone }: Instance,
  before: Offer,
  dueAt: number,
  { timeouts, clock }: LaunchDeps,
) {
  const namesIn = ({ contributions }: Offer) => contributions.map(({ kind, id }) => `${kind}/${id}`);
  const lacksAny = (offer: Offer) => {
    const names = new Set(namesIn(offer));
    return namesIn(before).some((name) => !names.has(name));
  };
  // If they are gone for good, the wake must still end in time.
  const waitMs = Math.max(0, Math.min(timeouts.graceMs, (dueAt - clock.now()) / 2));
  const offers$ = offer$.pipe(takeWhile(lacksAny, true), takeUntil(merge(after(waitMs, clock), gone)));
  return lastValueFrom(offers$, { defaultValue: undefined });
}

/** If not, a call that is waiting may have a guard that its generation does not know. */
function hasSameHooks(one: Offer, other: Offer): boolean {
  return isSameJson({ ...one, contributions: [] }, { ...other, contributions: [] });
}

function discard(instance: Instance): Promise<void> {
  void instance.stop('kill');
  return instance.gone;
}
