export { createProcessLauncher } from '../actors/launcher.js';
export type { Launcher, ProcessExit, SidecarProcess } from '../actors/launcher.js';
export type { RestartOptions } from '../catalog/descriptor.js';
export { standardHooks, type StandardHooks } from '../contract/standard-hooks.js';
export type { ExtensionEntry } from '../generations/member.js';
export type { ListedModel } from '../generations/models.js';
export type { ReloadPlan, ReloadReport } from '../generations/report.js';
export type {
  CallOptions,
  ExtensionSnapshot,
  Host,
  HostCalls,
  HostSnapshot,
  InterceptResult,
  Pin,
  ReloadOptions,
  StreamOptions,
} from '../host/api.js';
export { createHost } from '../host/create-host.js';
export type { HostEvent } from '../host/events.js';
export type { HealthOptions, HostOptions, Timeouts } from '../host/options.js';
export type { SidecarState } from '../machines/sidecar.js';
export type { Clock } from '../protocol/clock.js';
export { PillionError, type ErrorCode, type ErrorJson } from '../protocol/errors.js';
export type { LaunchSpec } from '../protocol/manifest-format.js';
export type {
  Chunk,
  Message,
  ModelDescriptor,
  ModelRequest,
  ModelRequestInput,
  ToolCall,
  Usage,
} from '../protocol/schemas/provider.js';
export { implementService } from '../services/service-handlers.js';
export type { ServiceContext, ServiceHandlers, ServiceImplementation } from '../services/service-handlers.js';
export type { HostProvider, HostProviderContext } from '../streams/host-provider.js';
export type { ModelStream } from '../streams/model-stream.js';
