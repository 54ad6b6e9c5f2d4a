import type { Completion, CompletionInput } from '../../contract/kinds/completion.js';
import type { PromptResult } from '../../contract/kinds/prompts.js';
import type { Registration } from '../contributions.js';
import type { Awaitable, Context } from '../types.js';
import { membersOf } from './members.js';

/** Suggests values while a person types, the best first. */
export type Completer = (input: CompletionInput, ctx: Context) => Awaitable<readonly string[] | Completion>;

export interface Prompt {
  readonly label?: string;
  readonly description?: string;
  readonly arguments?: readonly {
    readonly name: string;
    readonly label?: string;
    readonly description?: string;
    readonly required?: boolean;
  }[];
  /** A string is one message of the user's. */
  get(args: Record<string, string>, ctx: Context): Awaitable<string | PromptResult>;
  readonly complete?: Completer;
}

export function registerPrompt(prompt: Prompt): Registration {
  const members = membersOf(prompt, ['label', 'description', 'arguments', 'get', 'complete']);
  if (typeof members.get !== 'function') return members;
  return {
    ...members,
    ...completing(members),
    async get(args: Record<string, string>, ctx: Context) {
      const got = await members.get(args, ctx);
      return typeof got === 'string'
        ? { messages: [{ role: 'user', content: { type: 'text', text: got } }] }
        : got;
    },
  };
}

export function completing({ complete }: { readonly complete?: Completer }): Registration {
  if (typeof complete !== 'function') return {};
  return {
    async complete(input: CompletionInput, ctx: Context) {
      const values = await complete(input, ctx);
      return Array.isArray(values) ? { values } : values;
    },
  };
}
