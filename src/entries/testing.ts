export { injectFault, type InjectedFault } from '../../visualize/debugger/faults.js';
export type { Fault } from '../../visualize/debugger/types.js';
export { SimulatedClock } from '../testing/clock.js';
export type { FakeFrame } from '../testing/fake-peer.js';
export type { FakeProcess } from '../testing/fake-process.js';
export type { FakeContext, FakeProvider, FakeScript, FakeTool } from '../testing/fake-script.js';
export { FakeSidecars, type FakeExtension } from '../testing/fake-sidecars.js';
export { startTestHost, type TestHost, type TestHostOptions } from '../testing/test-host.js';
export { replayTrace, type Divergence, type ReplayOptions, type ReplayResult } from '../testing/replay.js';
export {
  checkReloads,
  type ModelContext,
  type ModelSummary,
  type ReloadModel,
} from '../testing/model/check-reloads.js';
