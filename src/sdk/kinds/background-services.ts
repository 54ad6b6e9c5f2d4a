import type { ServiceStatus } from '../../contract/kinds/background-services.js';
import type { Registration } from '../contributions.js';
import { describeFailure, runAndReport } from '../failures.js';
import type { Context } from '../types.js';

export interface BackgroundService {
  readonly description?: string;
  /** Return once it is up, and leave long work in the background. `ctx.signal` aborts when it is to stop. */
  start(ctx: Context): unknown;
  /** Called only after a start that succeeded. */
  stop?(ctx: Context): unknown;
}

interface Run {
  readonly controller: AbortController;
  readonly started: Promise<void>;
  stopped?: Promise<void>;
}

/** Start and stop are both safe to repeat, and never run side by side. */
export function registerBackgroundService(service: BackgroundService): Registration {
  let status: ServiceStatus = { state: 'stopped' };
  let run: Run | undefined;

  async function begin(controller: AbortController, ctx: Context): Promise<void> {
    status = { state: 'starting' };
    try {
      await service.start(Object.defineProperty(ctx, 'signal', { value: controller.signal }));
      status = { state: 'running' };
    } catch (thrown) {
      if (!controller.signal.aborted) status = { state: 'failed', error: describeFailure(thrown) };
      throw thrown;
    }
  }

  async function end({ controller, started }: Run, ctx: Context): Promise<void> {
    controller.abort();
    try {
      await started.catch(() => {});
      if (status.state === 'running') await service.stop?.(ctx);
    } finally {
      if (status.state !== 'failed') status = { state: 'stopped' };
      run = undefined;
    }
  }

  const stop = async (_: unknown, ctx: Context) => run && (await (run.stopped ??= end(run, ctx)));

  async function start(_: unknown, ctx: Context): Promise<void> {
    await run?.stopped?.catch(() => {});
    if (run) return run.started;
    const { signal } = ctx;
    signal.throwIfAborted();
    // A start that the host has given up on must not come up later and run unaccounted for.
    const giveUp = () =>
      void runAndReport('Stopping a service whose start was given up', () => stop({}, ctx));
    signal.addEventListener('abort', giveUp);
    const controller = new AbortController();
    run = { controller, started: begin(controller, ctx) };
    try {
      await run.started;
    } catch (thrown) {
      await stop({}, ctx);
      throw thrown;
    } finally {
      signal.removeEventListener('abort', giveUp);
    }
  }

  if (typeof service.start !== 'function') return { ...service };
  const isStopValid = service.stop === undefined || typeof service.stop === 'function';
  return { ...service, status: () => status, start, ...(isStopValid && { stop }) };
}
