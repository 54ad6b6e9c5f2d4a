import type { HookPoints } from '../contract/hook-point.js';
import type { CallOptions, Host } from '../host/api.js';
import type { ModelRequestInput } from '../protocol/schemas/provider.js';
import { plainText } from '../protocol/plain-text.js';
import { exitCodes } from './command.js';
import { parseJson } from './inputs.js';
import { hasReader, print, printJson, tell } from './terminal.js';

export interface CallRequest extends CallOptions {
  /** A hook point, or a model's ref. */
  readonly target: string;
  readonly payload: string | undefined;
  readonly json: boolean;
}

/** Makes one call, prints what came of it, and resolves to the exit code for that. */
export function callOnce(host: Host<HookPoints>, hooks: HookPoints, request: CallRequest): Promise<number> {
  const isModel = request.target.includes('/') && !Object.hasOwn(hooks, request.target);
  return isModel ? streamOnce(host, request) : interceptOnce(host, request);
}

async function interceptOnce(
  host: Host<HookPoints>,
  { target, payload = '{}', json, ...options }: CallRequest,
) {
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

async function streamOnce(host: Host<HookPoints>, { target, payload = '', json, ...options }: CallRequest) {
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
      }
    }
  } finally {
    endLine();
  }
  return exitCodes.ok;
}
