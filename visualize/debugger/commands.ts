import * as z from 'zod/mini';
import type { DebuggerCommand, Fault } from './types.js';

const name = z.string().check(z.minLength(1), z.maxLength(512));
const id = z.number();
const place = z.discriminatedUnion('type', [
  z.object({ type: z.literal('state'), chart: name, state: name }),
  z.object({
    type: z.literal('transition'),
    chart: name,
    transitions: z.array(name).check(z.minLength(1), z.maxLength(64)),
  }),
  z.object({ type: z.literal('point'), point: name }),
  z.object({ type: z.literal('tool'), tool: name }),
]);

export const debuggerCommands = [
  z.object({ type: z.literal('break.set'), place, extension: z.optional(name) }),
  z.object({ type: z.literal('break.remove'), breakpoint: id }),
  z.object({ type: z.literal('break.step'), held: id }),
  z.object({ type: z.literal('break.continue'), held: z.optional(id) }),
  // It is checked where it is injected.
  z.object({ type: z.literal('fault.inject'), fault: z.custom<Fault>() }),
  z.object({ type: z.literal('fault.undo'), fault: id }),
  z.object({ type: z.literal('debugger.reset') }),
] as const;

export function isForDebugger(command: object): command is DebuggerCommand {
  const { type } = command as { type?: unknown };
  return debuggerCommands.some(({ shape }) => shape.type.safeParse(type).success);
}
