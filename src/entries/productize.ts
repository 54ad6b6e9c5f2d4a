import {
  reviewBridge,
  type ReviewBridge,
  type ReviewBridgeOptions,
} from '../dialects/productize/reviews/bridge.js';
import { createHost } from '../host/create-host.js';

export { productizeCapabilities, type ProductizeCapability } from '../dialects/productize/capabilities.js';
export { productizeHooks, type ProductizeHooks } from '../dialects/productize/hooks.js';
export type { CallRecord, ProductizeOptions } from '../dialects/productize/options.js';
export type { Batch, Issue, Job, RunConfig } from '../dialects/productize/shapes.js';
export { toWireEvent, type ProductizeEvent } from '../dialects/productize/events.js';
export type { ReviewComment } from '../contract/kinds/review-providers.js';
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
} from '../dialects/productize/reviews/bridge.js';

/**
 * Gives access to the review providers of these extensions, by name or alias. It starts a process only for a
 * provider that is asked while no open run has one.
 *
 * @example
 * await using reviews = createReviewBridge({ extensions: ['./reviews'] });
 * const comments = await reviews.fetchReviews({ provider: 'forge', pr: '42' });
 */
export function createReviewBridge(options: ReviewBridgeOptions): ReviewBridge {
  return reviewBridge(createHost, options);
}
