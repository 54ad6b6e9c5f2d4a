export { createProcessLauncher } from '../actors/launcher.js';
export type { Launcher, ProcessExit, SidecarProcess } from '../actors/launcher.js';
export type { RestartOptions } from '../catalog/descriptor.js';
export { normalizeProviderId, parseModelRef, type ModelRef } from '../contract/kinds/provider-ids.js';
export { standardHooks, type StandardHooks } from '../contract/standard-hooks.js';
export { standardKinds, type StandardKinds } from '../contract/standard-kinds.js';
export type { ExtensionEntry } from '../generations/member.js';
export type { ListedModel } from '../generations/models.js';
export type { ReloadPlan, ReloadReport } from '../generations/report.js';
export type {
  ActionOptions,
  ActionResult,
  CallOptions,
  ExtensionSnapshot,
  Host,
  HostCalls,
  HostSnapshot,
  HostUi,
  InterceptOptions,
  InterceptResult,
  InvokeOptions,
  Pin,
  ReloadOptions,
  StreamOptions,
  UiAction,
} from '../host/api.js';
export { createHost } from '../host/create-host.js';
export type { HostEvent } from '../host/events.js';
export { defineTool, type HostTool, type HostToolContext } from '../host/host-tools.js';
export type { HealthOptions, HostOptions, Timeouts, UiOptions, WorkspaceOptions } from '../host/options.js';
export type { SidecarState } from '../machines/sidecar.js';
export { mountCliCommands, type CliMount, type CliMountOptions } from '../mounts/commander.js';
export { mergeConfigPatch, withDefaultModel } from '../mounts/config-patch.js';
export { inForce, type InForce } from '../mounts/in-force.js';
export {
  authenticateProvider,
  discoverProviders,
  notifyModelSelected,
  providerChoices,
} from '../mounts/provider-setup.js';
export type {
  DiscoveryOptions,
  DiscoveryOutcome,
  ProviderAuthOutcome,
  ProviderChoice,
} from '../mounts/provider-setup.js';
export { callGatewayMethod, type GatewayCallOptions } from '../mounts/gateway.js';
export { createHttpHandler, type HttpHandler, type HttpHandlerOptions } from '../mounts/http-handler.js';
export { toNodeListener, type NodeListener } from '../mounts/node-listener.js';
export { matchCommand, runCommand } from '../mounts/slash-commands.js';
export type { CommandMatch, CommandOutcome, CommandSender } from '../mounts/slash-commands.js';
export type { Progress } from '../protocol/schemas/contributions.js';
export type { BusEvent } from '../protocol/bus-event.js';
export type { Clock } from '../protocol/clock.js';
export { PillionError, type ErrorCode, type ErrorJson } from '../protocol/errors.js';
export type { LaunchSpec } from '../protocol/manifest-format.js';
export { parseJson } from '../protocol/json.js';
export { plainText } from '../protocol/plain-text.js';
export { visibleText } from '../protocol/visible-text.js';
export type {
  Chunk,
  Message,
  ModelDescriptor,
  ModelRequest,
  ModelRequestInput,
  ToolCall,
  Usage,
} from '../protocol/schemas/provider.js';
export type { AuditOptions } from '../services/audit-log.js';
export type { AuditRecord } from '../services/audit-records.js';
export { implementService } from '../services/service-handlers.js';
export type { ServiceContext, ServiceHandlers, ServiceImplementation } from '../services/service-handlers.js';
export type {
  ChangeOptions,
  Checkpoint,
  FileInfo,
  FolderEntry,
  RewindConflict,
  RewindOptions,
  RewindReport,
  ScopedWorkspace,
  Workspace,
  WorkspaceFiles,
  WorkspaceRun,
  WriteOptions,
} from '../services/workspace/api.js';
export type { HostProvider, HostProviderContext } from '../streams/host-provider.js';
export type { ModelStream } from '../streams/model-stream.js';
export type { FormField } from '../protocol/schemas/ui.js';
export type { FieldValues, Question, Surface, UiEvent } from '../ui/events.js';
