import * as z from 'zod/mini';
import { defineHookPoint } from '../../contract/hook-point.js';
import { defineService } from '../../contract/service.js';
import type { HostOptions } from '../../host/options.js';
import { invalidOptions } from '../../base/options.js';
import type { AnyScript, FakeContext } from '../fake-script.js';
import type { Role } from '../oracle/ledger.js';

/** One of each kind that the promises tell apart. */
export const defaultCast: readonly AnyScript[] = [
  { name: 'guard', required: true },
  { name: 'model' },
  { name: 'addon', needs: ['model'] },
  { name: 'store', runtime: { stopFirst: true } },
];

// The model brings its own hook point, model and service, so that it works beside any host's.
export const TRAIL = 'pillion-testing.trail';
export const MODEL = 'pillion-testing/count';
export const CALL_TIMEOUT_MS = 5_000;
export const CHUNKS = 3;

/** The pids that a payload has passed. */
export const trail = z.strictObject({ trail: z.array(z.number()) });
export type Trail = z.output<typeof trail>;

export const signed = (payload: unknown, { process }: FakeContext) => ({
  decision: 'replace',
  replacement: { trail: [...(payload as Trail).trail, process.pid] },
});

export const trailPoint = defineHookPoint({
  payload: trail,
  observers: false,
  timeoutMs: CALL_TIMEOUT_MS,
});

export const effects = defineService({
  name: 'pillion-testing',
  methods: { have: { params: z.object({ pid: z.number(), inCall: z.boolean() }), result: z.null() } },
});

export interface Prompter {
  started(context: FakeContext): void;
  /** Resolves when the process may go on with the call or stream that it serves. */
  serving(context: FakeContext): Promise<void>;
}

/** The script, with what every extension in the model does besides: it signs each call and each chunk with its pid. */
export function withModelParts(script: AnyScript, prompter: Prompter): AnyScript {
  const finish = async (context: FakeContext) => {
    await prompter.serving(context);
    if (context.signal.aborted) return;
    await context.callService(effects.name, 'have', { pid: context.process.pid, inCall: true });
  };
  return {
    ...script,
    runtime: {
      ...script.runtime,
      capabilities: [...(script.runtime?.capabilities ?? []), effects.capability],
    },
    intercept: {
      ...script.intercept,
      async [TRAIL](payload, context) {
        await finish(context);
        return signed(payload, context);
      },
    },
    providers: {
      ...script.providers,
      [MODEL]: {
        async *stream(_, context) {
          for (let n = 0; n < CHUNKS; n++) {
            if (n === 1) await finish(context);
            yield { type: 'text', text: `${context.process.pid} ${n}` };
          }
        },
      },
    },
    start(context) {
      prompter.started(context);
      return script.start?.(context);
    },
  };
}

export function rolesOf(cast: readonly AnyScript[], restart: HostOptions['restart'] = {}): Role[] {
  const needsOf = (name: string, path: readonly string[]): string[] => {
    const script = cast.find((it) => it.name === name);
    if (!script || path.includes(name))
      throw invalidOptions(
        `checkReloads: "${path.at(-1)}" needs "${name}", which is missing or needs it in turn.`,
      );
    return (script.needs ?? []).flatMap((need) => [need, ...needsOf(need, [...path, name])]);
  };
  const marked = cast.filter(
    ({ required, runtime }) =>
      required || runtime?.required || (runtime?.replaces as unknown[] | undefined)?.length,
  );
  const required = new Set(marked.flatMap(({ name }) => [name, ...needsOf(name, [])]));
  return cast.map(({ name, runtime }) => ({
    name,
    required: required.has(name),
    stopFirst: runtime?.stopFirst === true,
    needs: needsOf(name, []),
    retried: restart.policy !== 'never' && runtime?.restart === undefined,
    restarted:
      (restart.policy ?? 'on-failure') === 'on-failure' && restart.maxRestarts !== 0 && !runtime?.restart,
  }));
}
