export { openclawHooks, type OpenClawHooks } from '../dialects/openclaw/hooks.js';
export type { OpenClawOptions } from '../dialects/openclaw/options.js';
export { legacyViews, type LegacyViews } from '../integrations/openclaw/views.js';
