import { registerCommand } from '../../../sdk/kinds/commands.js';
import { backedBy, pick, type Contributed, type Fields, type Deps } from './deps.js';

interface PluginCommand {
  readonly name: string;
  readonly description?: string;
  readonly acceptsArgs?: boolean;
  readonly requireAuth?: boolean;
  readonly nativeNames?: Readonly<Record<string, string>>;
  readonly handler: (context: Fields) => Promise<Fields | string | undefined>;
}

export function commandsOf({ config }: Deps, command: PluginCommand): Contributed[] {
  const id = String(command.name ?? '').trim();
  const registration = registerCommand({
    ...pick(command, 'description', 'acceptsArgs', 'requireAuth', 'nativeNames'),
    run: backedBy(command.handler, ({ args, line, authorized, channel = '', ...routing }) =>
      command.handler({
        ...routing,
        channel,
        isAuthorizedSender: authorized,
        args: args || undefined,
        commandBody: line ?? `/${id} ${args}`.trim(),
        config,
      }),
    ),
  });
  return [{ id, registration }];
}
