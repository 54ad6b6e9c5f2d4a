import { toPillionError, type PillionError } from '../base/errors.js';
import { andThen } from '../base/validate.js';
import type { Invocation } from '../contract/kind.js';
import { addSkips, Interception } from './interception.js';
import { checkPayload } from './payload.js';
import { frozen, type Checked, type Invoke, type Target } from './target.js';
import { callTool } from './tool-call.js';
import { definedFields } from '../base/collections.js';

/** One invoke that does not stream: its input is checked, its kind may refuse it, and then it runs. */
export async function invokeOn(invoke: Invoke, input: unknown): Promise<unknown> {
  const { context, target, call } = invoke;
  const { authorize, around, isTool } = target.hosted.kind;
  const run = (checked: Checked) =>
    around ? around(invocationOf(invoke, checked)) : target.run(checked, call);
  const began = context.settings.clock.now();
  if (call.span) call.span.target = target.entry.listed;
  try {
    const output = await andThen(target.checkInput(input), (checked) => {
      authorize?.(invocationOf(invoke, checked));
      return isTool ? callTool(invoke, checked, run) : run(checked);
    });
    reportInvoke(invoke, began, 'completed');
    return output;
  } catch (thrown) {
    const error = asRefusal(thrown, target);
    reportInvoke(invoke, began, error.code === 'ABORTED' ? 'cancelled' : 'failed', error);
    throw error;
  }
}

/** What a kind's `authorize` and `around` are given. */
export function invocationOf(
  { context, target, call, options, skipped }: Invoke,
  given: Checked,
): Invocation {
  const { generation, sidecar } = target;
  let approved = given;
  // What a schema has given back need not fit that schema again.
  const checkOnce = (input: unknown) =>
    [given, approved].find(({ value }) => value === input) ?? target.checkInput(input);
  return {
    contribution: target.entry.listed,
    operation: target.operation,
    input: given.value,
    options: target.hosted.options,
    callOptions: options ?? {},
    scope: call.scope,
    meta: call.meta,
    check: async (input) => (approved = frozen(await checkOnce(input))).value,
    proceed: async (input) => andThen(checkOnce(input), (checked) => target.run(checked, call)),
    async intercept(point, value) {
      const route = generation.route(point);
      const payload = await checkPayload(route, value);
      if (call.failure) throw call.failure;
      const result = await new Interception(context, generation, route, payload, call).run();
      addSkips(skipped, result);
      return { ...result, isReplaced: result.payload !== payload.value };
    },
    conceal: (json) => sidecar?.conceal(json),
    show: (text) => sidecar?.instance?.output.show(text) ?? text,
  };
}

export function asRefusal(thrown: unknown, { what }: Target): PillionError {
  return toPillionError(thrown, 'CALL_BLOCKED', {
    doing: `The host did not let the call to ${what} through`,
    hint: "The kind's `authorize` or `around` threw.",
  });
}

export function reportInvoke(
  { context: { events, settings }, target, call, skipped }: Invoke,
  began: number,
  outcome: 'completed' | 'cancelled' | 'failed',
  error?: PillionError,
): void {
  if (!events.observed) return;
  const { hosted, entry, operation, generation } = target;
  const { scope, callId, progress } = call;
  events.emit({
    type: 'invoke.finished',
    kind: hosted.name,
    id: entry.listed.id,
    operation,
    extension: entry.listed.extension,
    generation: generation.number,
    durationMs: settings.clock.now() - began,
    outcome,
    ...definedFields({ chunks: progress?.chunks, scope, callId }),
    ...(skipped.length > 0 && { skipped }),
    ...(outcome === 'failed' && error && { error: error.toJSON() }),
  });
}
