import type { Sidecar, SidecarDeps } from '../actors/sidecar/sidecar.js';
import type { KeptOffers, KeptOffersDeps, Recalled } from '../actors/sidecar/kept-offers.js';
import type { Features } from '../ports/feature.js';
import type { RestartOptions } from '../ports/descriptor.js';
import type { ReadContext } from '../ports/format.js';
import type { Linkable } from '../ports/host-link.js';
import type { Commit, Job, StagingPlan } from '../machines/reload-context.js';
import type { HostedDialect } from '../ports/dialect.js';
import { PillionError } from '../base/errors.js';
import { suggest } from '../base/suggest.js';
import type { HostContract } from '../actors/sidecar/mismatches.js';
import { Generation, type GenerationParts } from '../generations/generation.js';
import { isStartingGuard } from '../generations/guards.js';
import type { Holds } from '../generations/holds.js';
import { Listing } from './listing.js';
import { failureOf, type ExtensionEntry, type Member } from '../generations/member.js';
import { makePlan, type Plan } from './plan.js';
import { causeFirst, diagnosticsOf, failuresOf } from './report.js';
import type { ReloadReport } from '../contract/reload-report.js';
import type { RunSettings } from '../ports/run-settings.js';
import { stage, type Staging, type StagingDeps } from './staging.js';
import { onDemandIn, recallSleepers } from './sleepers.js';
import { lazy } from '../base/transient.js';
import { lazyScanner } from './lazy-scanner.js';

export interface RosterDeps
  extends
    SidecarDeps,
    GenerationParts,
    HostContract,
    ReadContext,
    Pick<KeptOffersDeps, 'inheritEnv' | 'node'> {
  readonly home: string;
  readonly dialects: readonly HostedDialect[];
  readonly restart: RestartOptions;
  readonly runSettings: RunSettings;
  readonly holds: Holds;
  readonly features: Features<Sidecar>;
  readonly catalog?: Linkable;
}

/** What a reload was asked for. */
export interface PlanOptions {
  readonly extensions?: readonly ExtensionEntry[];
  readonly force: true | ReadonlySet<string>;
  /** Whether the application, and whether the watcher, is among those who asked. */
  readonly isAskedFor?: boolean;
  readonly isForChange?: boolean;
  /** The one extension to bring up. All others are kept as they are. */
  readonly recovering?: string;
}

/** With the host's entries, of which one may have no units. */
type ListedPlan = Plan & {
  readonly entries: readonly ExtensionEntry[];
  readonly recovering?: string;
  readonly sleepers: ReadonlyMap<string, Recalled>;
};

/** The listed extensions and their sidecars. It carries out the steps that the reload machine orders. */
export class Roster {
  /** Those of the active generation. */
  members: readonly Member[] = [];
  /** By key: every sidecar that the machine still has. */
  readonly sidecars = new Map<string, Sidecar>();
  readonly listing: Listing;
  keptOffers: KeptOffers | undefined;

  readonly #stagingDeps: StagingDeps;
  #draft: { readonly plan: ListedPlan; readonly staging?: Staging } | undefined;
  #serial = 0;
  readonly #loadKeptOffers = lazy(async () => {
    const { KeptOffers } = await import('../actors/sidecar/kept-offers.js');
    return (this.keptOffers = new KeptOffers(this.deps));
  });

  constructor(
    /** Those that the host names for the active generation. */
    public entries: readonly ExtensionEntry[],
    private readonly deps: RosterDeps,
  ) {
    const scanner = lazyScanner(deps.dialects, deps);
    this.listing = new Listing(this, scanner, deps);
    this.#stagingDeps = { ...deps, scanner, nextKey: (id) => `${id}@${++this.#serial}` };
  }

  get generation(): number {
    return this.deps.holds.active?.number ?? 0;
  }

  sidecar(key: string): Sidecar {
    const sidecar = this.sidecars.get(key);
    if (!sidecar) throw new Error(`the machine has a sidecar ${key} that was never staged`);
    return sidecar;
  }

  foldersInUse(): string[] {
    const held = [...this.deps.holds.live.keys()].flatMap((generation) => generation.held);
    return [...this.sidecars.values(), ...held].map(({ spec }) => spec.extension.folder);
  }

  /** The machine is done with this sidecar. */
  forget(key: string): void {
    // One that fails on its way to joining late was in no reload's report, so nobody would hear of it.
    const late = this.members.find(({ sidecar }) => sidecar?.key === key && sidecar.role$.value === 'staged');
    const failure = late && failureOf(late);
    if (failure) this.deps.events.warn(failure);
    this.sidecars.delete(key);
    this.listing.tidy();
  }

  /** Changes nothing, unless it is for a real reload: that also tells those who observe folders. */
  async plan(job: Job, options: PlanOptions, isDryRun = false): Promise<ListedPlan> {
    const { extensions, force, isAskedFor } = options;
    const recovering = job.kind === 'recovery' ? this.sidecars.get(job.key)?.id : options.recovering;
    const entries = extensions ?? this.entries;
    const scanned = await (recovering === undefined
      ? this.listing.all(entries, { isDryRun, keepsGuards: !isAskedFor })
      : this.listing.forRecovery(recovering));
    const request = { scanned, current: this.members, contract: this.deps, force, recovering };
    const plan = makePlan({ ...request, isStart: this.generation === 0 });
    const onDemand = isDryRun || !plan.viable ? [] : onDemandIn(plan, this.#stagingDeps);
    const sleepers =
      onDemand.length > 0
        ? await recallSleepers(plan, onDemand, await this.#loadKeptOffers(), this.deps.hooks)
        : new Map();
    return { ...plan, entries, recovering, sleepers };
  }

  /** Throws for a name that no listed extension has. */
  checkNames(names: readonly string[]): void {
    const ids = this.members.map(({ id }) => id);
    const unknown = names.find((name) => !ids.includes(name));
    if (unknown === undefined) return;
    throw new PillionError('INVALID_OPTIONS', {
      message: `force: there is no extension "${unknown}". ${suggest(unknown, ids)}`,
      hint: 'Name extensions by their id, as snapshot() does.',
    });
  }

  /** Makes the plan the draft. Returns the machine's part of it, or nothing if the plan cannot succeed. */
  adopt(plan: ListedPlan): StagingPlan | undefined {
    this.#draft = { plan };
    if (!plan.viable) return undefined;

    const staging = stage(plan, [...this.sidecars.values()], plan.sleepers, this.#stagingDeps);
    this.#draft = { plan, staging };
    for (const sidecar of staging.newcomers) this.sidecars.set(sidecar.key, sidecar);
    for (const { member, start, mismatches } of plan.items)
      if (start) this.#warnOfManifest(member, mismatches);
    return staging.machinePlan;
  }

  /** The cutover. Without a draft it only lets in those that were late. */
  commit({ joined, replaced }: Commit): ReloadReport {
    const { holds } = this.deps;
    const { members = this.members, newcomers = [] } = this.#draft?.staging ?? {};
    const started = joined.map((key) => this.sidecar(key));
    const previous = holds.active?.sidecars ?? [];
    const kept = new Set(members.map(({ sidecar }) => sidecar));
    for (const sidecar of previous) sidecar.isSuperseded = !kept.has(sidecar);
    for (const sidecar of started)
      if (!newcomers.includes(sidecar)) sidecar.joinedLateIn = this.generation + 1;
    const isChanged =
      started.length > 0 ||
      previous.some(({ isSuperseded }) => isSuperseded) ||
      this.#differsFromActive(members);

    this.members = members;
    this.entries = this.#draft?.plan.entries ?? this.entries;
    if (isChanged) this.#activate(new Generation(this.generation + 1, members, this.deps));
    this.#endDraft();

    // One that was down already was not stopped by this reload.
    const stopped = previous.filter(
      (it) => it.awaitsSuccessor || (replaced.includes(it.key) && !it.stopReason),
    );
    return {
      status: isChanged ? 'committed' : 'unchanged',
      generation: this.generation,
      started: started.map(({ id }) => id),
      stopped: stopped.map(({ id }) => id),
      failed: failuresOf(members),
      ...diagnosticsOf(holds.active),
    };
  }

  /**
   * Drops the draft, once the machine has stopped what was staged.
   *
   * @param planningError Why there is no draft.
   */
  rollBack(planningError?: PillionError): { report: ReloadReport; cause: PillionError | undefined } {
    const { plan, staging } = this.#draft ?? {};
    const critical = new Set(plan?.items.filter((item) => item.critical).map(({ member }) => member.id));
    const drafted = staging?.members ?? plan?.listed.map(({ member }) => member) ?? [];
    const tried = drafted.filter(
      ({ error, sidecar }) => error ?? (sidecar && staging?.newcomers.includes(sidecar)),
    );
    const failed = causeFirst(tried, critical);
    const culprit = tried.find(({ id }) => id === failed[0]?.id);
    const cause = planningError ?? (culprit && failureOf(culprit));

    // Those that made way for a successor, or crashed and waited for one, stay down in the active generation.
    const stopped = this.members.flatMap(({ sidecar }) => (sidecar?.awaitsSuccessor ? [sidecar] : []));
    for (const sidecar of stopped) sidecar.leaveWithoutSuccessor(cause);
    // One that was down before it was tried again is now down for this cause.
    this.members = this.members.map((member) => {
      if (member.id !== plan?.recovering || !cause || !failureOf(member)) return member;
      member.sidecar?.leaveWithoutSuccessor(cause);
      return member.error ? { ...member, error: cause } : member;
    });
    this.#endDraft(failed);
    const report: ReloadReport = {
      status: 'rolled-back',
      generation: this.generation,
      started: [],
      stopped: stopped.map(({ id }) => id),
      failed: planningError ? [{ id: '*', error: planningError.toJSON() }] : failed,
    };
    return { report, cause };
  }

  /** Whether these members need a generation of their own, even if no sidecar joins or leaves. */
  #differsFromActive(members: readonly Member[]): boolean {
    // Calls can wait only for a guard that their generation knows.
    const isNewGuard = (member: Member) =>
      isStartingGuard(member, this.deps.hooks) &&
      !this.members.some(({ sidecar }) => sidecar === member.sidecar);
    return (
      (this.deps.holds.active?.isOutdated ?? true) ||
      signature(members) !== signature(this.members) ||
      members.some(isNewGuard)
    );
  }

  /** A diagnostic that the last generation had too is no news. */
  #activate(generation: Generation): void {
    const { holds, events } = this.deps;
    const known = new Set(holds.active?.diagnostics.map(({ message }) => message));
    holds.activate(generation);
    for (const diagnostic of generation.diagnostics)
      if (!known.has(diagnostic.message)) events.warn(diagnostic);
  }

  #endDraft(failed?: ReloadReport['failed']): void {
    this.#draft = undefined;
    this.listing.settle(failed);
    this.deps.holds.reopen();
  }

  #warnOfManifest({ id: extension, revision }: Member, mismatches: readonly PillionError[]): void {
    const { events } = this.deps;
    for (const mismatch of mismatches) events.warn(mismatch);
    for (const message of revision?.descriptor.warnings ?? []) {
      events.emit({ type: 'log', extension, source: 'log', level: 'warn', message });
    }
  }
}

function signature(members: readonly Member[]): string {
  return JSON.stringify(
    members.map(({ id, revision, required }) => JSON.stringify([id, revision?.stamps, required])).sort(),
  );
}
