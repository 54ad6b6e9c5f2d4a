import type { HookPoints } from '../contract/hook-point.js';
import type { ProductizeHooks } from '../dialects/productize/hooks.js';
import {
  reviewBridge,
  type ReviewBridge,
  type ReviewBridgeOptions,
} from '../integrations/productize/review-bridge.js';
import { openRunScope, type RunOptions, type RunScope } from '../integrations/productize/run-scope.js';
import { createHost } from '../host/create-host.js';
import { introspection, type Introspection } from '../host/introspection.js';
import { hostOptionsSchema } from '../host/options-schema.js';
import type { HostOptions } from '../host/options.js';
import { checkOptionNames } from '../base/option-names.js';

export { productizeHooks, type ProductizeHooks } from '../dialects/productize/hooks.js';
export type {
  CallRecord,
  ExtensionSource,
  ProductizeOptions,
  ShutdownReason,
} from '../dialects/productize/options.js';
export type { Batch, Issue, Job, RunConfig } from '../dialects/productize/shapes.js';
export type { ProductizeEvent } from '../dialects/productize/events.js';
export { findWorkspaceRoot, type ProductizeHomes } from '../dialects/productize/discovery/places.js';
export type {
  ChildRun,
  HostOperations,
  NewTask,
  OperationContext,
  PromptBatch,
  PromptTemplates,
  Task,
} from '../dialects/productize/host-api/operations.js';
export type {
  FetchReviews,
  ResolveIssues,
  ReviewBridge,
  ReviewBridgeOptions,
  ReviewProvider,
} from '../integrations/productize/review-bridge.js';
export type { RunOptions, RunScope } from '../integrations/productize/run-scope.js';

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
  return openRunScope(createHost, redactorOf, options);
}

const hostOptionNames = Object.keys(hostOptionsSchema.shape) as (keyof HostOptions)[];

const redactorOf = (host: object) =>
  (host as { [introspection]: Introspection })[introspection].createMildRedactor();

/**
 * Gives access to the review providers of these extensions, by name or alias. It starts a process only for a
 * provider that is asked while no open run has one.
 *
 * @example
 * await using reviews = createReviewBridge({ extensions: ['./reviews'] });
 * const comments = await reviews.fetchReviews({ provider: 'forge', pr: '42' });
 */
export function createReviewBridge(options: ReviewBridgeOptions): ReviewBridge {
  const inherited = hostOptionNames.filter((name) => name !== 'hooks');
  checkOptionNames('createReviewBridge', options, ['host', 'builtIn', ...inherited]);
  return reviewBridge(createHost, options);
}
