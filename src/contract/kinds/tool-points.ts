import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { InterceptResult } from '../calls.js';
import { messageOf, PillionError } from '../../base/errors.js';
import { parseJson } from '../../base/json.js';
import { checkOptionNames } from '../../base/option-names.js';
import {
  defineHookPoint,
  type Decision,
  type HookPoint,
  type HookPointOptions,
  type HookPoints,
} from '../hook-point.js';
import type { FirstRound, Invocation } from '../kind.js';
import { textOf, withText } from './tool-text.js';
import type { ToolDescriptor, ToolOptions, ToolResult } from './tools.js';

/** A tool call on its way through the hook points. */
export interface ToolPassing {
  readonly name: string;
  readonly args: Readonly<Record<string, unknown>>;
  readonly readOnly: boolean;
  readonly callId?: string;
  /** The host's own verdict, from the permission stage on. */
  readonly permitted?: boolean;
  /** After the tool has run. For one that failed, its text is the error's message. */
  readonly result?: ToolResult;
  /** The message of its failure, if it threw, hung or died. */
  readonly error?: string;
  readonly durationMs?: number;
}

/** How a hook point takes part in tool calls. */
export interface ToolStage<Given = unknown, Final = unknown> {
  readonly stage: 'before' | 'permission' | 'after';
  payload(this: void, call: ToolPassing): Given;
  /** What a payload that an extension has replaced changes. Without it, the point can only block and observe. */
  apply?(
    this: void,
    call: ToolPassing,
    payload: Final,
  ): Partial<Pick<ToolPassing, 'name' | 'args' | 'result'>>;
}

/** Declares a hook point that every tool call passes, in any host that has it. */
export function defineToolPoint<
  Schema extends StandardSchemaV1,
  const Taken extends Decision = 'replace' | 'block',
>(
  options: HookPointOptions<Schema, Taken> & {
    readonly tool: NoInfer<
      ToolStage<StandardSchemaV1.InferInput<Schema>, StandardSchemaV1.InferOutput<Schema>>
    >;
  },
): HookPoint<Schema, NoInfer<Taken>> {
  checkOptionNames('defineToolPoint: tool', options.tool, ['stage', 'payload', 'apply']);
  const { tool, ...point } = options;
  return Object.assign(defineHookPoint(point), { tool });
}

type Named = { name: string; arguments: string };
const named = ({ name, args }: ToolPassing): Named => ({ name, arguments: JSON.stringify(args) });
const renamed = (_: ToolPassing, payload: Named) => ({
  name: payload.name,
  args: argsOf(payload),
});

function argsOf({ name, arguments: json }: Named): ToolPassing['args'] {
  try {
    return parseJson(json.trim() || '{}', 'arguments') as ToolPassing['args'];
  } catch (thrown) {
    throw new PillionError('INVALID_REPLACEMENT', {
      message: `A hook replaced the arguments of the tool "${name}": ${messageOf(thrown)}`,
      hint: "The tool has not run. Correct that field in the hook's replacement.",
    });
  }
}

const BEFORE = 'tool.before';
const before: ToolStage<Named, Named> = { stage: 'before', payload: named, apply: renamed };
const standardStages: Readonly<Record<string, ToolStage>> = {
  [BEFORE]: before,
  'permission.decision': {
    stage: 'permission',
    payload: (call) => ({
      ...named(call),
      readOnly: call.readOnly,
      hostDecision: call.permitted ? 'allow' : 'deny',
    }),
    apply: renamed,
  },
  'tool.after': {
    stage: 'after',
    payload: (call) => ({
      ...named(call),
      result: textOf(call.result ?? { content: [] }),
      isError: !!call.result?.isError,
    }),
    apply: ({ result = { content: [] } }, payload: { result: string; isError: boolean }) => ({
      result: {
        ...withText(result, payload.result),
        ...(payload.isError !== !!result.isError && { isError: payload.isError }),
      },
    }),
  },
};

function stageOf(name: string, hooks: HookPoints): ToolStage | undefined {
  return (
    (hooks[name] as { tool?: ToolStage }).tool ??
    (Object.hasOwn(standardStages, name) ? standardStages[name] : undefined)
  );
}

export function toolPoints(hooks: HookPoints): string[] {
  return Object.keys(hooks).filter((name) => stageOf(name, hooks));
}

type ToolInvocation = Invocation<ToolDescriptor, ToolOptions>;

/** The stages before, the permission, the slot's owner, the tool itself, and the stages after. */
export function runToolPipeline(invocation: ToolInvocation): Promise<unknown> {
  const { heard, owner, options } = invocation;
  const isUnwatched = heard.length === 0 && owner === undefined && !options.permit;
  return isUnwatched ? invocation.proceed(invocation.input) : new ToolPipeline(invocation).run();
}

class ToolPipeline {
  #call: ToolPassing;
  /** The points that the call, or its result, has passed since its last recheck. */
  readonly #passed: { readonly point: string; readonly stage: ToolStage; readonly round: FirstRound }[] = [];
  #isChanged = false;

  constructor(private readonly invocation: ToolInvocation) {
    const { name, readOnly = false } = invocation.contribution;
    const { callId } = invocation.callOptions;
    this.#call = { name, readOnly, callId, args: invocation.input as ToolPassing['args'] };
  }

  async run(): Promise<unknown> {
    const { invocation } = this;
    // What the hooks and the host judge is what the tool gets, whatever the caller does to its object meanwhile.
    this.#call = { ...this.#call, args: (await invocation.check(invocation.input)) as ToolPassing['args'] };
    await this.#authorize();

    const began = performance.now();
    let failure: PillionError | undefined;
    const output = await invocation.proceed(this.#call.args).catch((error: PillionError) => {
      // Nobody is told of a call whose caller has left.
      if (error.code === 'ABORTED' || error.code === 'HOST_STOPPED') throw error;
      failure = error;
      return { content: [{ type: 'text', text: error.message }], isError: true };
    });
    const durationMs = performance.now() - began;
    this.#call = { ...this.#call, result: output as ToolResult, error: failure?.message, durationMs };
    await this.#pass('after');
    await this.#recheck();

    const result = this.#call.result as ToolResult;
    const { skipped } = invocation;
    if (!failure) return skipped.length === 0 ? result : { ...result, skipped };
    // A hook that takes something out of results takes it out of errors too.
    const message = textOf(result);
    throw message === failure.message
      ? failure
      : new PillionError(failure.code, { message, hint: failure.hint, extension: failure.extension });
  }

  /** Rejects unless every guard, and the host or a guard that overrules it, has passed the final form. */
  async #authorize(): Promise<void> {
    const { invocation } = this;
    await this.#pass('before');
    const judged = this.#call.args;
    await this.#permit(false);
    let isAllowed = await this.#pass('permission');
    if (!this.#call.permitted && !isAllowed) throw this.#blocked({ outcome: 'deny' });
    if (invocation.owner !== undefined && Object.hasOwn(invocation.hooks, BEFORE))
      await this.#ask(BEFORE, before, invocation.askOwner);

    const { args } = this.#call;
    if (args !== judged && JSON.stringify(args) !== JSON.stringify(judged)) await this.#permit(true);
    isAllowed = (await this.#recheck()) ?? isAllowed;
    if (!this.#call.permitted && !isAllowed) throw this.#blocked({ outcome: 'deny' });
  }

  async #permit(recheck: boolean): Promise<void> {
    const { invocation } = this;
    const { contribution: tool, options, scope, meta } = invocation;
    const { permit } = options;
    const { args, callId } = this.#call;
    const asked = { tool, args, scope, meta, callId, recheck };
    const permitted =
      !permit || (await invocation.waitFor((signal) => permit({ ...asked, signal }))) === true;
    this.#call = { ...this.#call, permitted };
  }

  /** Whether anyone has answered `allow`. */
  async #pass(stage: ToolStage['stage']): Promise<boolean> {
    const { heard, hooks, beginIntercept } = this.invocation;
    let isAllowed = false;
    for (const point of heard) {
      const its = stageOf(point, hooks);
      if (its?.stage === stage && (await this.#ask(point, its, beginIntercept))) isAllowed = true;
    }
    return isAllowed;
  }

  async #ask(point: string, stage: ToolStage, ask: ToolInvocation['beginIntercept']): Promise<boolean> {
    const call = this.#call;
    const round = await ask(point, stage.payload(call));
    this.#refuseIfBlocked(round, point);
    this.#passed.push({ point, stage, round });
    if (round.isReplaced) {
      const { name = call.name, ...changes } = stage.apply?.(call, round.payload) ?? {};
      if (name !== call.name) {
        throw new PillionError('INVALID_REPLACEMENT', {
          message: `A hook at "${point}" changed the name in a call to the tool "${call.name}".`,
          hint: 'A hook may change the arguments or the result, or block. To take a tool over, claim the slot "tool:<name>".',
        });
      }
      const args =
        changes.args && stage.stage !== 'after' ? await this.#checkArgs(changes.args, point) : call.args;
      this.#call = { ...call, ...changes, args };
      this.#isChanged = true;
    }
    return round.outcome === 'allow';
  }

  /** One more round for the guards that passed another form. If there was one: whether an `allow` still holds. */
  async #recheck(): Promise<boolean | undefined> {
    const passed = this.#passed.splice(0);
    if (!this.#isChanged) return undefined;
    this.#isChanged = false;
    let isAllowed = false;
    for (const { point, stage, round } of passed) {
      const answer = await round.recheck(stage.payload(this.#call));
      this.#refuseIfBlocked(answer, point);
      isAllowed ||= stage.stage === 'permission' && answer.outcome === 'allow';
    }
    return isAllowed;
  }

  /** A refusal that nobody is named for is the host's own verdict, on which `#authorize` has the last word. */
  #refuseIfBlocked(answer: InterceptResult, point: string): void {
    if (!answer.ok && answer.by !== undefined) throw this.#blocked(answer, point);
  }

  /** At once, so that no later step judges arguments that could not run, and the fault is not laid on the caller. */
  async #checkArgs(args: unknown, point: string): Promise<ToolPassing['args']> {
    try {
      return (await this.invocation.check(args)) as ToolPassing['args'];
    } catch (thrown) {
      if ((thrown as PillionError).code !== 'INVALID_PAYLOAD') throw thrown;
      throw new PillionError('INVALID_REPLACEMENT', {
        message: `A hook at "${point}" replaced the arguments. ${(thrown as PillionError).message}`,
        hint: "The tool has not run. Make the hook's replacement fit the tool's parameters.",
        details: { point },
      });
    }
  }

  #blocked(
    { outcome, by, reason }: Pick<InterceptResult, 'outcome' | 'by' | 'reason'>,
    point?: string,
  ): PillionError {
    const { name, result } = this.#call;
    const { skipped } = this.invocation;
    const who = by === undefined ? 'The host' : `"${by}"`;
    const what = `${outcome === 'deny' ? 'denied' : 'blocked'} ${result ? 'the result of' : 'the call to'} the tool "${name}"`;
    return new PillionError('CALL_BLOCKED', {
      extension: by,
      message: `${who} ${what}${point === undefined ? '' : ` at "${point}"`}${reason ? `: ${reason}` : '.'}`,
      hint: result ? 'The tool has run, and its result is withheld.' : 'The tool has not run.',
      details: {
        outcome,
        ...(point !== undefined && { point }),
        ...(by !== undefined && { by }),
        ...(reason !== undefined && { reason }),
        ...(skipped.length > 0 && { skipped }),
      },
    });
  }
}
