export { callbackService } from '../contract/callback-service.js';
export { clientService } from '../contract/client-service.js';
export { defineHookPoint } from '../contract/hook-point.js';
export type {
  Decision,
  Fold,
  HookPoint,
  HookPointOptions,
  HookPoints,
  OutcomeOf,
  PayloadInputOf,
  PayloadOf,
} from '../contract/hook-point.js';
export { defineKind } from '../contract/kind.js';
export type {
  Callback,
  CallbackContext,
  ConflictRule,
  Contribution,
  ContributionOf,
  Invocation,
  Kind,
  Kinds,
  Operation,
} from '../contract/kind.js';
export type { ServiceStatus } from '../contract/kinds/background-services.js';
export type {
  InboundContext,
  InboundMessage,
  InboundMessageInput,
  OutboundMessage,
  SendReceipt,
} from '../contract/kinds/channels.js';
export type { CliInput, CliResult } from '../contract/kinds/cli-commands.js';
export { reservedCommands, type CommandInput, type CommandReply } from '../contract/kinds/commands.js';
export type { GatewayAnswer } from '../contract/kinds/gateway-methods.js';
export type { HttpInput, HttpResult } from '../contract/kinds/http-routes.js';
export type { Recollection } from '../contract/kinds/memory.js';
export type { PromptResult } from '../contract/kinds/prompts.js';
export type { AuthRequest, AuthResult, Credential } from '../contract/kinds/provider-setup.js';
export type { ResourceResult } from '../contract/kinds/resources.js';
export type { ReviewComment } from '../contract/kinds/review-providers.js';
export { defineToolPoint, type ToolPassing } from '../contract/kinds/tool-points.js';
export type { ToolResult } from '../contract/kinds/tools.js';
export { defineService } from '../contract/service.js';
export type { Service, ServiceClient, ServiceMethod } from '../contract/service.js';
export { standardHooks, type StandardHooks } from '../contract/standard-hooks.js';
export { standardKinds, type StandardKinds } from '../contract/standard-kinds.js';
