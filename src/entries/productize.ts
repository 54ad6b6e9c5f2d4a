export { productizeCapabilities, type ProductizeCapability } from '../dialects/productize/capabilities.js';
export { productizeHooks, type ProductizeHooks } from '../dialects/productize/hooks.js';
export type { CallRecord, ProductizeOptions } from '../dialects/productize/options.js';
export type { Batch, Issue, Job, RunConfig } from '../dialects/productize/shapes.js';
export { toWireEvent, type ProductizeEvent } from '../dialects/productize/events.js';
