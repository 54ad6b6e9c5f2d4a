import { freeze } from 'immer';
import type { FirstRound, Invocation, Passed } from '../contract/kind.js';
import { toPillionError, type PillionError } from '../base/errors.js';
import { validate } from '../base/validate.js';
import type { Call } from '../ports/work.js';
import type { Skip, InterceptResult, InvokeOptions } from '../contract/calls.js';
import type { Route } from '../generations/route.js';
import { invalidPayload, LazyPayload } from './payload.js';
import { Interception } from './interception.js';
import type { CallContext } from './context.js';
import type { Checked, Target } from './target.js';

const NO_OPTIONS = {};

/** What a kind's `authorize` and `around` are given. */
export class RunningInvocation implements Invocation {
  readonly #context: CallContext;
  readonly #target: Target;
  readonly #checked: Checked;
  readonly #call: Call;
  /** What `check` gave last. */
  #approved: Checked | undefined;
  readonly callOptions: InvokeOptions;
  readonly skipped: Skip[] = [];

  constructor(
    context: CallContext,
    target: Target,
    checked: Checked,
    call: Call,
    options: InvokeOptions | undefined,
  ) {
    this.#context = context;
    this.#target = target;
    this.#checked = checked;
    this.#call = call;
    this.callOptions = options ?? NO_OPTIONS;
  }

  get contribution() {
    return this.#target.entry.listed;
  }

  get operation() {
    return this.#target.operation;
  }

  get input() {
    return this.#checked.value;
  }

  get options() {
    return this.#target.hosted.options;
  }

  get scope() {
    return this.#call.scope;
  }

  get meta() {
    return this.#call.meta;
  }

  get owner() {
    return this.#target.entry.owner?.id;
  }

  get hooks() {
    return this.#context.settings.hooks;
  }

  get heard() {
    return this.#target.heard;
  }

  readonly intercept = async (point: string, payload: unknown): Promise<Passed> => {
    const { interception, given } = await this.#interception(this.#target.generation.route(point), payload);
    return this.#passed(await interception.run(), given);
  };

  readonly beginIntercept = async (point: string, payload: unknown): Promise<FirstRound> =>
    this.#firstRound(this.#target.generation.route(point), payload);

  readonly askOwner = async (point: string, payload: unknown): Promise<FirstRound> => {
    const { generation, entry, hosted } = this.#target;
    const slot = `${hosted.kind.conflicts?.slot}:${entry.listed.id}`;
    return this.#firstRound(generation.ownerRoute(point, entry.owner, slot), payload);
  };

  get conceal() {
    return (json: unknown) => this.#target.sidecar?.conceal(json);
  }

  get show() {
    return (text: string) => this.#target.sidecar?.instance?.output.show(text) ?? text;
  }

  get check() {
    return async (input: unknown): Promise<unknown> => {
      const { order } = this.#known(input) ?? (await this.#target.checkInput(input));
      const value: unknown = order.inputJson && freeze(JSON.parse(order.inputJson), true);
      this.#approved = { value, order };
      return value;
    };
  }

  readonly proceed = async (input: unknown): Promise<unknown> => {
    const target = this.#target;
    const { order } = this.#known(input) ?? (await target.checkInput(input));
    const { entry } = target;
    // Only a peer that has made an offer has contributions, and it can invoke them.
    const answer = await (entry.sidecar
      ? entry.sidecar.ask(target, this.#call, (peer, work) => peer.contributions!.invoke(order, work))
      : entry.run(order, target, this.#call));
    return target.checkOutput(answer);
  };

  waitFor<T>(work: (signal: AbortSignal) => T | PromiseLike<T>): Promise<T> {
    const call = this.#call;
    const controller = new AbortController();
    return new Promise<T>((resolve, reject) => {
      if (call.failure) throw call.failure;
      call.onAbort = (error) => (reject(error), controller.abort(error));
      Promise.resolve(work(controller.signal)).then(resolve, reject);
    }).finally(() => (call.onAbort = undefined));
  }

  #known(input: unknown): Checked | undefined {
    if (input === this.input) return this.#checked;
    return input === this.#approved?.value ? this.#approved : undefined;
  }

  async #firstRound(route: Route, payload: unknown): Promise<FirstRound> {
    const { interception, given } = await this.#interception(route, payload);
    return {
      ...this.#passed(await interception.runFirstRound(), given),
      recheck: async (final) =>
        this.#passed(await interception.recheck(await checkPayload(route, final)), given),
    };
  }

  async #interception(route: Route, payload: unknown) {
    const given = await checkPayload(route, payload);
    if (this.#call.failure) throw this.#call.failure;
    return {
      given,
      interception: new Interception(this.#context, this.#target.generation, route, given, this.#call),
    };
  }

  #passed(result: InterceptResult, given: LazyPayload): Passed {
    const isNews = ({ extension, code }: Skip) =>
      !this.skipped.some((known) => known.extension === extension && known.code === code);
    for (const skip of result.skipped) if (isNews(skip)) this.skipped.push(skip);
    return { ...result, isReplaced: result.payload !== given.value };
  }
}

async function checkPayload({ name, point }: Route, payload: unknown): Promise<LazyPayload> {
  const checked = await validate(point.payload, payload, 'payload');
  if (checked.problem !== undefined) throw invalidPayload(name, checked.problem);
  return new LazyPayload(name, checked.value);
}

/** One invoke that does not stream, on one generation. */
export async function invokeOn(
  context: CallContext,
  target: Target,
  input: unknown,
  call: Call,
  options: InvokeOptions | undefined,
): Promise<unknown> {
  const began = context.settings.clock.now();
  let invocation: RunningInvocation | undefined;
  try {
    const checking = target.checkInput(input);
    const checked = checking instanceof Promise ? await checking : checking;
    invocation = new RunningInvocation(context, target, checked, call, options);
    const { authorize, around } = target.hosted.kind;
    authorize?.(invocation);
    const output = await (around ? around(invocation) : invocation.proceed(checked.value));
    reportInvoke(context, target, call, began, 'completed', undefined, invocation.skipped);
    return output;
  } catch (thrown) {
    const error = asRefusal(thrown, target);
    const outcome = error.code === 'ABORTED' ? 'cancelled' : 'failed';
    reportInvoke(context, target, call, began, outcome, error, invocation?.skipped);
    throw error;
  }
}

export function asRefusal(thrown: unknown, { what }: Target): PillionError {
  return toPillionError(thrown, 'CALL_BLOCKED', {
    doing: `The host did not let the call to ${what} through`,
    hint: "The kind's `authorize` or `around` threw.",
  });
}

export function reportInvoke(
  { events, settings }: CallContext,
  { hosted, entry, operation, generation }: Target,
  { scope, callId, progress }: Call,
  began: number,
  outcome: 'completed' | 'cancelled' | 'failed',
  error?: PillionError,
  skipped?: readonly Skip[],
): void {
  if (!events.observed) return;
  events.emit({
    type: 'invoke.finished',
    kind: hosted.name,
    id: entry.listed.id,
    operation,
    extension: entry.listed.extension,
    generation: generation.number,
    durationMs: settings.clock.now() - began,
    outcome,
    ...(progress && { chunks: progress.chunks }),
    ...(scope !== undefined && { scope }),
    ...(callId !== undefined && { callId }),
    ...(skipped?.length && { skipped }),
    ...(outcome === 'failed' && error && { error: error.toJSON() }),
  });
}
