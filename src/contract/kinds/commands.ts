import * as z from 'zod/mini';
import { PillionError } from '../../base/errors.js';
import { plainText } from '../../base/plain-text.js';
import { optionalNames, optionalText } from '../schemas/primitives.js';
import { defineKind } from '../kind.js';
import { authorized, requireAuthorized } from './authorization.js';
import { description } from './shown-text.js';

/** The slash commands that a host keeps for itself, unless its `reserved` option names others. */
export const reservedCommands: readonly string[] = Object.freeze(
  `activation allowlist bash btw commands compact config context debug elevated exec help kill model models new
  queue reasoning reset restart send skill status steer stop subagents tell think usage verbose whoami`.split(
    /\s+/,
  ),
);

/** A plugin's has the plugin's name before it, as in `review:security`. */
export const commandName = z
  .string()
  .check(
    z.regex(
      /^[a-z][\w-]{0,63}(?::[\w-]{1,64}){0,5}$/i,
      'must be a letter, then up to 63 letters, digits, dashes or underscores',
    ),
  );

const typed = z.string().check(z.overwrite(plainText));

/** Loose, so that a host can pass its own routing ids. */
const input = z.looseObject({
  /** All that follows the name, as one text. Nothing splits or expands it. */
  args: z._default(typed, ''),
  /** The whole line, if there was one. */
  line: z.optional(typed),
  authorized,
  senderId: optionalText,
  channel: optionalText,
});
export type CommandInput = z.output<typeof input>;

const reply = z.looseObject({
  text: z.optional(z.string()),
  /** The text is for the model, as the sender's next message. */
  isPrompt: z.optional(z.boolean()),
});
export type CommandReply = z.output<typeof reply>;

export const commands = defineKind({
  noun: 'command',
  descriptor: z.strictObject({
    name: commandName,
    description,
    aliases: z._default(z.array(commandName), () => []),
    acceptsArgs: z._default(z.boolean(), false),
    requireAuth: z._default(z.boolean(), true),
    /** By chat platform: the name to register in that platform's own menu. */
    nativeNames: z.optional(z.record(z.string(), commandName)),
  }),
  idField: 'name',
  operations: { run: { input: z.prefault(input, {}), output: reply } },
  options: z.strictObject({ reserved: optionalNames }),
  conflicts: {
    normalize: (name) => name.toLowerCase(),
    aliases: ({ aliases }) => aliases,
    reserved: ({ reserved = reservedCommands }) => reserved,
  },
  async around({ input: given, proceed, show }) {
    const replied = (await proceed(given)) as CommandReply;
    return replied.text === undefined ? replied : { ...replied, text: show(replied.text) };
  },
  authorize({ contribution, input: given }) {
    if (contribution.requireAuth) requireAuthorized('command', contribution, given);
    if (contribution.acceptsArgs || (given as CommandInput).args === '') return;
    throw new PillionError('INVALID_PAYLOAD', {
      message: `The command "${contribution.id}" takes no arguments.`,
      hint: 'Leave input.args out, or give the command acceptsArgs: true. The extension was not called.',
    });
  },
});
