import { AsyncLocalStorage } from 'node:async_hooks';
import { fromCallback, toPromise, type Actor } from 'xstate';
import type { Machines } from '../actors/machines.js';
import type { createSidecarLogic } from '../actors/sidecar/sidecar-logic.js';
import type { Sidecar } from '../actors/sidecar/sidecar.js';
import type { ReloadCause } from '../ports/events.js';
import type { Job, ReloadEvent } from '../machines/reload-context.js';
import { reloadMachine } from '../machines/reload.js';
import { type PillionError, toPillionError } from '../base/errors.js';
import { isTransient } from '../base/transient.js';
import type { ExtensionEntry } from '../generations/member.js';
import type { ReloadReport } from '../contract/reload-report.js';
import { describePlan, planningTimedOut, slowDrain, type ReloadPlan } from './report.js';
import { Retries } from './retries.js';
import type { Roster, RosterDeps, PlanOptions } from './roster.js';

export interface SupervisorDeps extends Pick<
  RosterDeps,
  'clock' | 'timeouts' | 'events' | 'holds' | 'features'
> {
  readonly parallelStarts: number;
  readonly machines: Machines;
  readonly sidecarLogic: ReturnType<typeof createSidecarLogic>;
}

export interface ReloadRequest {
  readonly cause: ReloadCause;
  readonly extensions?: readonly ExtensionEntry[];
  readonly force?: boolean | readonly string[];
}

const TURNS_PER_GRACE = 8;

/** Requests that share one reload, and so one report. */
interface Batch {
  readonly cause: ReloadCause;
  planOptions: PlanOptions;
  /** Runs a function in the async context of whoever asked first, so that a tracer finds their span. */
  readonly asCaller: (run: () => void) => void;
  readonly report: Promise<ReloadReport>;
  settle(report: ReloadReport): void;
}

/**
 * Runs the reload machine, with the I/O in its slots, and answers those who asked for a reload. A reload goes:
 *
 * 1. `reload` queues the request. The machine takes it up once it is idle.
 * 2. `#plan` reads the folders, and the roster makes a sidecar for each extension that must start.
 * 3. The machine starts those beside the old ones. For a stop-first one, `#quiesce` first waits for the old one's calls.
 * 4. `roster.commit` makes them the active generation, or `roster.rollBack` drops them. `#finish` hands out the report.
 * 5. When the last call on the old generation has ended, `release` lets the machine stop what it replaced.
 */
export class Supervisor {
  readonly #actor: Actor<typeof reloadMachine>;
  /** Those who wait for the next reload, and those who wait for the one under way. */
  #queued: Batch | undefined;
  #running: Batch | undefined;
  /** What made the planning fail, when it was no extension's fault. */
  #planningError: PillionError | undefined;
  readonly #retries: Retries;

  constructor(
    private readonly roster: Roster,
    private readonly deps: SupervisorDeps,
  ) {
    this.#actor = deps.machines.create('reload', this.#logic(), { parallelStarts: deps.parallelStarts });
    this.#retries = new Retries(
      deps.clock,
      () => roster.members,
      (id) => this.#retry(id),
    );
  }

  reload(request: ReloadRequest): Promise<ReloadReport> {
    const batch = (this.#queued ??= createBatch(request.cause));
    batch.planOptions = withRequest(batch.planOptions, request);
    this.#actor.start().send({ type: 'reload' });
    return batch.report;
  }

  /** Queues a cutover that restarts nothing. */
  offerChanged(): void {
    this.#actor.send({ type: 'offer.changed' });
  }

  /** What a reload would do now. The machine takes no part. */
  async dryRun(request: ReloadRequest): Promise<ReloadPlan> {
    return describePlan(await this.roster.plan({ kind: 'reload' }, withRequest(onlyChanges, request), true));
  }

  /** No generation has this sidecar any more. */
  release({ key }: Sidecar): void {
    if (this.roster.sidecars.has(key)) this.#actor.send({ type: 'sidecar.released', key });
    else this.roster.listing.tidy();
  }

  async stop(): Promise<void> {
    this.#retries.close();
    this.#actor.start().send({ type: 'stop' });
    await toPromise(this.#actor);
    if (this.#running) this.#finish(this.roster.rollBack().report);
    this.#queued?.settle(this.roster.rollBack().report);
  }

  /** A reload that is under way does the same, or has it asked for again when it ends. */
  #retry(recovering: string | undefined): void {
    if (this.#running ?? this.#queued) return;
    if (recovering === undefined) return void this.reload({ cause: 'watch' });
    this.#queued = { ...createBatch('recovery'), planOptions: { ...onlyChanges, recovering } };
    this.#actor.send({ type: 'reload' });
  }

  #logic() {
    const { roster } = this;
    const { timeouts, events, holds, sidecarLogic } = this.deps;
    return reloadMachine.provide({
      actors: {
        sidecar: this.deps.machines.tapped(sidecarLogic),
        plan: fromCallback(({ input, sendBack }) => this.#plan(input.job!, sendBack)),
        quiesce: fromCallback(({ input, sendBack }) =>
          this.#quiesce(input, () => sendBack({ type: 'calls.ended' })),
        ),
        cutover: fromCallback(({ receive, sendBack }) =>
          receive((commit) => {
            this.#finish(roster.commit(commit));
            sendBack({ type: 'cutover.done' });
          }),
        ),
      },
      actions: {
        announce: ({ context }, { state }) => {
          // A join needs no plan, and begins with its commit.
          if (state === 'planning' || state === 'committing') this.#running ??= this.#batchFor(context.job!);
          const batch = this.#running;
          if (batch) batch.asCaller(() => events.emit({ type: 'reload.state', state, cause: batch.cause }));
          else events.emit({ type: 'reload.state', state });
        },
        announceRole: (_, { key, role }) => roster.sidecar(key).role$.next(role),
        reportRollback: () => {
          const { report, cause } = roster.rollBack(this.#planningError);
          this.#finish(report, isTransient(cause));
        },
        forgetSidecarHandle: (_, { key }) => {
          roster.forget(key);
          if (!this.#running) this.#retries.review();
        },
        warnOfSlowDrain: (_, { key }) => events.warn(slowDrain(roster.sidecar(key), holds, timeouts.drainMs)),
      },
      delays: {
        startBudget: timeouts.startMs,
        grace: timeouts.graceMs,
        turn: timeouts.graceMs / TURNS_PER_GRACE,
        drain: timeouts.drainMs,
      },
    });
  }

  #batchFor({ kind }: Job): Batch {
    if (kind !== 'reload') return createBatch(kind);
    const batch = this.#queued ?? createBatch('request');
    this.#queued = undefined;
    return batch;
  }

  /** Returns the function by which the machine gives the planning up. */
  #plan(job: Job, sendBack: (event: ReloadEvent) => void): () => void {
    let isWanted = true;
    // This is the cause if the machine rolls back before it has an answer.
    this.#planningError = planningTimedOut(this.deps.timeouts.startMs);
    this.roster.plan(job, this.#running!.planOptions).then(
      (plan) => {
        if (!isWanted) return;
        this.#planningError = undefined;
        const staged = this.roster.adopt(plan);
        sendBack(staged ? { type: 'plan.made', plan: staged } : { type: 'plan.refused' });
      },
      (thrown: unknown) => {
        if (!isWanted) return;
        const facts = { doing: 'The reload could not be planned', hint: 'Reload again.' };
        this.#planningError = toPillionError(thrown, 'FILES_UNREADABLE', facts);
        sendBack({ type: 'plan.refused' });
      },
    );
    return () => (isWanted = false);
  }

  /** Holds back new calls to the sidecars of `keys`, and calls `done` when theirs have ended. */
  #quiesce({ keys, staged }: Record<'keys' | 'staged', readonly string[]>, done: () => void): void {
    const { holds, features } = this.deps;
    const sidecarsOf = (its: readonly string[]) => its.flatMap((key) => this.roster.sidecars.get(key) ?? []);
    // A call that waits for what a staged sidecar holds would end only with this reload, which waits for it.
    const resume = holds.isBusy(sidecarsOf(keys)) ? features.quiesce(sidecarsOf(staged)) : undefined;
    holds.vacate(sidecarsOf(keys), resume ? () => void resume().then(done) : done);
  }

  #finish(report: ReloadReport, hadBadLuck = false): void {
    const batch = this.#running;
    const retries = this.#retries;
    const { isAskedFor, isForChange = false } = batch?.planOptions ?? onlyChanges;
    if (isAskedFor || isForChange)
      retries.isChangeUnserved = hadBadLuck && (retries.isChangeUnserved || isForChange);
    retries.review();
    this.#running = this.#planningError = undefined;
    batch?.settle(report);
    this.deps.events.emit({ type: 'reload.finished', cause: batch?.cause ?? 'request', report });
  }
}

const onlyChanges: PlanOptions = { force: new Set() };

/** The last list of extensions counts, and whatever any request forces. */
function withRequest(options: PlanOptions, { cause, extensions, force = false }: ReloadRequest): PlanOptions {
  return {
    isAskedFor: !!options.isAskedFor || cause !== 'watch',
    isForChange: !!options.isForChange || cause === 'watch',
    extensions: extensions ?? options.extensions,
    force: options.force === true || force === true || new Set([...options.force, ...(force || [])]),
  };
}

function createBatch(cause: ReloadCause): Batch {
  let settle: Batch['settle'] = () => {};
  const report = new Promise<ReloadReport>((resolve) => (settle = resolve));
  return { cause, planOptions: onlyChanges, asCaller: AsyncLocalStorage.snapshot(), report, settle };
}
