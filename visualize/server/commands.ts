import * as z from 'zod/mini';
import { PillionError } from '../../src/base/errors.js';
import { debuggerCommands, isForDebugger } from '../debugger/commands.js';
import type { Debugger } from '../debugger/debugger.js';
import type { AnyHost, Recorder } from '../recorder/recorder.js';
import type { ServerMessage } from '../records.js';

type Result = Extract<ServerMessage, { type: 'result' }>;

/** Carries out a command from the page. It never rejects. */
export type Commander = (message: { readonly id: number }) => Promise<Result>;

const addressed = { scope: z.optional(z.string()), extension: z.string() };
const command = z.discriminatedUnion('type', [
  ...debuggerCommands,
  z.object({ type: z.literal('reload') }),
  z.object({ type: z.literal('restart'), extension: z.string() }),
  z.object({
    type: z.literal('ui.action'),
    ...addressed,
    action: z.string(),
    args: z.optional(z.record(z.string(), z.string())),
  }),
  z.object({
    type: z.literal('ui.submit'),
    ...addressed,
    surface: z.string(),
    values: z.record(z.string(), z.unknown()),
  }),
]);

export const refuseAll: Commander = async ({ id }) => ({
  type: 'result',
  id,
  ok: false,
  error: {
    code: 'INSPECTOR_READ_ONLY',
    message: 'This inspector is read-only.',
    hint: 'To change anything, inspect a running host without the readOnly option.',
  },
});

export function commanderOf(host: AnyHost, recorder: Recorder, debug: Debugger): Commander {
  const { sanitizer } = recorder;

  async function run(message: unknown): Promise<unknown> {
    const { data, error } = command.safeParse(message);
    if (!data) {
      throw new PillionError('INVALID_PARAMS', {
        message: `The command is not valid: see its "${error.issues[0]?.path.join('.')}".`,
        hint: 'Load the page again: it may be from another version.',
      });
    }
    if (isForDebugger(data)) return debug.obey(data);
    if (data.type === 'reload' || data.type === 'restart') {
      const report = await host.reload(data.type === 'restart' ? { force: [data.extension] } : {});
      return { ...report, failed: sanitizer.errorsOf(report.failed) };
    }
    const scope = data.scope && recorder.scopeCalled(data.scope);
    if (data.type === 'ui.submit') {
      const key = `${data.extension}:${data.surface}`;
      return host.ui.submit(key, recorder.valuesFor(key, data.values), { scope });
    }
    const result = await host.ui.invoke(`/${data.extension}:${data.action}`, { scope, args: data.args });
    return { ...result, message: result.message && sanitizer.redactShown(result.message) };
  }

  return async (message) => {
    const { id } = message;
    try {
      return { type: 'result', id, ok: true, value: await run(message) };
    } catch (thrown) {
      const [failure] = sanitizer.errorsOf([{ error: errorJsonOf(thrown) }]);
      return { type: 'result', id, ok: false, error: failure!.error };
    } finally {
      // What a command did need not wait for the next batch. It may still reach the page after the result.
      recorder.flush();
    }
  };
}

/** By name, because the host may come from another copy of this package. */
function errorJsonOf(thrown: unknown) {
  if (thrown instanceof Error && thrown.name === 'PillionError') return (thrown as PillionError).toJSON();
  return new PillionError('INSPECTOR_UNAVAILABLE', {
    message: `The command failed: ${thrown instanceof Error ? thrown.message : String(thrown)}`,
    hint: 'Try again.',
  }).toJSON();
}
