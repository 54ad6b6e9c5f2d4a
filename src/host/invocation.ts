import type { Errand, Sidecar } from '../actors/sidecar.js';
import type { Invocation, Operation, Passed } from '../contract/kind.js';
import type { Itinerary } from '../generations/admission.js';
import type { Entry, HostedKind } from '../generations/contributions.js';
import type { Generation } from '../generations/generation.js';
import type { InvokeOrder } from '../protocol/dialect.js';
import { messageOf, PillionError, toPillionError } from '../protocol/errors.js';
import { plainText } from '../protocol/plain-text.js';
import { suggest } from '../protocol/suggest.js';
import { validate, type Validation } from '../protocol/validate.js';
import type { Call } from '../protocol/work.js';
import type { Route } from '../streams/chain.js';
import { invalidPayload, LazyPayload } from '../streams/ruling.js';
import type { InvokeOptions } from './api.js';
import { interceptOn } from './interception.js';
import type { Runtime } from './runtime.js';

const ANSWER_MS = 30_000;
const NO_OPTIONS = {};

/** One operation of one contribution in one generation: all that is known before the input is. */
export class Target implements Itinerary, Errand {
  readonly hosted: HostedKind;
  readonly entry: Entry;
  readonly sidecar: Sidecar;
  readonly operation: string;
  readonly spec: Operation;
  readonly what: string;
  readonly timeoutMs: number;
  /** A call cannot do without the contributor, and waits for its restart. */
  readonly required = true;
  readonly isCallersDeadline: boolean;
  readonly heard: readonly string[];
  readonly steps: Itinerary['steps'];
  readonly sidecars: Itinerary['sidecars'];

  /** Throws for a kind, an id or an operation that there is not. */
  constructor(
    { settings }: Runtime,
    readonly generation: Generation,
    kind: string,
    which: string | Entry,
    options: InvokeOptions | undefined,
  ) {
    const table = generation.contributions(kind);
    const hosted = (this.hosted = table.hosted);
    const { listed, sidecar, owner } = (this.entry = typeof which === 'string' ? table.find(which) : which);
    const operation = (this.operation = options?.operation ?? hosted.kind.defaultOperation);
    const spec = listed.operations.includes(operation) ? hosted.kind.operations[operation] : undefined;
    const name = `the ${hosted.noun} "${listed.id}"`;
    if (!spec) throw unknownOperation(name, operation, this.entry);
    this.sidecar = sidecar;
    this.spec = spec;
    this.what = operation === hosted.kind.defaultOperation ? name : `"${operation}" of ${name}`;
    this.isCallersDeadline = options?.timeoutMs !== undefined;
    this.timeoutMs =
      options?.timeoutMs ??
      sidecar.spec.extension.contributes?.find((declared) => declared.name === kind)?.timeoutMs ??
      spec.timeoutMs ??
      (spec.streams ? settings.timeouts.streamIdleMs : ANSWER_MS);

    const passage = generation.passage(kind);
    this.heard = passage.heard;
    this.steps = [this, ...passage.steps];
    this.sidecars = [sidecar, ...(owner ? [owner] : []), ...passage.sidecars];
  }

  /** The input as the extension gets it. Throws `INVALID_PAYLOAD`. */
  checkInput(input: unknown): Checked | Promise<Checked> {
    const checked = validate(this.spec.input, input, 'input');
    return checked instanceof Promise ? checked.then((late) => this.#input(late)) : this.#input(checked);
  }

  order({ value }: Checked): InvokeOrder {
    const { hosted, entry, operation, what } = this;
    try {
      return { kind: hosted.name, id: entry.listed.id, operation, what, inputJson: JSON.stringify(value) };
    } catch (cause) {
      throw this.#invalidInput(`it is not JSON: ${messageOf(cause)}`);
    }
  }

  /** Throws `INVALID_RESULT`. */
  output(checked: Validation<unknown>): unknown {
    if (checked.problem === undefined) return checked.value;
    const { sidecar } = this;
    throw new PillionError('INVALID_RESULT', {
      extension: sidecar.id,
      message: `"${sidecar.id}" gave an invalid result for ${this.what}: ${sidecar.clean(checked.problem)}`,
      hint: "Return what the operation's output schema describes.",
    });
  }

  #input(checked: Validation<unknown>): Checked {
    if (checked.problem !== undefined) throw this.#invalidInput(checked.problem);
    let problem: string | undefined;
    try {
      problem = this.entry.inputChecks.get(this.operation)?.problemOf(checked.value, 'input');
    } catch (thrown) {
      throw toPillionError(thrown, 'INVALID_CONTRIBUTION', {
        extension: this.sidecar.id,
        doing: `The input for ${this.what} could not be checked`,
        hint: 'Look for a "pattern" that backtracks.',
      });
    }
    if (problem !== undefined) throw this.#invalidInput(problem);
    return checked;
  }

  #invalidInput(problem: string): PillionError {
    return new PillionError('INVALID_PAYLOAD', {
      message: plainText(`The input for ${this.what} is not valid: ${problem}`),
      hint: `Pass what its schema describes. The extension was not called.`,
    });
  }
}

export interface Checked {
  readonly value: unknown;
}

/** What a kind's `authorize` and `around` are given. */
export class RunningInvocation implements Invocation {
  readonly #runtime: Runtime;
  readonly #target: Target;
  readonly #checked: Checked;
  readonly #call: Call;
  readonly callOptions: Invocation['callOptions'];

  constructor(
    runtime: Runtime,
    target: Target,
    checked: Checked,
    call: Call,
    options: InvokeOptions | undefined,
  ) {
    this.#runtime = runtime;
    this.#target = target;
    this.#checked = checked;
    this.#call = call;
    this.callOptions = (options ?? NO_OPTIONS) as Invocation['callOptions'];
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
    return this.#runtime.settings.hooks;
  }

  get heard() {
    return this.#target.heard;
  }

  readonly intercept = async (point: string, payload: unknown): Promise<Passed> =>
    this.#run(this.#target.generation.route(point), payload);

  readonly askOwner = async (point: string, payload: unknown): Promise<Passed> => {
    const { generation, entry, hosted } = this.#target;
    const slot = `${hosted.kind.conflicts?.slot}:${entry.listed.id}`;
    return this.#run(generation.ownerRoute(point, entry.owner, slot), payload);
  };

  readonly proceed = async (input: unknown): Promise<unknown> => {
    const target = this.#target;
    const order = target.order(input === this.input ? this.#checked : await target.checkInput(input));
    // Only a session that has made an offer has contributions, and it can invoke them.
    const answer = await target.sidecar.ask(target, this.#call, (session, work) =>
      session.invoke!(order, work),
    );
    const checked = validate(target.spec.output, answer, 'result');
    return target.output(checked instanceof Promise ? await checked : checked);
  };

  async #run(route: Route, payload: unknown): Promise<Passed> {
    const checked = await validate(route.point.payload, payload, 'payload');
    if (checked.problem !== undefined) throw invalidPayload(route.name, checked.problem);
    if (this.#call.failure) throw this.#call.failure;
    const { number } = this.#target.generation;
    const given = new LazyPayload(route.name, checked.value);
    const result = await interceptOn(this.#runtime, route, given, this.#call, number);
    return { ...result, isReplaced: result.payload !== given.value };
  }
}

/** One invoke that does not stream, on one generation. */
export async function invokeOn(
  runtime: Runtime,
  target: Target,
  input: unknown,
  call: Call,
  options: InvokeOptions | undefined,
): Promise<unknown> {
  const began = runtime.settings.clock.now();
  try {
    const checking = target.checkInput(input);
    const checked = checking instanceof Promise ? await checking : checking;
    const invocation = new RunningInvocation(runtime, target, checked, call, options);
    const { authorize, around } = target.hosted.kind;
    authorize?.(invocation);
    const output = await (around ? around(invocation) : invocation.proceed(checked.value));
    reportInvoke(runtime, target, call, began, 'completed');
    return output;
  } catch (thrown) {
    const error = asRefusal(thrown, target);
    reportInvoke(runtime, target, call, began, error.code === 'ABORTED' ? 'cancelled' : 'failed', error);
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
  { events, settings }: Runtime,
  { hosted, entry, operation, generation }: Target,
  { scope, progress }: Call,
  began: number,
  outcome: 'completed' | 'cancelled' | 'failed',
  error?: PillionError,
): void {
  if (!events.observed) return;
  events.emit({
    type: 'invoke.finished',
    kind: hosted.name,
    id: entry.listed.id,
    operation,
    extension: entry.sidecar.id,
    generation: generation.number,
    durationMs: settings.clock.now() - began,
    outcome,
    ...(progress && { chunks: progress.chunks }),
    ...(scope !== undefined && { scope }),
    ...(outcome === 'failed' && error && { error: error.toJSON() }),
  });
}

function unknownOperation(name: string, operation: string, { listed }: Entry): PillionError {
  return new PillionError('UNKNOWN_OPERATION', {
    extension: listed.extension,
    message: `There is no operation "${operation}" of ${name}. ${suggest(String(operation), listed.operations)}`,
    hint: "A listed contribution's `operations` are those that it has.",
  });
}
