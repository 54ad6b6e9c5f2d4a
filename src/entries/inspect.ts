export type { TraceHeader, TraceRecord } from '../../visualize/records.js';
export { parseTrace, type Trace } from '../../visualize/trace.js';
export { readTrace } from '../../visualize/trace-file.js';
export { inspect, inspectTrace, record } from '../../visualize/inspect.js';
export type { Inspector, Recording, TraceInspector } from '../../visualize/inspect.js';
export type { InspectOptions, RecordOptions, ServeOptions } from '../../visualize/options.js';
export { toMermaid, toSvg } from '../../visualize/charts/export.js';
