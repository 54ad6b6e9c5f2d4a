import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Command } from 'commander';
import type { HookPoints } from '../../contract/hook-point.js';
import type { ContributionOf } from '../../contract/kind.js';
import type { ToolResult } from '../../contract/kinds/tools.js';
import type { StandardKinds } from '../../contract/standard-kinds.js';
import type { HostCalls } from '../../calls/api.js';
import { mountCliCommands } from '../commander/commander.js';
import { callGatewayMethod } from '../kinds/gateway.js';
import { createHttpHandler } from '../http/http-handler.js';
import { toNodeListener } from '../http/node-listener.js';

type Registry = Pick<HostCalls<HookPoints>, 'list' | 'find' | 'invoke'>;
type Listed<Name extends keyof StandardKinds> = ContributionOf<StandardKinds[Name]>;
type Fields = Readonly<Record<string, unknown>>;

export type LegacyViews = ReturnType<typeof legacyViews>;

/**
 * The lists of OpenClaw's plugin registry, for host code that was written against them. Nothing is stored: each
 * read projects what the host, or the pin, lists at that moment, and each function in an entry calls `invoke`.
 */
export function legacyViews(host: Registry) {
  const project = <Name extends keyof StandardKinds, Entry>(
    kind: Name,
    toEntry: (listed: Listed<Name>) => Entry,
  ) =>
    Object.freeze(
      (host.list(kind) as Listed<Name>[]).map((listed) =>
        Object.freeze({ pluginId: listed.extension, ...toEntry(listed) }),
      ),
    );
  return Object.freeze({
    get tools() {
      return project('tools', (tool) => ({
        names: Object.freeze([tool.name]),
        optional: tool.optional ?? false,
        factory: (context: Fields = {}) => toTool(host, tool, context),
      }));
    },
    get channels() {
      return project('channels', (channel) => ({ plugin: toChannel(host, channel) }));
    },
    /** A setup asks its questions through the host's own UI, so it is run with `authenticateProvider`. */
    get providers() {
      return project('providerSetup', (provider) => ({ provider }));
    },
    get commands() {
      return project('commands', (command) => ({ command: toCommand(host, command) }));
    },
    /** The host starts and stops them itself. */
    get services() {
      return project('services', (service) => ({ service }));
    },
    get httpRoutes() {
      return project('httpRoutes', ({ path, match, auth }) => ({
        path,
        match,
        auth,
        handler: toRouteHandler(host, auth),
      }));
    },
    get cliRegistrars() {
      return project('cliCommands', (command) => ({
        commands: Object.freeze([command.name]),
        register: ({ program }: { readonly program: Command }) => mount(host, command, program),
      }));
    },
    get gatewayHandlers() {
      const handlers = host.list('gatewayMethods').map(({ id }) => [id, toGatewayHandler(host, id)] as const);
      // Without a prototype, since a client names the method, and may name `constructor`.
      return Object.freeze(Object.assign(Object.create(null) as object, Object.fromEntries(handlers)));
    },
  });
}

function toTool(
  host: Registry,
  { name, label = name, description, parameters }: Listed<'tools'>,
  context: Fields,
) {
  // A plugin has these from its own process.
  const { config: _config, workspaceDir: _workspaceDir, ...caller } = context;
  const execute = (
    toolCallId: string,
    params: Fields,
    signal?: AbortSignal,
    onUpdate?: (partial: ToolResult) => unknown,
  ) =>
    host.invoke('tools', name, params, {
      signal,
      callId: toolCallId,
      meta: { ...caller, toolCallId },
      onProgress:
        onUpdate &&
        (({ message = '', ...details }) => onUpdate({ content: [{ type: 'text', text: message }], details })),
    });
  return { name, label, description, parameters, execute };
}

function toChannel(host: Registry, { id, meta, capabilities }: Listed<'channels'>) {
  const send = ({
    cfg: _config,
    replyToId,
    ...message
  }: Fields & { readonly to: string; readonly replyToId?: string }) =>
    host.invoke('channels', id, { ...message, replyTo: replyToId });
  return Object.freeze({
    id,
    meta,
    capabilities,
    outbound: Object.freeze({ sendText: send, sendMedia: send }),
  });
}

interface CommandContext extends Fields {
  readonly isAuthorizedSender: boolean;
  readonly args?: string;
  readonly commandBody?: string;
}

function toCommand(
  host: Registry,
  { name, description, acceptsArgs, requireAuth, nativeNames }: Listed<'commands'>,
) {
  const handler = ({ isAuthorizedSender, commandBody, config: _config, ...rest }: CommandContext) =>
    host.invoke('commands', name, { ...rest, authorized: isAuthorizedSender, line: commandBody });
  return Object.freeze({ name, description, acceptsArgs, requireAuth, nativeNames, handler });
}

/** As in OpenClaw, whoever calls the handler of a `gateway` route has checked the caller. It goes by the request's path. */
function toRouteHandler(host: Registry, auth: Listed<'httpRoutes'>['auth']) {
  return (req: IncomingMessage, res: ServerResponse) =>
    new Promise<boolean>((resolve) => {
      const listener = toNodeListener(createHttpHandler(host, { authenticate: () => auth === 'gateway' }));
      res.once('close', () => resolve(true));
      listener(req, res, () => resolve(false));
    });
}

function mount(host: Registry, command: Listed<'cliCommands'>, program: Command): void {
  const isMounted = (name: string) => program.commands.some((it) => it.name() === name);
  // A mount replaces the one before it, so it must include what other registrars have added.
  const listed = host.list('cliCommands').filter(({ name }) => name === command.name || isMounted(name));
  mountCliCommands({ ...host, list: (() => listed) as never }, program);
}

interface GatewayCall {
  readonly params?: unknown;
  readonly client?: unknown;
  respond(this: void, ok: boolean, payload?: unknown, error?: unknown): void;
}

function toGatewayHandler(host: Registry, name: string) {
  return async ({ params, client, respond }: GatewayCall) => {
    const answer = await callGatewayMethod(host, name, params, { client });
    if (answer.ok) respond(true, answer.payload);
    else respond(false, undefined, answer.error);
  };
}
