import { fromCallback, toPromise, type Actor } from 'xstate';
import type { Machines } from '../actors/machines.js';
import type { createSidecarLogic } from '../actors/sidecar/sidecar-logic.js';
import type { Sidecar } from '../actors/sidecar/sidecar.js';
import type { ReloadCause } from '../ports/events.js';
import type { Job } from '../machines/reload-context.js';
import { reloadMachine } from '../machines/reload.js';
import { PillionError, toPillionError } from '../base/errors.js';
import type { ExtensionEntry } from '../generations/member.js';
import type { ReloadReport } from '../contract/reload-report.js';
import type { Roster, RosterDeps, PlanOptions } from './roster.js';

export interface SupervisorDeps extends Pick<RosterDeps, 'timeouts' | 'events' | 'holds' | 'features'> {
  readonly parallelStarts: number;
  readonly machines: Machines;
  readonly sidecarLogic: ReturnType<typeof createSidecarLogic>;
}

export interface ReloadRequest {
  readonly cause: ReloadCause;
  readonly extensions?: readonly ExtensionEntry[];
  readonly force?: boolean | readonly string[];
}

/** Requests that share one reload, and so one report. */
interface Batch {
  cause: ReloadCause;
  planOptions: PlanOptions;
  readonly report: Promise<ReloadReport>;
  settle(report: ReloadReport): void;
}

/** Runs the reload machine, with the roster in its slots, and answers those who asked for a reload. */
export class Supervisor {
  readonly #actor: Actor<typeof reloadMachine>;
  #queued: Batch | undefined;
  #running: Batch | undefined;
  /** What made the planning fail, when it was no extension's fault. */
  #planningError: PillionError | undefined;

  constructor(
    private readonly roster: Roster,
    private readonly deps: SupervisorDeps,
  ) {
    this.#actor = deps.machines.create('reload', this.#logic(), { parallelStarts: deps.parallelStarts });
  }

  reload({ cause, extensions, force = false }: ReloadRequest): Promise<ReloadReport> {
    const batch = (this.#queued ??= createBatch(cause));
    const forced = batch.planOptions.force;
    batch.planOptions = {
      extensions: extensions ?? batch.planOptions.extensions,
      force: forced === true || force === true || new Set([...forced, ...(force || [])]),
    };
    this.#actor.start().send({ type: 'reload' });
    return batch.report;
  }

  /** Queues a cutover that restarts nothing. */
  offerChanged(): void {
    this.#actor.send({ type: 'offer.changed' });
  }

  release({ key }: Sidecar): void {
    if (this.roster.sidecars.has(key)) this.#actor.send({ type: 'sidecar.released', key });
    else this.roster.listing.tidy();
  }

  async stop(): Promise<void> {
    this.#actor.start().send({ type: 'stop' });
    await toPromise(this.#actor);
    if (this.#running) this.#finish(this.roster.rollBack());
    this.#queued?.settle(this.roster.rollBack());
  }

  #logic() {
    const { roster } = this;
    const { timeouts, events, holds, sidecarLogic, features } = this.deps;
    return reloadMachine.provide({
      actors: {
        sidecar: sidecarLogic,
        plan: fromCallback(({ input: { job }, sendBack }) => {
          let isWanted = true;
          this.#planningError = planningTimedOut(timeouts.startMs);
          roster.plan(job ?? { kind: 'reload' }, this.#running?.planOptions ?? { force: new Set() }).then(
            (plan) => {
              if (!isWanted) return;
              this.#planningError = undefined;
              const orders = roster.adopt(plan);
              sendBack(orders ? { type: 'plan.made', plan: orders } : { type: 'plan.refused' });
            },
            (thrown: unknown) => {
              if (!isWanted) return;
              this.#planningError = toPillionError(thrown, 'FILES_UNREADABLE', {
                doing: 'The reload could not be planned',
                hint: 'Reload again.',
              });
              sendBack({ type: 'plan.refused' });
            },
          );
          return () => (isWanted = false);
        }),
        quiesce: fromCallback(({ input: { keys, staged }, sendBack }) => {
          const sidecarsOf = (its: readonly string[]) => its.flatMap((key) => roster.sidecars.get(key) ?? []);
          const report = () => sendBack({ type: 'calls.ended' });
          // A call that waits for what a staged sidecar holds would end only with this reload, which waits for it.
          const resume = holds.isBusy(sidecarsOf(keys)) ? features.quiesce(sidecarsOf(staged)) : undefined;
          holds.vacate(sidecarsOf(keys), resume ? () => void resume().then(report) : report);
        }),
        cutover: fromCallback(({ receive, sendBack }) =>
          receive((commit) => {
            this.#finish(roster.commit(commit));
            sendBack({ type: 'cutover.done' });
          }),
        ),
      },
      actions: {
        announce: ({ context }, { state }) => {
          if (context.job && !this.#running && state !== 'stopping' && state !== 'stopped')
            this.#begin(context.job);
          events.emit({ type: 'reload.state', state, ...(this.#running && { cause: this.#running.cause }) });
        },
        announceRole: (_, { key, role }) => roster.sidecar(key).role$.next(role),
        reportRollback: () => {
          const report = roster.rollBack();
          const error = this.#planningError?.toJSON();
          this.#finish(error ? { ...report, failed: [{ id: '*', error }] } : report);
        },
        forgetSidecarHandle: (_, { key }) => roster.forget(key),
        warnOfSlowDrain: (_, { key }) => events.warn(this.#slowDrain(roster.sidecars.get(key))),
      },
      delays: {
        startBudget: timeouts.startMs,
        grace: timeouts.graceMs,
        drain: timeouts.drainMs,
      },
    });
  }

  #begin({ kind }: Job): void {
    this.#running =
      (kind === 'reload' ? this.#queued : undefined) ?? createBatch(kind === 'reload' ? 'request' : kind);
    if (kind === 'reload') this.#queued = undefined;
  }

  #finish(report: ReloadReport): void {
    const batch = this.#running;
    this.#running = this.#planningError = undefined;
    batch?.settle(report);
    this.deps.events.emit({ type: 'reload.finished', cause: batch?.cause ?? 'request', report });
  }

  #slowDrain(sidecar: Sidecar | undefined): PillionError {
    const { holds, timeouts } = this.deps;
    const holders = [...holds.live]
      .filter(([generation]) => sidecar && generation.sidecars.includes(sidecar))
      .flatMap(([, its]) =>
        its.values().map(({ kind, name }) => (name ? `a ${kind} (${name})` : `a ${kind}`)),
      );
    return new PillionError('DRAIN_SLOW', {
      extension: sidecar?.id,
      message: `A minute after "${sidecar?.id}" was replaced, its old process is still held by ${[...new Set(holders)].join(', ')}.`,
      hint: `Release pins when a turn ends. The process is stopped ${timeouts.drainMs} ms after the cutover.`,
    });
  }
}

function createBatch(cause: ReloadCause): Batch {
  let settle: Batch['settle'] = () => {};
  const report = new Promise<ReloadReport>((resolve) => (settle = resolve));
  return { cause, planOptions: { force: new Set() }, report, settle };
}

function planningTimedOut(startMs: number): PillionError {
  return new PillionError('START_TIMEOUT', {
    message: `The extensions' folders were not read within the start budget of ${startMs} ms.`,
    hint: 'Look for a folder on a stalled network drive, or narrow a very large one with `files` in its manifest.',
  });
}
