import * as z from 'zod/mini';
import { attempt } from '../../../base/errors.js';
import { checkFields } from '../../../manifest/check-fields.js';
import { isGuardEvent, type HookEvent } from '../parts.js';

/** How a hook ended. An HTTP hook's status is an exit code here. */
export interface Output {
  readonly code: number;
  readonly stdout: string;
  readonly stderr: string;
}

/** What one hook has said. An `allow` is no decision: it overrules nothing. */
export interface Answer {
  /** `stop` is `continue: false`. */
  readonly decision?: 'stop' | 'block' | 'ask';
  readonly reason?: string;
  readonly context?: string;
  readonly input?: Record<string, unknown>;
  readonly output?: unknown;
  /** For the person. */
  readonly message?: string;
}

const text = z.string();
const object = z.record(z.string(), z.unknown());
const specific = {
  permissionDecision: z.enum(['allow', 'deny', 'ask', 'defer']),
  permissionDecisionReason: text,
  additionalContext: text,
  updatedInput: z.unknown(),
  updatedToolOutput: z.unknown(),
  updatedMCPToolOutput: z.unknown(),
};
const permission = z.partial(
  z.looseObject({ behavior: z.enum(['allow', 'deny']), message: text, updatedInput: z.unknown() }),
);
const answerSchema = z.partial(
  z.looseObject({
    ...specific,
    continue: z.boolean(),
    stopReason: text,
    systemMessage: text,
    decision: z.enum(['approve', 'allow', 'continue', 'block', 'deny', 'ask']),
    reason: text,
    hookSpecificOutput: z.partial(z.looseObject({ ...specific, decision: permission })),
  }),
);

/** Or, for a hook that has failed, what it did, as in `exited with code 1`. */
export function readAnswer(event: HookEvent, { code, stdout, stderr }: Output): Answer | string {
  const printed = stdout.trim();
  const isJson = printed.startsWith('{');
  const json = isJson ? attempt((): unknown => JSON.parse(printed)) : undefined;
  const checked = json === undefined ? undefined : checkFields(answerSchema, json);
  const answer = checked && !checked.problems ? answerOf(checked.value) : undefined;
  if (code === 2 && answer?.decision !== 'stop')
    return { ...answer, decision: 'block', reason: answer?.reason || stderr.trim() || answer?.message };
  // A guard that crashed has not passed the call, whatever it printed first.
  if (code !== 0 && (!answer || (isGuardEvent(event) && !answer.decision))) return `exited with code ${code}`;
  if (checked?.problems) {
    const [{ path, problem }] = checked.problems;
    return `gave an answer that is not valid (${path.join('.')}: ${problem})`;
  }
  if (answer?.input !== undefined && !z.safeParse(object, answer.input).success)
    return 'gave an "updatedInput" that is no object';
  if (answer) return answer;
  if (isJson && isGuardEvent(event)) return 'printed JSON that is not valid';
  return event === 'SessionStart' || event === 'UserPromptSubmit' ? { context: printed } : {};
}

/** Hooks also write at the top level what belongs in `hookSpecificOutput`. */
function answerOf({ hookSpecificOutput: own, ...common }: z.output<typeof answerSchema>): Answer {
  const all = { ...common, ...own };
  const verdicts = [
    common.decision,
    common.permissionDecision,
    own?.permissionDecision,
    own?.decision?.behavior,
  ];
  const isBlock = verdicts.some((it) => it === 'block' || it === 'deny' || it === 'defer');
  const decision =
    common.continue === false ? 'stop' : isBlock ? 'block' : verdicts.includes('ask') ? 'ask' : undefined;
  const reason = all.permissionDecisionReason || own?.decision?.message || common.reason;
  return {
    decision,
    reason: (decision === 'stop' && common.stopReason) || reason,
    context: all.additionalContext,
    input: (own?.decision?.updatedInput ?? all.updatedInput ?? undefined) as Answer['input'],
    output: all.updatedToolOutput ?? all.updatedMCPToolOutput ?? undefined,
    message: common.systemMessage,
  };
}
