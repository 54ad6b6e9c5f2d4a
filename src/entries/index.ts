export { createProcessLauncher } from '../actors/process/launcher.js';
export type { Launcher, ProcessExit, SidecarProcess } from '../actors/process/launcher.js';
export type { RestartOptions } from '../ports/descriptor.js';
export { normalizeProviderId, parseModelRef, type ModelRef } from '../contract/kinds/provider-ids.js';
export { standardHooks, type StandardHooks } from '../contract/standard-hooks.js';
export { standardKinds, type StandardKinds } from '../contract/standard-kinds.js';
export type { McpEntry, McpFileEntry, McpHostOptions } from '../dialects/mcp/options.js';
export type { ExtensionEntry } from '../generations/member.js';
export type { ListedModel } from '../generations/models.js';
export type { ReloadPlan } from '../reload/report.js';
export type { ReloadReport } from '../contract/reload-report.js';
export type { ActionOptions, HostUi, UiAction } from '../features/ui/api.js';
export type {
  ActionResult,
  ExtensionSnapshot,
  Host,
  HostSnapshot,
  ReloadOptions,
  SnapshotOptions,
} from '../host/api.js';
export type { HostCalls, Pin } from '../calls/api.js';
export type {
  CallOptions,
  InterceptOptions,
  InterceptResult,
  InvokeOptions,
  StreamOptions,
} from '../contract/calls.js';
export { createHost } from '../host/create-host.js';
export type { HostEvent } from '../ports/events.js';
export { defineTool, type HostTool, type HostToolContext } from '../host/host-tools.js';
export type { ExtensionLimits, RunSettings, SandboxOptions, ProcessUsage } from '../ports/run-settings.js';
export type { HealthOptions, Timeouts } from '../ports/settings.js';
export type { HostOptions, WorkspaceOptions } from '../host/options.js';
export type { UiOptions } from '../features/ui/api.js';
export type { SidecarState } from '../machines/sidecar.js';
export {
  mountCliCommands,
  type CliMount,
  type CliMountOptions,
} from '../integrations/commander/commander.js';
export { mergeConfigPatch, withDefaultModel } from '../integrations/kinds/config-patch.js';
export { inForce, type InForce } from '../integrations/kinds/in-force.js';
export {
  authenticateProvider,
  discoverProviders,
  notifyModelSelected,
  providerChoices,
} from '../integrations/kinds/provider-setup.js';
export type {
  DiscoveryOptions,
  DiscoveryOutcome,
  ProviderAuthOutcome,
  ProviderChoice,
} from '../integrations/kinds/provider-setup.js';
export { callGatewayMethod, type GatewayCallOptions } from '../integrations/kinds/gateway.js';
export {
  createHttpHandler,
  type HttpHandler,
  type HttpHandlerOptions,
} from '../integrations/http/http-handler.js';
export { toNodeListener, type NodeListener } from '../integrations/http/node-listener.js';
export { matchCommand, runCommand } from '../integrations/kinds/slash-commands.js';
export type { CommandMatch, CommandOutcome, CommandSender } from '../integrations/kinds/slash-commands.js';
export type { Progress } from '../contract/schemas/contributions.js';
export type { BusEvent } from '../contract/bus-event.js';
export type { Clock } from '../base/clock.js';
export { PillionError, type ErrorCode, type ErrorJson } from '../base/errors.js';
export type { LaunchSpec } from '../ports/format.js';
export { parseJson } from '../base/json.js';
export { plainText } from '../base/plain-text.js';
export { visibleText } from '../base/visible-text.js';
export type {
  Chunk,
  Message,
  ModelDescriptor,
  ModelRequest,
  ModelRequestInput,
  ToolCall,
  Usage,
} from '../contract/schemas/provider.js';
export type { AuditOptions } from '../features/audit/log.js';
export type { AuditRecord } from '../features/audit/records.js';
export { implementService } from '../calls/service-handlers.js';
export type { ServiceContext, ServiceHandlers, ServiceImplementation } from '../calls/service-handlers.js';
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
} from '../contract/workspace.js';
export type { HostProvider, HostProviderContext } from '../contract/host-provider.js';
export type { ModelStream } from '../calls/model-stream.js';
export type { FormField } from '../contract/schemas/ui.js';
export type { FieldValues, Question, Surface, UiEvent } from '../contract/ui-events.js';
