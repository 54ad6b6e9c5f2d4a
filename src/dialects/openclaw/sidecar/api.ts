import { resolve } from 'node:path';
import type { StandardKinds } from '../../../contract/standard-kinds.js';
import type { Registration } from '../../../sdk/contributions.js';
import { describeFailure } from '../../../sdk/failures.js';
import type { Awaitable } from '../../../sdk/types.js';
import { channelsOf } from './channels.js';
import { cliCommandsOf } from './cli-commands.js';
import { commandsOf } from './commands.js';
import { contextEnginesOf } from './context-engines.js';
import { gatewayMethodsOf } from './gateway-methods.js';
import { Hooks } from './hooks.js';
import { httpRoutesOf } from './http-routes.js';
import type { Definition } from './import-plugin.js';
import { providersOf } from './providers.js';
import { runtimeOf } from './runtime.js';
import { servicesOf } from './services.js';
import type { Contributed, Deps } from './deps.js';
import { toolsOf } from './tools.js';
import { partOf } from './unsupported.js';
import { expandTilde } from '../../../base/home.js';

interface Mapping {
  readonly kind: keyof StandardKinds;
  map(this: void, deps: Deps, ...args: never[]): Awaitable<readonly Contributed[]>;
}

/** Each call that contributes: the kind that it adds to, and how its arguments become contributions. */
const mappings: Record<string, Mapping> = {
  registerTool: { kind: 'tools', map: toolsOf },
  registerCommand: { kind: 'commands', map: commandsOf },
  registerCli: { kind: 'cliCommands', map: cliCommandsOf },
  registerService: { kind: 'services', map: servicesOf },
  registerHttpRoute: { kind: 'httpRoutes', map: httpRoutesOf },
  registerGatewayMethod: { kind: 'gatewayMethods', map: gatewayMethodsOf },
  registerChannel: { kind: 'channels', map: channelsOf },
  registerProvider: { kind: 'providerSetup', map: providersOf },
  registerContextEngine: { kind: 'contextEngines', map: contextEnginesOf },
};

/** Collects what a plugin registers through its `api`. */
export class Registrations {
  readonly #hooks: Hooks;
  readonly #made: { readonly call: string; readonly args: never[] }[] = [];
  #isClosed = false;

  constructor(private readonly deps: Deps) {
    this.#hooks = new Hooks(deps);
  }

  async take(definition: Definition, source: string): Promise<void> {
    const { id, kind, logger } = this.deps;
    if (definition.id !== undefined && definition.id !== id)
      throw new Error(
        `${source} exports the id ${JSON.stringify(definition.id)}, and its manifest says "${id}".`,
      );
    if (definition.kind !== undefined && definition.kind !== kind)
      logger.warn(
        `${source} exports the kind ${JSON.stringify(definition.kind)}, but only the manifest's counts.`,
      );
    await definition.register(this.#api(definition, source));
  }

  /** All of it, as `setup` returns it. */
  async close() {
    this.#isClosed = true;
    const kinds = new Map<string, Map<string, Registration>>();
    // A memory plugin works through its tools and hooks. This only takes the one place that there is.
    if (this.deps.kind === 'memory') kinds.set('memory', new Map([[this.deps.id, {}]]));
    for (const { call, args } of this.#made) {
      const { kind, map } = mappings[call] as Mapping;
      const ofKind = kinds.get(kind) ?? new Map<string, Registration>();
      kinds.set(kind, ofKind);
      // As in OpenClaw, a refused registration leaves the rest of the plugin loaded.
      const refuse = (why: string) => this.deps.logger.error(`A call of api.${call} is left out: ${why}`);
      try {
        for (const { id, registration, replaces } of await map(this.deps, ...args)) {
          if (replaces || !ofKind.has(id)) ofKind.set(id, registration);
          else refuse(`the plugin has registered "${id}" before.`);
        }
      } catch (thrown) {
        refuse(describeFailure(thrown));
      }
    }
    const contributes = Object.fromEntries(
      [...kinds].map(([kind, ofKind]) => [kind, Object.fromEntries(ofKind)]),
    );
    return { ...this.#hooks.offer(), contributes };
  }

  #api(definition: Definition, source: string): object {
    const { id, name, pluginVersion, description, config, pluginConfig, logger, workspaceDir } = this.deps;
    const whileOpen =
      <Args extends unknown[]>(call: string, take: (...args: Args) => unknown) =>
      (...args: Args) => {
        if (this.#isClosed)
          throw new Error(
            `api.${call} was called after register had ended. What a plugin offers is fixed at its start.`,
          );
        take(...args);
      };
    const api = {
      id,
      name: definition.name ?? name,
      version: definition.version ?? pluginVersion,
      description: definition.description ?? description,
      source,
      config,
      pluginConfig,
      logger,
      runtime: runtimeOf(this.deps),
      resolvePath: (path?: string) => (path?.trim() ? resolve(workspaceDir, expandTilde(path.trim())) : ''),
      on: whileOpen('on', this.#hooks.on.bind(this.#hooks)),
      registerHook: whileOpen('registerHook', this.#hooks.register.bind(this.#hooks)),
      ...Object.fromEntries(
        Object.keys(mappings).map((call) => [
          call,
          whileOpen(call, (...args: never[]) => this.#made.push({ call, args })),
        ]),
      ),
    };
    return partOf('api', api, logger);
  }
}
