export { contributionMachine, type ContributionEvent } from '../machines/contribution.js';
export { hostMachine, type HostMachineEvent } from '../machines/host.js';
export { leaseMachine } from '../machines/lease.js';
export type { LeaseContext, LeaseEvent, LeaseState } from '../machines/lease.js';
export { reloadMachine, type ReloadState } from '../machines/reload.js';
export type {
  Job,
  ReloadContext,
  ReloadEvent,
  ReloadInput,
  StagingPlan,
} from '../machines/reload-context.js';
export { sidecarMachine } from '../machines/sidecar.js';
export type {
  SidecarContext,
  SidecarEvent,
  SidecarInput,
  SidecarState,
  StopReason,
} from '../machines/sidecar.js';
export type { Ward } from '../machines/wards.js';
