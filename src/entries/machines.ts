export { contributionMachine, type ContributionEvent } from '../machines/contribution.js';
export { hostMachine, type HostMachineEvent } from '../machines/host.js';
export { leaseMachine, type LeaseContext, type LeaseEvent, type LeaseState } from '../machines/lease.js';
export { reloadMachine, type ReloadState } from '../machines/reload.js';
export type {
  Job,
  ReloadContext,
  ReloadEvent,
  ReloadInput,
  StagingPlan,
} from '../machines/reload-context.js';
export {
  sidecarMachine,
  type SidecarContext,
  type SidecarEvent,
  type SidecarInput,
  type SidecarState,
  type StopReason,
} from '../machines/sidecar.js';
export type { Ward } from '../machines/wards.js';
