import { freeze } from 'immer';
import type { RequestOptions } from '../actors/sidecar/sidecar.js';
import { checkDescriptor } from '../manifest/contribution-check.js';
import type { HookPoints } from '../contract/hook-point.js';
import type { Kind } from '../contract/kind.js';
import { HOST, type OwnContribution } from '../generations/contributions.js';
import type { InvokeRequest } from '../ports/peer.js';
import { messageOf, PillionError } from '../base/errors.js';
import { jsonCopy } from '../base/json.js';
import { invalidOptions } from '../base/options.js';
import { WireError } from '../protocol/rpc/wire-errors.js';
import { Work, type Call } from '../ports/work.js';
import { describeFailure } from '../sdk/failures.js';
import { registerTool, type Tool } from '../sdk/kinds/tools.js';
import { toProgress } from '../sdk/progress.js';
import type { Context } from '../sdk/types.js';
import type { ScopedWorkspace } from '../contract/workspace.js';
import type { HostCalls } from '../calls/api.js';
import { callsWithin } from '../calls/pin.js';
import type { CallContext } from '../calls/context.js';
import type { Features } from '../ports/feature.js';
import type { Settings } from './options.js';

interface ToolHost {
  readonly settings: Settings;
  readonly calls: CallContext;
  readonly features: Pick<Features, 'extend'>;
}

/** What a tool of the host's own knows of its call. */
export interface HostToolContext extends Pick<
  Context,
  'signal' | 'scope' | 'meta' | 'callId' | 'progress' | 'workspaceRoot'
> {
  /** The host's calls, on this call's generation and in its scope. */
  readonly host: HostCalls<HookPoints>;
  /** In the call's scope. */
  readonly workspace: ScopedWorkspace;
}

// oxlint-disable-next-line no-explicit-any -- a JSON Schema gives the compiler nothing to go by
export type HostTool<Args = any> = Tool<Args, HostToolContext>;

type Run = (input: unknown, context: HostToolContext) => unknown;

/** Gives `run` the type of the arguments that `input` describes. */
export function defineTool<Args>(tool: HostTool<Args>): HostTool<Args> {
  return tool;
}

/** Checks the host's tools as an extension's are checked. Rejects with `INVALID_OPTIONS`. */
export function acceptHostTools(host: ToolHost): Promise<OwnContribution[]> {
  const { settings, calls } = host;
  const kind = settings.kinds.tools as Kind;
  const fault = (problem: string) => invalidOptions(`createHost: options.${problem}`);
  const warn = (problem: string) => calls.events.warn(fault(problem));
  return Promise.all(
    Object.entries(settings.tools).map(async ([id, tool]) => {
      const root = `tools["${id}"]`;
      const { run, ...fields } = await registerTool(tool, id, warn).catch((thrown: unknown) => {
        throw fault(describeFailure(thrown));
      });
      const checked = await checkDescriptor(kind, id, jsonCopy(fields, root), root);
      if (checked.problem !== undefined) throw fault(checked.problem);
      const { descriptor, inputChecks } = checked.value;
      for (const { warnings } of inputChecks.values()) for (const flaw of warnings) warn(`${root}: ${flaw}`);
      const listed = freeze({ ...descriptor, id, extension: HOST, operations: ['run'] }, true);
      return { kind: 'tools', listed, inputChecks, run: runInHost.bind(undefined, host, run as Run) };
    }),
  );
}

/** What `Sidecar.ask` is to an extension's tool: a deadline, an abort, and values that are copies. */
function runInHost(
  { settings, calls, features }: ToolHost,
  run: Run,
  request: InvokeRequest,
  { timeoutMs }: RequestOptions,
  call: Call,
): Promise<unknown> {
  if (call.failure) return Promise.reject(call.failure);
  const { inputJson = '{}', what } = request;
  const { scope, meta, callId } = call;
  const work = new Work(call, timeoutMs, settings.clock, () => timedOut(what, timeoutMs));
  const members: Partial<HostToolContext> = {
    scope,
    meta,
    callId,
    workspaceRoot: settings.workspaceRoot,
    get signal() {
      return work.signal;
    },
    get host() {
      return callsWithin(calls, call, [work]);
    },
    progress(given) {
      const progress = toProgress(given);
      if (!work.isFinished) call.onProgress?.(progress);
    },
  };
  const context = features.extend(members, () => ({ scope, signals: [work.signal] }));
  const answer = async () => {
    const { taps } = calls.machines;
    if (taps.size > 0) for (const tap of taps) await tap.beforeHostTool?.(request, work);
    return jsonCopy(await run(JSON.parse(inputJson), context), 'result');
  };
  return new Promise((resolve, reject) => {
    work.onAbandon = reject;
    answer().then(resolve, (thrown: unknown) => reject(failed(what, thrown)));
  }).finally(() => work.finish());
}

function failed(what: string, cause: unknown): PillionError {
  if (cause instanceof WireError && cause.reason === 'invalid_params') {
    return new PillionError('INVALID_PAYLOAD', {
      message: `The input for ${what} is not valid: ${messageOf(cause)}`,
      hint: "The tool's own schema refused the input, and its `run` was not called.",
    });
  }
  return new PillionError('EXTENSION_ERROR', {
    message: `The host failed at ${what}: ${describeFailure(cause)}`,
    hint: "The error is that of the host's own tool, and is the `cause` of this one.",
    cause,
  });
}

function timedOut(what: string, timeoutMs: number): PillionError {
  return new PillionError('CALL_TIMEOUT', {
    message: `The host did not answer ${what} within ${timeoutMs} ms.`,
    hint: "Its `ctx.signal` has aborted. If it only needs longer, raise the call's timeoutMs.",
    details: { timeoutMs },
  });
}
