export type { StandardHooks } from '../contract/standard-hooks.js';
export type { BusEvent } from '../contract/bus-event.js';
export { type ErrorCode, PillionError } from '../base/errors.js';
export type {
  Chunk,
  Message,
  ModelRequest,
  ToolCall,
  ToolSchema,
  Usage,
} from '../contract/schemas/provider.js';
export type { FormField, SurfacePayload } from '../contract/schemas/ui.js';
export type { BackgroundService } from '../sdk/kinds/background-services.js';
export type { Channel, ChannelContext } from '../sdk/kinds/channels.js';
export type { CliCommand, CliContext } from '../sdk/kinds/cli-commands.js';
export type { Command } from '../sdk/kinds/commands.js';
export type { ContextEngine, Memory } from '../sdk/kinds/exclusive.js';
export { GatewayError, type GatewayContext, type GatewayMethod } from '../sdk/kinds/gateway-methods.js';
export type { HttpRoute } from '../sdk/kinds/http-routes.js';
export type { Prompt } from '../sdk/kinds/prompts.js';
export type { AuthContext, AuthMethod, ProviderSetup } from '../sdk/kinds/provider-setup.js';
export type { Resource } from '../sdk/kinds/resources.js';
export { defineTool, type Tool } from '../sdk/kinds/tools.js';
export { serve } from '../sdk/serve.js';
export type { State } from '../sdk/state.js';
export type {
  Action,
  ActionHandler,
  Answer,
  Context,
  Contributed,
  EventHandler,
  Extension,
  FormHandler,
  Interceptor,
  Interceptors,
  Log,
  Observer,
  Observers,
  Provider,
  Setup,
  StateSchema,
  StreamContext,
} from '../sdk/types.js';
export type { QuestionOptions, Ui } from '../sdk/ui.js';
export type { Workspace } from '../sdk/workspace.js';
export type { FileInfo, FolderEntry } from '../contract/workspace.js';
