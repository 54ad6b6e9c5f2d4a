import { within } from '../base/clock.js';
import { isRecord, jsonCopy, toJson } from '../base/json.js';
import type { ParamsOf } from '../protocol/v2/methods.js';
import { suggest } from '../base/suggest.js';
import { WireError } from '../protocol/rpc/wire-errors.js';
import type { Call } from './call.js';
import { completePayload, isComplete } from './content.js';
import { CallContext } from './context.js';
import { preview, redact } from './failures.js';
import type { Context } from './types.js';

export type HookHandler = (payload: unknown, ctx: Context) => unknown;
type Params = ParamsOf<'extension/intercept'>;

const CONTINUE = '{"decision":"continue"}';

/** The fields that each decision may have besides `decision`. */
const answerFields = new Map<unknown, readonly string[]>([
  ['continue', ['reason']],
  ['replace', ['replacement', 'patch', 'reason']],
  ['block', ['reason']],
  ['allow', ['reason']],
  ['deny', ['reason']],
]);

/** Resolves to the answer as JSON. */
export function intercept(handler: HookHandler | undefined, params: Params, call: Call) {
  if (!handler) return CONTINUE;
  const answer = decide(handler, params, call);
  // Pillion keeps the deadline itself, and pauses it while a person thinks. A plain host never says when it gives up.
  return call.host.plain && params.timeoutMillis > 0 ? withinTimeout(answer, params, call) : answer;
}

async function decide(handler: HookHandler, params: Params, call: Call): Promise<string> {
  const payload = isComplete(call.host, params) ? params.payload : await completePayload(call.host, params);
  return encode(await handler(payload, new CallContext(call)), params.event, payload, call);
}

function encode(answer: unknown, point: string, payload: unknown, call: Call): string {
  if (answer === undefined) return CONTINUE;
  const problem = problemOf(answer);
  if (problem !== undefined) {
    const advice =
      "Return nothing to continue, { decision: 'replace', replacement } or { decision: 'replace', patch } " +
      "to change the payload, or { decision: 'block', reason } to stop it.";
    throw WireError.of('internal', redact(`The handler of "${point}" ${problem} ${advice}`));
  }
  const { patch, reason } = answer as { patch?: object; reason?: string };
  if (patch === undefined || call.host.features.has('patch')) return toJson(answer, 'answer');
  // Through JSON, so that a field set to `undefined` is left alone, as it is when the host merges.
  const replacement = { ...(payload as object), ...jsonCopy(patch, 'answer.patch') };
  return JSON.stringify({ decision: 'replace', reason, replacement });
}

function problemOf(answer: unknown): string | undefined {
  if (!isRecord(answer)) return `returned ${preview(answer)}, which is not an answer.`;
  const { decision, reason, replacement, patch } = answer;
  if (decision === undefined) return 'returned an object without a "decision".';
  const fields = answerFields.get(decision);
  if (!fields) {
    const known = [...answerFields.keys()] as string[];
    return `returned the decision ${preview(decision)}. ${suggest(typeof decision === 'string' ? decision : '', known)}`;
  }
  for (const key in answer) {
    if (key !== 'decision' && !fields.includes(key) && answer[key] !== undefined) {
      return `returned "${key}", which the decision ${preview(decision)} does not take. ${suggest(key, fields)}`;
    }
  }
  if (reason !== undefined && typeof reason !== 'string') return 'returned a "reason" that is not a string.';
  if (decision !== 'replace') return undefined;
  if ((replacement === undefined) === (patch === undefined)) {
    return 'must give exactly one of "replacement" and "patch" to replace.';
  }
  return patch === undefined || isRecord(patch) ? undefined : 'returned a "patch" that is not an object.';
}

async function withinTimeout(answer: Promise<string>, { event, timeoutMillis }: Params, call: Call) {
  if (await within(timeoutMillis, answer)) return answer;
  const why = `The handler of "${event}" did not answer within ${timeoutMillis} ms.`;
  call.abort(why);
  throw WireError.of('intercept_timeout', why);
}
