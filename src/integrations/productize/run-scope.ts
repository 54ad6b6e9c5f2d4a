import { randomBytes } from 'node:crypto';
import { join, resolve } from 'node:path';
import * as z from 'zod/mini';
import { homeOf } from '../../base/home.js';
import { optionalText, readOptions } from '../../catalog/settings.js';
import type { HookPoints } from '../../contract/hook-point.js';
import type { ReloadReport } from '../../contract/reload-report.js';
import type { Host } from '../../host/api.js';
import { createHost } from '../../host/create-host.js';
import type { HostEvent } from '../../ports/events.js';
import type { HostOptions } from '../../host/options.js';
import { PillionError } from '../../base/errors.js';
import { toWireEvent } from '../../dialects/productize/events.js';
import { productizeHooks, type ProductizeHooks } from '../../dialects/productize/hooks.js';
import { runOf, type ShutdownReason } from '../../dialects/productize/options.js';
import { newRunId, RUN_ID } from '../../dialects/productize/run-id.js';
import { RunLogs } from '../../dialects/productize/run/logs.js';
import { makeRoomForChild, openRuns } from '../../dialects/productize/run/open-runs.js';
import { introspection, type Introspection } from '../../host/introspection.js';
import { hostOptionsSchema } from '../../host/options-schema.js';
import { checkOptionNames } from '../../base/option-names.js';

/** A host's options, and these. `hooks` defaults to Productize's, and `productize.runId` to a new id. */
export interface RunOptions<Hooks extends HookPoints = ProductizeHooks> extends HostOptions<Hooks> {
  /** It holds a folder for each run. Nothing removes old ones. Default: `runs` in the host's home. */
  readonly runsFolder?: string;
  /** The run belongs to a daemon. Its processes get a capability token of its own in their environment. */
  readonly daemon?: boolean;
  /**
   * Hears all of `host.events$`, the start included, and the warnings about the run's logs. Without it, those are
   * process warnings.
   */
  onEvent?(this: void, event: HostEvent): void;
}

export interface RunScope<Hooks extends HookPoints = ProductizeHooks> extends AsyncDisposable {
  readonly id: string;
  readonly folder: string;
  /** Every event of the host's bus. */
  readonly journalPath: string;
  readonly auditPath: string;
  /** It has started. */
  readonly host: Host<Hooks>;
  /** Of that start. */
  readonly report: ReloadReport;
  /** Stops the host, giving its extensions this reason, and then completes the logs. Safe to repeat. */
  close(this: void, reason?: ShutdownReason): Promise<void>;
}

export const hostOptionNames = Object.keys(hostOptionsSchema.shape) as (keyof HostOptions)[];

const START_GRACE_MS = 30_000;

const ownOptions = z.looseObject({
  runsFolder: optionalText,
  timeouts: z.optional(z.looseObject({})),
  daemon: z.optional(z.boolean()),
  onEvent: z.optional(z.custom((value) => typeof value === 'function', 'Expected a function.')),
  productize: z.optional(
    z.looseObject({
      runId: z.optional(
        z.string().check(z.regex(RUN_ID, 'Must be usable as the name of a folder, and have no comma.')),
      ),
    }),
  ),
});

/**
 * Opens a run: its journal, its audit log and a started host. If that fails, it closes what it has opened.
 *
 * @example
 * await using run = await openRun({ extensions: ['./planner'] });
 * await run.host.intercept('plan.pre_discover', { run_id: run.id, workflow: 'search' });
 */
export async function openRun<Hooks extends HookPoints = ProductizeHooks>(
  options: RunOptions<Hooks>,
): Promise<RunScope<Hooks>> {
  checkOptionNames('openRun', options as Partial<Record<keyof RunOptions, unknown>>, [
    'runsFolder',
    'daemon',
    'onEvent',
    ...hostOptionNames,
  ]);
  readOptions(ownOptions, options, 'openRun');
  const { runsFolder, daemon, onEvent, productize: given = {}, ...hostOptions } = options;
  const { runId: id = newRunId('run') } = given;
  let reason: ShutdownReason = 'run_completed';

  // It touches nothing yet, so a wrong option leaves nothing behind.
  const host = createHost<Hooks>({
    ...hostOptions,
    // A run's first hooks come once, so it waits for its optional extensions too: `go run` has to compile.
    timeouts: { graceMs: options.timeouts?.startMs ?? START_GRACE_MS, ...options.timeouts },
    hooks: options.hooks ?? (productizeHooks as HookPoints as Hooks),
    productize: {
      ...given,
      runId: id,
      capabilityToken: given.capabilityToken ?? (daemon ? randomBytes(16).toString('hex') : undefined),
      shutdownReason: given.shutdownReason ?? (() => reason),
      onCall(record) {
        logs.addCall(record);
        return given.onCall?.(record);
      },
    },
  });

  const folder = resolve(runsFolder ?? join(homeOf(options), 'runs'), id);
  const logs = new RunLogs(folder, (error) =>
    onEvent
      ? onEvent({ type: 'warning', at: Date.now(), error: error.toJSON() })
      : process.emitWarning(error),
  );
  if (openRuns.has(folder)) throw alreadyOpen(id);
  const { root: workspaceRoot } = host.workspace;
  const { parentRunId } = runOf(given, id);
  // From its first write until the host stops, the workspace is this run's, unless it has a parent to share it with.
  const tenure = parentRunId === '' ? host.workspace.beginRun() : undefined;
  openRuns.set(folder, { id, workspaceRoot, host, shareLease: () => tenure?.end() });
  makeRoomForChild(parentRunId, workspaceRoot);

  let closing: Promise<void> | undefined;
  async function closeInOrder(why: ShutdownReason): Promise<void> {
    reason = why;
    try {
      // Extensions may call the host and publish to the last, so the logs outlast them.
      await host.stop();
    } finally {
      await logs.flush();
      openRuns.delete(folder);
    }
  }
  const close = (why: ShutdownReason = 'run_completed') => (closing ??= closeInOrder(why));

  try {
    await logs.open();
    const inner = (host as unknown as { [introspection]: Introspection })[introspection];
    let known = { generation: -1, redact: (text: string) => text };
    host.subscribe('*', (event) => {
      // Each generation may bring secrets of its own.
      if (event.generation !== known.generation)
        known = { generation: event.generation, redact: inner.createMildRedactor() };
      logs.addEvent(toWireEvent(event, id), known.redact);
    });
    if (onEvent) host.events$.subscribe(onEvent);
    const report = await host.start();
    const { journalPath, auditPath } = logs;
    return { id, folder, journalPath, auditPath, host, report, close, [Symbol.asyncDispose]: () => close() };
  } catch (thrown) {
    await close('manager_error').catch(() => {});
    throw thrown;
  }
}

function alreadyOpen(id: string): PillionError {
  return new PillionError('INVALID_OPTIONS', {
    message: `openRun: the run "${id}" is open already.`,
    hint: 'Close it first, or leave productize.runId out to get a new id.',
  });
}
