import type { Registration } from '../contributions.js';
import type { Awaitable } from '../types.js';
import { registerBackgroundService, type BackgroundService } from './background-services.js';
import { registerChannel, type Channel } from './channels.js';
import { registerCliCommand, type CliCommand } from './cli-commands.js';
import { registerCommand, type Command } from './commands.js';
import { registerContextEngine, registerMemory, type ContextEngine, type Memory } from './exclusive.js';
import { registerGatewayMethod, type GatewayMethod } from './gateway-methods.js';
import { registerHttpRoute, type HttpRoute } from './http-routes.js';
import { registerPrompt, type Prompt } from './prompts.js';
import { registerProviderSetup, type ProviderSetup } from './provider-setup.js';
import { registerResource, type Resource } from './resources.js';
import { registerTool, type Tool } from './tools.js';

/** The options of `serve` for the standard kinds. Each holds definitions by id. */
export interface StandardContributions {
  /** Functions that the host, or its model, calls with checked arguments. */
  readonly tools?: Readonly<Record<string, Tool>>;
  /** Messages that a person picks and fills in, to send to a model. */
  readonly prompts?: Readonly<Record<string, Prompt>>;
  /** Documents for a model to read, by URI or by a template such as `notes://{id}`. */
  readonly resources?: Readonly<Record<string, Resource>>;
  /** Slash commands, which a person types as `/<name>`. */
  readonly commands?: Readonly<Record<string, Command>>;
  /** Commands of the host's command line. */
  readonly cliCommands?: Readonly<Record<string, CliCommand>>;
  /** Background work, which the host starts in this order after the cutover, and stops in reverse. */
  readonly services?: Readonly<Record<string, BackgroundService>>;
  /** By path, such as `/hook`. One that ends in `/*` also serves all below it. */
  readonly httpRoutes?: Readonly<Record<string, HttpRoute>>;
  /** Methods that the host offers to its own remote clients. */
  readonly gatewayMethods?: Readonly<Record<string, GatewayMethod>>;
  /** Ties to chat networks, which bring messages to the host and send its own. */
  readonly channels?: Readonly<Record<string, Channel>>;
  /** How a person signs in to a provider of models, and how the host finds it. */
  readonly providerSetup?: Readonly<Record<string, ProviderSetup>>;
  /** A long-term memory. A host has one in force. */
  readonly memory?: Readonly<Record<string, Memory>>;
  /** What decides which messages a model sees. A host has one in force. */
  readonly contextEngines?: Readonly<Record<string, ContextEngine>>;
}

/** Brings a definition into the general form. */
type Register<Definition> = (definition: Definition, id: string) => Awaitable<Registration>;

/** By kind, which is also the name of its option. */
export const shapes: {
  readonly [Kind in keyof StandardContributions]-?: Register<
    NonNullable<StandardContributions[Kind]>[string]
  >;
} = {
  tools: registerTool,
  prompts: registerPrompt,
  resources: registerResource,
  commands: registerCommand,
  cliCommands: registerCliCommand,
  services: registerBackgroundService,
  httpRoutes: registerHttpRoute,
  gatewayMethods: registerGatewayMethod,
  channels: registerChannel,
  providerSetup: registerProviderSetup,
  memory: registerMemory,
  contextEngines: registerContextEngine,
};
