export type { TraceHeader, TraceRecord } from '../../visualize/records.js';
export { parseTrace, type Trace } from '../../visualize/trace.js';
