import type { ContributionOf } from '../../contract/kind.js';
import type { CommandInput, CommandReply, commands } from '../../contract/kinds/commands.js';
import type { ErrorJson, PillionError } from '../../base/errors.js';
import { checkOptionNames } from '../../base/option-names.js';
import { mountCallOptions, type HostWith, type MountCallOptions } from './host-with.js';

type CommandHost = HostWith<'commands'>;

export interface CommandMatch {
  readonly command: ContributionOf<typeof commands>;
  readonly args: string;
}

export interface CommandOutcome extends CommandMatch {
  readonly ok: boolean;
  /** For the sender. After a failure it says nothing of the cause. */
  readonly reply: CommandReply;
  /** For the host. */
  readonly error?: ErrorJson;
}

/** Who typed the line, and any ids of the host's own. Without `authorized: true` they may run only open commands. */
export type CommandSender = Partial<Pick<CommandInput, 'authorized' | 'senderId' | 'channel'>> &
  Readonly<Record<string, unknown>>;

/** The command that a line such as `/deploy prod` asks for. Nothing if the line is ordinary text to the extensions. */
export function matchCommand(host: CommandHost, line: string): CommandMatch | undefined {
  const [, name, args = ''] = /^\/([\w:-]+)(?:\s+([^]*))?$/.exec(line.trim()) ?? [];
  const command = name === undefined ? undefined : host.find('commands', name);
  return command && (command.acceptsArgs || args === '') ? { command, args } : undefined;
}

/** Runs the command that a line asks for, if any. A command that fails gives a reply too. */
export async function runCommand(
  host: CommandHost,
  line: string,
  sender: CommandSender = {},
  options?: MountCallOptions,
): Promise<CommandOutcome | undefined> {
  checkOptionNames('runCommand', options, mountCallOptions);
  const match = matchCommand(host, line);
  if (!match) return undefined;
  const { command, args } = match;
  try {
    const reply = await host.invoke('commands', command.id, { ...sender, args, line: line.trim() }, options);
    return { ...match, ok: true, reply };
  } catch (thrown) {
    const error = (thrown as PillionError).toJSON();
    const text =
      error.code === 'NOT_AUTHORIZED' ? `You may not run /${command.id}.` : `/${command.id} failed.`;
    return { ...match, ok: false, reply: { text }, error };
  }
}
