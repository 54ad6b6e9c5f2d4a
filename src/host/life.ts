import { fromCallback, toPromise, waitFor, type Actor } from 'xstate';
import { hostStopped } from '../actors/sidecar/sidecar-errors.js';
import type { Sidecar } from '../actors/sidecar/sidecar.js';
import { PillionError } from '../base/errors.js';
import type { ReloadReport } from '../contract/reload-report.js';
import { hostMachine, type HostMachineEvent } from '../machines/host.js';
import type { ReloadRequest, Supervisor } from '../reload/supervisor.js';
import type { CallContext } from '../calls/context.js';
import type { ServiceRouter } from '../calls/router.js';

/** What the parts of a host that the core does not know have to do as it starts and stops. */
export interface HostParts {
  readonly router: ServiceRouter;
  /** Before the first reload. It returns nothing if there is nothing to wait for. */
  prepare(): Promise<unknown> | undefined;
  /** After a start that failed. */
  cleanUp(): Promise<unknown> | undefined;
  /** Once the sidecars are gone. */
  close(): Promise<unknown>;
  /** After the host's last step. */
  ended(): void;
}

/** Runs the host machine, with the I/O in its slots, and answers those who call `start()` and `stop()`. */
export class HostLife {
  readonly #actor: Actor<typeof hostMachine>;
  readonly #stopped: Promise<void>;
  /** Reports and errors stay out of the machine, which an observer sees. */
  #firstReload: Promise<ReloadReport> | undefined;
  #flushed: Promise<unknown> | undefined;
  #stopFailure: { readonly thrown: unknown } | undefined;

  constructor(
    private readonly calls: CallContext,
    private readonly supervisor: Supervisor,
    private readonly parts: HostParts,
  ) {
    this.#actor = calls.machines.create('host', this.#logic());
    this.#stopped = toPromise(this.#actor).then(() => {
      parts.ended();
      if (this.#stopFailure) throw this.#stopFailure.thrown;
    });
  }

  async start(): Promise<ReloadReport> {
    if (this.isStopping) throw hostStopped();
    this.#send({ type: 'start' });
    const kept = this.calls.machines.whenTaken(this.#actor);
    if (kept) await kept;
    await waitFor(this.#actor, (snapshot) => !snapshot.matches('starting'));
    return this.#firstReload ?? Promise.reject(hostStopped());
  }

  stop(): Promise<void> {
    for (const tap of this.calls.machines.taps) tap.hostStops();
    this.#send({ type: 'stop' });
    return this.#stopped;
  }

  /** Whether the host has a generation and is not stopping. Without one, it first waits for a start that is under way. */
  async isUp(): Promise<boolean> {
    const { holds } = this.calls;
    if (!holds.active) await waitFor(this.#actor, (snapshot) => !snapshot.matches('starting'));
    return holds.active !== undefined && !this.isStopping;
  }

  /** For a reload that the application has not asked for: after a failed start, nothing may start behind its back. */
  async reloadIfUp(request: ReloadRequest): Promise<ReloadReport | undefined> {
    return (await this.isUp()) ? this.supervisor.reload(request) : undefined;
  }

  get isStopping(): boolean {
    const snapshot = this.#actor.getSnapshot();
    return snapshot.matches('stopping') || snapshot.matches('stopped');
  }

  #send(event: HostMachineEvent): void {
    if (this.#actor.getSnapshot().can(event)) this.#actor.start().send(event);
  }

  #logic() {
    const { calls, supervisor, parts } = this;
    const { holds, lifecycles, settings } = calls;
    const abortingCalls = (work: Promise<void> | undefined) => {
      if (work && calls.isStopped) holds.abortAll(hostStopped());
      return work;
    };
    return hostMachine.provide({
      actors: {
        load: fromCallback(({ sendBack }) => {
          this.#firstReload = this.#load();
          this.#firstReload.then(
            () => sendBack({ type: 'load.succeeded' }),
            () => sendBack({ type: 'load.failed' }),
          );
        }),
        cleanUp: this.#step('cleanup.done', () => parts.cleanUp()),
        flush: fromCallback(({ sendBack }) => {
          const done = () => sendBack({ type: 'observations.delivered' });
          const advances = calls.backlogAdvances().subscribe(() => sendBack({ type: 'backlog.advanced' }));
          // A wait that is renewed is still for what was queued at the stop.
          this.#flushed ??= this.#mustFlush() ? this.#noting(calls.flush()) : undefined;
          if (this.#flushed) void this.#flushed.then(done);
          else done();
          return () => advances.unsubscribe();
        }),
        settleContributions: this.#step('contributions.settled', () => abortingCalls(lifecycles.settle())),
        stopSidecars: this.#step('sidecars.stopped', () => abortingCalls(supervisor.stop())),
        closeFeatures: this.#step('features.closed', () => parts.close()),
      },
      actions: {
        refuseCalls: () => {
          calls.isStopped = true;
          // What waited for a successor has none to wait for.
          calls.deliveries.advance();
        },
      },
      delays: { grace: settings.timeouts.graceMs, shutdownWait: settings.timeouts.shutdownMs },
    });
  }

  /** Reports when the work has ended, however it did, and within the tick if there is none. */
  #step(type: HostMachineEvent['type'], begin: () => Promise<unknown> | undefined) {
    return fromCallback(({ sendBack }) => {
      const work = this.#noting(begin());
      if (work) void work.then(() => sendBack({ type }));
      else sendBack({ type });
    });
  }

  #noting(work: Promise<unknown> | undefined): Promise<unknown> | undefined {
    return work?.catch((thrown: unknown) => (this.#stopFailure ??= { thrown }));
  }

  async #load(): Promise<ReloadReport> {
    const preparing = this.parts.prepare();
    if (preparing) await preparing;
    if (this.isStopping) throw hostStopped();
    const report = await this.supervisor.reload({ cause: 'start' });
    if (this.calls.isStopped) throw hostStopped();
    if (report.status !== 'rolled-back') return report;
    const [failure] = report.failed;
    throw failure ? new PillionError(failure.error.code, failure.error) : hostStopped();
  }

  /**
   * An observer may call a service, which may cause hooks, and a sleeper has yet to wake. Other queues can wait until
   * their sidecar is asked to stop.
   */
  #mustFlush(): boolean {
    const { calls, parts } = this;
    const isDue = (sidecar: Sidecar) =>
      calls.deliveries.needs([sidecar]) && (sidecar.isDormant || parts.router.mayCall(sidecar));
    return (calls.deferredEmits.size > 0 || calls.sidecars().some(isDue)) && calls.holds.vacating.size === 0;
  }
}
