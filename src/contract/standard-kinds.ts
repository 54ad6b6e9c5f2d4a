import { services } from './kinds/background-services.js';
import { channels } from './kinds/channels.js';
import { cliCommands } from './kinds/cli-commands.js';
import { commands } from './kinds/commands.js';
import { contextEngines } from './kinds/context-engines.js';
import { gatewayMethods } from './kinds/gateway-methods.js';
import { httpRoutes } from './kinds/http-routes.js';
import { memory } from './kinds/memory.js';
import { prompts } from './kinds/prompts.js';
import { providerSetup } from './kinds/provider-setup.js';
import { resources } from './kinds/resources.js';
import { reviewProviders } from './kinds/review-providers.js';
import { agents, skills } from './kinds/skills.js';
import { tools } from './kinds/tools.js';

/** The kinds that a host has unless it names others. */
export const standardKinds = {
  tools,
  prompts,
  resources,
  skills,
  agents,
  commands,
  cliCommands,
  services,
  httpRoutes,
  gatewayMethods,
  reviewProviders,
  channels,
  providerSetup,
  memory,
  contextEngines,
};

export type StandardKinds = typeof standardKinds;
