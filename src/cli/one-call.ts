import type { HookPoints } from '../contract/hook-point.js';
import type { Kinds } from '../contract/kind.js';
import type { CallOptions } from '../contract/calls.js';
import { PillionError, reworded, type ErrorCode } from '../base/errors.js';
import type { ModelRequestInput } from '../contract/schemas/provider.js';
import { plainText } from '../base/plain-text.js';
import { ModelStream } from '../calls/model-stream.js';
import { exitCodes } from './command.js';
import { parseJson } from './inputs.js';
import type { LocalHost } from './local-host.js';
import { hasReader, print, printJson, tell, tellError } from './terminal.js';

export interface CallRequest extends CallOptions {
  /** A hook point, a model's ref, or a contribution as `<kind>/<id>`, with `#<operation>` if need be. */
  readonly target: string;
  readonly payload: string | undefined;
  readonly json: boolean;
}

interface Contract {
  readonly hooks: HookPoints;
  readonly kinds: Kinds;
}

/** The host's own hints for these speak of its methods and options. */
const hints: Partial<Record<ErrorCode, string>> = {
  UNKNOWN_HOOK_POINT: "Name a tool as tools/<name>. For an application's own hook points, pass --contract.",
  UNKNOWN_CONTRIBUTION: 'Use one of the known names. An extension that has failed to start offers none.',
};

/** Makes one call, prints what came of it, and resolves to the exit code for that. */
export async function callOnce(host: LocalHost, contract: Contract, request: CallRequest): Promise<number> {
  try {
    return await callTarget(host, contract, request);
  } catch (error) {
    const hint = error instanceof PillionError && error.extension === undefined && hints[error.code];
    throw hint ? reworded(error, { hint }) : error;
  }
}

function callTarget(host: LocalHost, { hooks, kinds }: Contract, request: CallRequest): Promise<number> {
  const { target } = request;
  if (!target.includes('/') || Object.hasOwn(hooks, target)) return interceptOnce(host, request);
  const [, kind = '', id = '', operation] = /^(.*?)\/(.*?)(?:#(\w+))?$/s.exec(target) ?? [];
  return Object.hasOwn(kinds, kind)
    ? invokeOnce(host, { kind, id, operation }, request)
    : streamOnce(host, request);
}

async function invokeOnce(
  host: LocalHost,
  { kind, id, operation }: { kind: string; id: string; operation: string | undefined },
  { payload = '{}', json, signal, scope }: CallRequest,
) {
  const invoked: unknown = host.invoke(kind, id, parseJson(payload, 'The input'), {
    operation,
    signal,
    scope,
  });
  try {
    if (invoked instanceof ModelStream) {
      for await (const item of invoked) {
        if (!hasReader()) break;
        printJson(item ?? null, 0);
      }
    } else {
      printJson((await invoked) ?? null);
    }
    return exitCodes.ok;
  } catch (error) {
    if (!(error instanceof PillionError) || error.code !== 'CALL_BLOCKED') throw error;
    if (json) printJson({ error });
    else tellError(error);
    return exitCodes.refused;
  }
}

async function interceptOnce(host: LocalHost, { target, payload = '{}', json, ...options }: CallRequest) {
  const result = await host.intercept(target, parseJson(payload, 'The payload'), options);
  await host.flush();
  if (json) {
    printJson(result);
  } else {
    const { ok, outcome, by, reason } = result;
    const verdict = outcome === 'continue' && !ok ? "continue, so the host's own deny stands" : outcome;
    print(
      [ok ? 'green' : 'red', verdict],
      by === undefined ? '' : ` by ${by}`,
      reason === undefined ? '' : `: ${reason}`,
    );
    printJson(result.payload);
  }
  return result.ok ? exitCodes.ok : exitCodes.refused;
}

async function streamOnce(host: LocalHost, { target, payload = '', json, ...options }: CallRequest) {
  const request = payload.trimStart().startsWith('{')
    ? (parseJson(payload, 'The request') as ModelRequestInput)
    : { messages: [{ role: 'user' as const, content: payload }] };
  let isLineOpen = false;
  const endLine = () => {
    if (isLineOpen) print();
    isLineOpen = false;
  };
  try {
    for await (const chunk of host.stream(target, request, options)) {
      if (!hasReader()) break;
      if (json) {
        printJson(chunk, 0);
      } else if (chunk.type === 'text' && chunk.text) {
        process.stdout.write(plainText(chunk.text));
        isLineOpen = !chunk.text.endsWith('\n');
      } else if (chunk.type === 'tool_call') {
        endLine();
        tell(['dim', `tool call: ${chunk.toolCall?.name} ${chunk.toolCall?.arguments}`]);
      } else if (chunk.type === 'warning') {
        endLine();
        tell(['yellow', `warning: ${chunk.warning}`]);
      }
    }
  } finally {
    endLine();
  }
  return exitCodes.ok;
}
