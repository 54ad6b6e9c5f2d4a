import * as z from 'zod/mini';
import { defineKind } from '../kind.js';
import { name, optionalNames, optionalText } from '../schemas/primitives.js';
import { description, identifier, optionalShownText } from './shown-text.js';

const yes = z._default(z.boolean(), true);
const descriptor = z.strictObject({
  /** Its id may have its plugin's name before this, as in `review:security`. */
  name: identifier,
  /** When to use it. */
  description,
  argumentHint: optionalShownText,
  /** The tools that it says it needs, in its author's terms. They grant nothing. */
  tools: optionalNames,
  model: optionalText,
  /** Whether a model may choose it. */
  modelInvocable: yes,
  /** Whether a person may. */
  userInvocable: yes,
});
const text = z.looseObject({ text: z.string(), folder: optionalText });

function instructions(noun: string) {
  return defineKind({
    noun,
    descriptor,
    operations: {
      /** Its text, with the arguments filled in. */
      get: { input: z.prefault(z.strictObject({ args: z._default(z.string(), '') }), {}), output: text },
      /** A file that its text refers to, by the path from its folder. */
      read: { input: z.strictObject({ path: name }), output: text, optional: true },
    },
    defaultOperation: 'get',
    conflicts: { aliases: (it) => (it.name === it.id ? [] : [it.name]) },
  });
}

/** Instructions that a model is given when a task calls for them. */
export const skills = instructions('skill');

/** The system prompts of subagents, which a host may run. */
export const agents = instructions('agent');
