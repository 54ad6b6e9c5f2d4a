import { PillionError } from '../../../base/errors.js';
import { isRecord } from '../../../base/json.js';
import { shorten } from '../../../base/shorten.js';
import type { Link } from '../../../ports/connector.js';
import type { HookRequest } from '../../../ports/peer.js';
import type { Work } from '../../../ports/work.js';
import { pluginLimits, type Hook } from '../parts.js';
import type { Answer } from './answer.js';
import type { Runner } from './runner.js';
import type { Notes, Session } from './sessions.js';
import type { ToolView } from './tool-names.js';

/** A hook that has matched, with the fields of its event. */
export interface Match {
  readonly hook: Hook;
  readonly fields: Readonly<Record<string, unknown>>;
  readonly view?: ToolView;
}

export interface Outcome extends Pick<Answer, 'decision' | 'reason' | 'context'> {
  /** Of those that have answered, in the order of their file. */
  readonly answers: readonly (Answer & Match)[];
}

let shown = 0;

/** One plugin's turn at one hook point. */
export class Firing {
  constructor(
    private readonly plugin: { readonly link: Link; readonly runner: Runner; readonly closed: AbortSignal },
    readonly session: Session,
    readonly work: Work,
    readonly request?: HookRequest,
  ) {}

  get notes(): Notes {
    return this.session.notesOf(this.plugin.link.extension.id);
  }

  /** Runs these side by side, and merges their answers. Throws if the call must not pass, or if none has answered. */
  async run(matches: readonly Match[]): Promise<Outcome> {
    const { link, runner } = this.plugin;
    const { work, request } = this;
    const distinct = matches.filter(
      ({ hook, view }, index) =>
        index === matches.findIndex((it) => it.view?.change === view?.change && isSame(it.hook, hook)),
    );
    const trace = work.call.span?.traceContext;
    for (const match of distinct)
      if (match.hook.isAsync && !request?.recheck)
        runner.runInBackground(match.hook, this.#inputOf(match), trace, (answer) =>
          this.#takeLate(match.hook, answer),
        );
    const results = await Promise.all(
      distinct
        .filter(({ hook }) => !hook.isAsync)
        .map(async (match) => ({
          match,
          result: await runner.run(match.hook, this.#inputOf(match), trace, work.signal),
        })),
    );
    if (work.failure) throw work.failure;

    const answers = results.flatMap(({ match, result }) =>
      result instanceof PillionError ? [] : { ...match, ...result },
    );
    const outcome = this.#merge(answers);
    const failures = results.flatMap(({ match, result }) =>
      result instanceof PillionError ? { error: result, failsClosed: match.hook.failsClosed } : [],
    );
    // What is thrown refuses the call or, where the plugin is optional, puts it among the skipped.
    const isRefused = outcome.decision === 'block' || outcome.decision === 'stop';
    const hasNews = answers.some((it) => it.decision ?? it.context ?? it.input ?? it.output);
    const thrown = failures.find(({ failsClosed }) =>
      request?.required ? failsClosed && !isRefused : !hasNews,
    );
    for (const failure of failures) if (failure !== thrown) link.warn(failure.error);
    if (!request?.recheck) for (const { message } of answers) this.#show(message);
    if (thrown) throw thrown.error;
    return outcome;
  }

  /** Whether a person agrees. Where nobody can be asked, nobody does. */
  async confirm(message: string): Promise<boolean> {
    const answer = await this.#callUi('ask', 'confirm', { message: shorten(message, 16_000), fields: [] });
    if (this.work.failure) throw this.work.failure;
    return isRecord(answer) && isRecord(answer.values) && answer.values.value === true;
  }

  #merge(answers: Outcome['answers']): Outcome {
    const decision = (['stop', 'block', 'ask'] as const).find((it) =>
      answers.some((its) => its.decision === it),
    );
    const reasons = answers
      .filter((it) => decision && it.decision === decision)
      .map((it) => it.reason || it.message);
    const reason = joined([...new Set(reasons)]);
    return {
      answers,
      decision,
      reason: reason && this.plugin.link.show(reason),
      context: joined(answers.map((it) => it.context)),
    };
  }

  #inputOf({ hook, fields }: Match): object {
    const { session, work, plugin } = this;
    const { meta } = work.call;
    const given = isRecord(meta) && typeof meta.transcriptPath === 'string' ? meta.transcriptPath : undefined;
    return {
      session_id: session.id,
      transcript_path: given ?? session.transcriptPath,
      cwd: plugin.link.workspaceRoot,
      permission_mode: 'default',
      hook_event_name: hook.event,
      ...fields,
      ...(hook.isReasonix && {
        event: hook.event,
        toolName: fields.tool_name,
        toolArgs: fields.tool_input,
        toolResult: fields.tool_response ?? fields.error,
        lastAssistantText: fields.last_assistant_message,
      }),
    };
  }

  #takeLate(hook: Hook, { context, message }: Answer): void {
    this.#show(message);
    const { lasting, once } = this.notes;
    const text = joined([context]);
    if (text && hook.event === 'SessionStart') lasting.set(JSON.stringify(hook.action), text);
    else if (text && once.push(text) > pluginLimits.asyncHooks) once.shift();
  }

  #show(message: string | undefined): void {
    if (!message?.trim()) return;
    const title = this.plugin.link.extension.id;
    void this.#callUi('publish', 'notification', { title, body: shorten(message, 10_000) });
  }

  /** The router reports a failure. */
  #callUi(method: string, kind: string, payload: object): Promise<unknown> {
    const { work, plugin } = this;
    const params = { surfaceId: `hook-${++shown}`, kind, payload };
    const cause = { scope: work.call.scope, causes: [work], signal: plugin.closed };
    return plugin.link.callService({ service: 'ui', method, params, ...cause }).catch(() => undefined);
  }
}

/** Nothing, if all are empty. */
export function joined(texts: readonly (string | undefined)[]): string | undefined {
  const filled = texts.flatMap((text) =>
    text?.trim() ? shorten(text.trim(), pluginLimits.contextLength) : [],
  );
  return filled.join('\n\n') || undefined;
}

const isSame = (one: Hook, other: Hook) =>
  one.isAsync === other.isAsync &&
  one.failsClosed === other.failsClosed &&
  JSON.stringify(one.action) === JSON.stringify(other.action);
