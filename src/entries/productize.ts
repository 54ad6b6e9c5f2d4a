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
export { createReviewBridge } from '../integrations/productize/review-bridge.js';
export { openRun } from '../integrations/productize/run-scope.js';
