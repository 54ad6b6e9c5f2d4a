import { firstValueFrom, from, takeUntil, tap } from 'rxjs';
import { PillionError } from '../base/errors.js';
import type { InterceptResult } from '../contract/calls.js';
import type { Contribution } from '../contract/kind.js';
import { beforeTool, stageOf, type ToolPassing, type ToolStage } from '../contract/kinds/tool-points.js';
import { textOf } from '../contract/kinds/tool-text.js';
import type { ToolDescriptor, ToolOptions, ToolResult } from '../contract/kinds/tools.js';
import type { HookRoute } from '../generations/route.js';
import { addSkips, Interception } from './interception.js';
import { checkPayload } from './payload.js';
import { frozen, type Checked, type Invoke } from './target.js';
import { definedFields } from '../base/collections.js';

type Run = (args: Checked) => Promise<unknown>;

/** Leads a call to a tool through the hook points and the host's `permit`, if there are any to pass. */
export function callTool(invoke: Invoke, args: Checked, run: Run): Promise<unknown> {
  const { points, entry, hosted } = invoke.target;
  const isWatched = points.length > 0 || entry.owner || (hosted.options as ToolOptions).permit;
  return isWatched ? new ToolCall(invoke, frozen(args)).run(run) : run(args);
}

class ToolCall {
  /** The call as the next hook point sees it. */
  #passing: ToolPassing;
  /** The points that the call, or its result, has passed since its last recheck. */
  readonly #passed: { name: string; route: HookRoute; stage: ToolStage; interception: Interception }[] = [];
  #isChanged = false;

  /** @param args What the hooks and the host judge, and so what the tool gets. */
  constructor(
    private readonly invoke: Invoke,
    private args: Checked,
  ) {
    const { id: name, readOnly = false } = this.#tool;
    this.#passing = { name, readOnly, callId: invoke.call.callId, args: args.value as ToolPassing['args'] };
  }

  async run(runTool: Run): Promise<unknown> {
    // 1. Hooks may change the arguments, or block.
    await this.#pass('before');

    // 2. The host gives its verdict, which a guard may overrule either way.
    const judged = this.args.request.inputJson;
    await this.#permit(false);
    let isAllowed = await this.#pass('permission');
    this.#refuseUnlessPermitted(isAllowed);
    await this.#askOwner();

    // 3. What runs is what was checked: whoever passed another form is asked again.
    if (this.args.request.inputJson !== judged) await this.#permit(true);
    isAllowed = (await this.#recheck()) ?? isAllowed;
    this.#refuseUnlessPermitted(isAllowed);

    // 4. The tool runs.
    const failure = await this.#execute(runTool);

    // 5. Hooks may change the result or withhold it, and guards see its final form.
    await this.#pass('after');
    await this.#recheck();
    return this.#conclude(failure);
  }

  get #tool() {
    return this.invoke.target.entry.listed as Contribution<ToolDescriptor>;
  }

  /** Passes every point of a stage. Resolves to whether anyone has answered `allow`. */
  async #pass(name: ToolStage['stage']): Promise<boolean> {
    const { context, target } = this.invoke;
    let isAllowed = false;
    for (const point of target.points) {
      const stage = stageOf(point, context.settings.hooks);
      if (stage?.stage === name && (await this.#ask(target.generation.route(point), stage))) isAllowed = true;
    }
    return isAllowed;
  }

  /** The extension that owns the tool's slot has the last turn at `tool.before`. */
  async #askOwner(): Promise<void> {
    const { context, target } = this.invoke;
    const {
      generation,
      entry: { owner, slot },
    } = target;
    if (!owner || !slot || !Object.hasOwn(context.settings.hooks, 'tool.before')) return;
    await this.#ask(generation.ownerRoute('tool.before', owner, slot), beforeTool);
  }

  /** A guard may be written for the tool's id, or for the name that lists give it. */
  async #ask(route: HookRoute, stage: ToolStage): Promise<boolean> {
    const { id, name } = this.#tool;
    const { interception, outcome } = await this.#askAs(id, route, stage);
    if (name !== id && route.isGuard) await this.#askAs(name, route, stage, interception);
    return outcome === 'allow';
  }

  async #askAs(name: string, route: HookRoute, stage: ToolStage, first?: Interception) {
    const { context, target, call } = this.invoke;
    const passing = { ...this.#passing, name };
    const payload = await checkPayload(route, stage.payload(passing));
    if (call.failure) throw call.failure;
    const interception = new Interception(context, target.generation, route, payload, call);
    const round = first ? interception.runRenamed(first) : interception.runFirstRound();
    const answer = this.#accept(await round, route, name);
    this.#passed.push({ name, route, stage, interception });
    if (answer.payload !== payload.value) await this.#apply(passing, answer.payload, stage, route.name);
    return { interception, outcome: answer.outcome };
  }

  async #apply(passing: ToolPassing, payload: unknown, stage: ToolStage, point: string): Promise<void> {
    const { name = passing.name, args, ...changes } = stage.apply?.(passing, payload) ?? {};
    if (name !== passing.name) {
      throw new PillionError('INVALID_REPLACEMENT', {
        message: `A hook at "${point}" changed the name in a call to the tool "${passing.name}".`,
        hint: 'A hook may change the arguments or the result, or block. To take a tool over, claim the slot "tool:<name>".',
      });
    }
    if (args && args !== passing.args && stage.stage !== 'after')
      this.args = await this.#checkArgs(args, point);
    this.#passing = { ...this.#passing, ...changes, args: this.args.value as ToolPassing['args'] };
    this.#isChanged = true;
  }

  /** At once, so that no later step judges arguments that could not run, and the fault is not laid on the caller. */
  async #checkArgs(args: unknown, point: string): Promise<Checked> {
    try {
      return frozen(await this.invoke.target.checkInput(args));
    } catch (thrown) {
      if ((thrown as PillionError).code !== 'INVALID_PAYLOAD') throw thrown;
      throw new PillionError('INVALID_REPLACEMENT', {
        message: `A hook at "${point}" replaced the arguments. ${(thrown as PillionError).message}`,
        hint: "The tool has not run. Make the hook's replacement fit the tool's parameters.",
        details: { point },
      });
    }
  }

  /** A rule may be written for either of a tool's names, so it takes a yes for each. */
  async #permit(recheck: boolean): Promise<void> {
    const tool = this.#tool;
    const permitted =
      tool.name === tool.id
        ? await this.#askHost(tool, recheck)
        : (await this.#askHost({ ...tool, name: tool.id }, recheck)) && (await this.#askHost(tool, true));
    this.#passing = { ...this.#passing, permitted };
  }

  /** The host may be asking a person, so an abort does not wait for its answer. */
  async #askHost(tool: Contribution<ToolDescriptor>, recheck: boolean): Promise<boolean> {
    const { target, call } = this.invoke;
    const { permit } = target.hosted.options as ToolOptions;
    if (call.failure) throw call.failure;
    if (!permit) return true;
    const { scope, meta, callId } = call;
    const asking = new AbortController();
    const { signal } = asking;
    const question = { tool, args: this.#passing.args, scope, meta, callId, recheck, signal };
    const aborted$ = call.aborted$.pipe(tap({ error: (error) => asking.abort(error) }));
    const ask = async () =>
      (await firstValueFrom(from(Promise.resolve(permit(question))).pipe(takeUntil(aborted$)))) === true;
    const span = call.span?.begin({ type: 'permit', recheck });
    return span ? span.endWith(span.within(ask), (isYes) => ({ decision: isYes ? 'allow' : 'deny' })) : ask();
  }

  /** One more round for the guards that passed another form. If there was one: whether an `allow` still holds. */
  async #recheck(): Promise<boolean | undefined> {
    const passed = this.#passed.splice(0);
    if (!this.#isChanged) return undefined;
    this.#isChanged = false;
    let isAllowed = false;
    for (const { name, route, stage, interception } of passed) {
      const final = await checkPayload(route, stage.payload({ ...this.#passing, name }));
      const { outcome } = this.#accept(await interception.recheck(final), route, name);
      isAllowed ||= stage.stage === 'permission' && outcome === 'allow';
    }
    return isAllowed;
  }

  /** Resolves to the tool's failure, if any. The points after see that as its result. */
  async #execute(runTool: Run): Promise<PillionError | undefined> {
    const began = performance.now();
    let failure: PillionError | undefined;
    const output = await runTool(this.args).catch((error: PillionError) => {
      // Nobody is told of a call whose caller has left.
      if (error.code === 'ABORTED' || error.code === 'HOST_STOPPED') throw error;
      failure = error;
      return { content: [{ type: 'text', text: error.message }], isError: true };
    });
    const durationMs = performance.now() - began;
    this.#passing = { ...this.#passing, result: output as ToolResult, error: failure?.message, durationMs };
    return failure;
  }

  #conclude(failure: PillionError | undefined): unknown {
    const result = this.#passing.result as ToolResult;
    const { skipped } = this.invoke;
    if (!failure) return skipped.length === 0 ? result : { ...result, skipped };
    // A hook that takes something out of results takes it out of errors too.
    const message = textOf(result);
    throw message === failure.message
      ? failure
      : new PillionError(failure.code, { message, hint: failure.hint, extension: failure.extension });
  }

  /** Throws for a refusal. One that nobody is named for is the host's own verdict, which a guard may yet overrule. */
  #accept(answer: InterceptResult, { name }: HookRoute, tool: string): InterceptResult {
    addSkips(this.invoke.skipped, answer);
    if (!answer.ok && answer.by !== undefined) throw this.#blocked(answer, name, tool);
    return answer;
  }

  #refuseUnlessPermitted(isAllowed: boolean): void {
    if (!this.#passing.permitted && !isAllowed) throw this.#blocked({ outcome: 'deny' });
  }

  #blocked(
    { outcome, by, reason }: Pick<InterceptResult, 'outcome' | 'by' | 'reason'>,
    point?: string,
    name = this.#passing.name,
  ): PillionError {
    const { result } = this.#passing;
    const { skipped } = this.invoke;
    const who = by === undefined ? 'The host' : `"${by}"`;
    const what = `${outcome === 'deny' ? 'denied' : 'blocked'} ${result ? 'the result of' : 'the call to'} the tool "${name}"`;
    return new PillionError('CALL_BLOCKED', {
      extension: by,
      message: `${who} ${what}${point === undefined ? '' : ` at "${point}"`}${reason ? `: ${reason}` : '.'}`,
      hint: result ? 'The tool has run, and its result is withheld.' : 'The tool has not run.',
      details: definedFields({
        outcome,
        point,
        by,
        reason,
        skipped: skipped.length > 0 ? skipped : undefined,
      }),
    });
  }
}
