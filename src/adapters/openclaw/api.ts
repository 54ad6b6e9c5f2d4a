import { homedir } from 'node:os';
import { resolve } from 'node:path';
import type { Registration } from '../../sdk/contributions.js';
import type { Awaitable } from '../../sdk/types.js';
import { Hooks } from './hooks.js';
import type { Definition } from './import-plugin.js';
import { runtimeOf } from './runtime.js';
import type { Surroundings } from './surroundings.js';
import { toolsOf } from './tools.js';
import { PROBED } from './unsupported.js';

type Contributed = readonly (readonly [id: string, registration: Registration])[];

/** Each call that contributes: the kind that it adds to, and how its arguments become contributions. */
const calls: Record<
  string,
  { kind: string; map(this: void, surroundings: Surroundings, ...args: never[]): Awaitable<Contributed> }
> = {
  registerTool: { kind: 'tools', map: toolsOf },
};

/** Collects what a plugin registers through its `api`. */
export class Registrations {
  readonly #hooks: Hooks;
  readonly #made: { readonly call: string; readonly args: never[] }[] = [];
  #isClosed = false;

  constructor(private readonly surroundings: Surroundings) {
    this.#hooks = new Hooks(surroundings);
  }

  async take(definition: Definition, source: string): Promise<void> {
    const { id, kind, logger } = this.surroundings;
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
    for (const { call, args } of this.#made) {
      const { kind, map } = calls[call] as (typeof calls)[string];
      const ofKind = kinds.get(kind) ?? new Map<string, Registration>();
      kinds.set(kind, ofKind);
      for (const [id, registration] of await map(this.surroundings, ...args)) {
        if (!ofKind.has(id)) ofKind.set(id, registration);
        else this.surroundings.logger.error(`api.${call} was called twice for "${id}". The first stands.`);
      }
    }
    const contributes = Object.fromEntries(
      [...kinds].map(([kind, ofKind]) => [kind, Object.fromEntries(ofKind)]),
    );
    return { ...this.#hooks.offer(), contributes };
  }

  #api(definition: Definition, source: string): object {
    const { id, name, pluginVersion, description, config, pluginConfig, logger, workspaceDir } =
      this.surroundings;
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
      runtime: runtimeOf(this.surroundings),
      resolvePath: (path: string) => resolve(workspaceDir, path.trim().replace(/^~(?=$|[\\/])/, homedir)),
      on: whileOpen('on', this.#hooks.on.bind(this.#hooks)),
      registerHook: whileOpen('registerHook', this.#hooks.register.bind(this.#hooks)),
      ...Object.fromEntries(
        Object.keys(calls).map((call) => [
          call,
          whileOpen(call, (...args: never[]) => this.#made.push({ call, args })),
        ]),
      ),
    };
    // A later release's member is absent, so that a plugin can test for it. To call it is a TypeError with its name.
    const missed = new Set(PROBED);
    return new Proxy(api, {
      get(target, key) {
        if (typeof key === 'string' && !(key in target) && !missed.has(key)) {
          missed.add(key);
          logger.warn(`api.${key} is not supported: this host has OpenClaw's plugin API of March 2026.`);
        }
        return Reflect.get(target, key) as unknown;
      },
    });
  }
}
