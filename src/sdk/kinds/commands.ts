import type { CommandInput, CommandReply } from '../../contract/kinds/commands.js';
import type { Registration } from '../contributions.js';
import type { Awaitable, Context } from '../types.js';

export interface Command {
  readonly description?: string;
  readonly aliases?: readonly string[];
  /** Without it, a line that has more than the name is not this command. */
  readonly acceptsArgs?: boolean;
  /** Only a sender whom the host has authorized may run it. Default: true. */
  readonly requireAuth?: boolean;
  /** By chat platform: the name to register in that platform's own menu. */
  readonly nativeNames?: Readonly<Record<string, string>>;
  /** A string is the reply's text. */
  run(input: CommandInput, ctx: Context): Awaitable<string | CommandReply | void>;
}

export function registerCommand(command: Command): Registration {
  if (typeof command.run !== 'function') return { ...command };
  const run = async (input: CommandInput, ctx: Context) => {
    const reply = await command.run(input, ctx);
    return typeof reply === 'string' ? { text: reply } : (reply ?? {});
  };
  return { ...command, run };
}
