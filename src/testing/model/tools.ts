import * as z from 'zod/mini';
import type { Kind, Kinds } from '../../contract/kind.js';
import { defineToolPoint } from '../../contract/kinds/tool-points.js';
import { tools } from '../../contract/kinds/tools.js';
import type { AnyScript, FakeContext } from '../fake-script.js';
import type { Failure, ToolResult } from '../oracle/work.js';
import { CALL_TIMEOUT_MS, signed, trail, type Trail } from './cast.js';
import type { HeldPin, Simulation } from './simulation.js';
import { addNote } from './state.js';

// Tools of a kind of their own, with points of their own: the host's `permit` and hooks see none of the model's calls.
const TOOLS = 'pillion-testing-tools';
const BEFORE = 'pillion-testing.before';
const AFTER = 'pillion-testing.after';

const point = { payload: trail, observers: false, timeoutMs: CALL_TIMEOUT_MS };
export const toolPoints = {
  [BEFORE]: defineToolPoint({
    ...point,
    tool: {
      stage: 'before',
      payload: ({ args }) => ({ trail: args.trail as number[] }),
      apply: ({ args }, payload) => ({ args: { ...args, ...payload } }),
    },
  }),
  [AFTER]: defineToolPoint({
    ...point,
    tool: {
      stage: 'after',
      payload: ({ result }) => ({ trail: (result?.trail ?? []) as number[] }),
      apply: ({ result, error }, payload) => (result && !error ? { result: { ...result, ...payload } } : {}),
    },
  }),
};

/** The host's kinds, whose calls pass none of the model's points, and the model's tools, which pass no others. */
export function withToolKind(kinds: Kinds): Kinds {
  const apart = ({ passes, ...kind }: Kind): Kind => ({
    ...kind,
    ...(passes && { passes: (...given) => passes(...given).filter((name) => !(name in toolPoints)) }),
  });
  const input = z.extend(trail, { writes: z.boolean() });
  const run = { input, output: tools.operations.run.output, timeoutMs: CALL_TIMEOUT_MS };
  return {
    ...Object.fromEntries(Object.entries(kinds).map(([name, kind]) => [name, apart(kind)])),
    [TOOLS]: { ...(tools as Kind), operations: { run }, conflicts: {}, passes: () => [BEFORE, AFTER] },
  };
}

/** It has a tool under its own name, and signs every tool's arguments and result with its pid. */
export function withTool(script: AnyScript, simulation: () => Simulation): AnyScript {
  const run = async ({ trail: before, writes }: Trail & { writes: boolean }, context: FakeContext) => {
    await simulation().serve(context, before);
    if (writes && !context.signal.aborted) await addNote(simulation(), context);
    return { content: [], before, ranIn: context.process.pid, trail: [] };
  };
  return {
    ...script,
    intercept: { ...script.intercept, [BEFORE]: signed, [AFTER]: signed },
    contributes: { ...script.contributes, [TOOLS]: { [script.name]: { run } } },
  };
}

/** @param how Whether the tool keeps the call until `finish`, and whether it writes to its state. */
export function callTool(
  simulation: Simulation,
  provider: string,
  how: { readonly held?: boolean; readonly writes?: boolean } = {},
  on?: HeldPin,
): void {
  const { work: rules } = simulation.oracle;
  const work = rules.begin('tool call', { ...how, provider, pin: on?.work });
  const input = { trail: [], writes: how.writes ?? false };
  const options = { meta: simulation.track(work) };
  const result: unknown = (on?.pin ?? simulation.host).invoke(TOOLS as 'tools', provider, input, options);
  (result as Promise<ToolResult>).then(
    (it) => rules.toolCalled(work, it),
    (error: Failure) => rules.failed(work, error),
  );
}
