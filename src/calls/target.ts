import { freeze } from 'immer';
import type { RequestOptions, Sidecar } from '../actors/sidecar/sidecar.js';
import { UnusableSchema, type JsonSchemaCheck } from '../manifest/json-schema.js';
import type { Operation } from '../contract/kind.js';
import { stageOf } from '../contract/kinds/tool-points.js';
import type { Route } from '../actors/sidecar/gate.js';
import { nameOf, type TableEntry, type HostedKind } from '../generations/contributions.js';
import type { Generation } from '../generations/generation.js';
import type { InvokeRequest } from '../ports/peer.js';
import type { Call } from '../ports/work.js';
import { messageOf, PillionError } from '../base/errors.js';
import { jsonProblem } from '../base/json.js';
import { plainText } from '../base/plain-text.js';
import { suggest } from '../base/suggest.js';
import { andThen, validate, type Validation } from '../base/validate.js';
import type { InvokeOptions, Skip } from '../contract/calls.js';
import type { CallContext } from './context.js';

const ANSWER_MS = 30_000;

/** One operation of one contribution in one generation, and so the route of an `invoke`. */
export class Target implements Route, RequestOptions {
  readonly hosted: HostedKind;
  /** Absent for the host's own. */
  readonly sidecar: Sidecar | undefined;
  readonly operation: string;
  readonly spec: Operation;
  readonly what: string;
  readonly timeoutMs: number;
  /** A call cannot do without the contributor, and waits for its restart. */
  readonly required = true;
  readonly isCallersDeadline: boolean;
  /** The hook points on its way that have a subscriber. */
  readonly points: readonly string[];
  readonly steps: Route['steps'];
  readonly sidecars: Route['sidecars'];

  /** Throws for an operation that there is not. */
  constructor(
    { settings }: CallContext,
    readonly generation: Generation,
    readonly entry: TableEntry,
    options: InvokeOptions | undefined,
  ) {
    const { kind, listed, sidecar, owner } = entry;
    const hosted = (this.hosted = generation.contributions(kind).hosted);
    const operation = (this.operation = options?.operation ?? hosted.kind.defaultOperation);
    const spec = listed.operations.includes(operation) ? hosted.kind.operations[operation] : undefined;
    const name = `the ${hosted.noun} "${listed.id}"`;
    if (!spec) throw unknownOperation(name, operation, entry);
    this.sidecar = sidecar;
    this.spec = spec;
    this.what = operation === hosted.kind.defaultOperation ? name : `"${operation}" of ${name}`;
    this.isCallersDeadline = options?.timeoutMs !== undefined;
    this.timeoutMs =
      options?.timeoutMs ??
      sidecar?.spec.extension.contributes?.find((declared) => declared.name === kind)?.timeoutMs ??
      spec.timeoutMs ??
      (spec.streams ? settings.timeouts.streamIdleMs : ANSWER_MS);

    const hooks = generation.hooksOf(kind);
    this.points = hooks.points;
    const { what, timeoutMs, required, isCallersDeadline } = this;
    const own = sidecar ? [{ sidecar, what, timeoutMs, required, isCallersDeadline }] : [];
    this.steps = [...own, ...hooks.steps];
    this.sidecars = [sidecar, owner, ...hooks.sidecars].filter((it) => it !== undefined);
  }

  /** Whether a hook may change or withhold a tool's result. */
  get isResultGuarded(): boolean {
    return this.points.some((name) => {
      const { point, steps, absent } = this.generation.route(name);
      return steps.length + absent.length > 0 && stageOf(name, { [name]: point })?.stage === 'after';
    });
  }

  /** The input as the extension gets it. Throws `INVALID_PAYLOAD`. */
  checkInput(input: unknown): Checked | Promise<Checked> {
    const compiling = this.entry.compileChecks?.();
    if (compiling) return compiling.then(() => this.checkInput(input));
    return andThen(validate(this.spec.input, input, 'input'), (checked) => this.#input(checked));
  }

  /** Asks the contributor, and checks its answer. */
  run({ request, value: input }: Checked, call: Call): Promise<unknown> {
    if (!call.span) return this.#ask(request, call);
    const { kind, id, operation } = request;
    const span = call.span.begin({ type: 'run', kind, id, operation, sidecar: this.sidecar, input });
    return span.endWith(
      this.sidecar ? this.#ask(request, call) : span.within(() => this.#ask(request, call)),
    );
  }

  async #ask(request: InvokeRequest, call: Call): Promise<unknown> {
    const { entry } = this;
    // Only a peer that has made an offer has contributions, and it can invoke them.
    const answer = await (entry.sidecar
      ? entry.sidecar.ask(this, call, (peer, work) => peer.contributions!.invoke(request, work))
      : entry.run(request, this, call));
    return this.checkOutput(answer);
  }

  /** The answer as the caller gets it, or a promise of that. Throws `INVALID_RESULT`. */
  checkOutput(answer: unknown, root = 'result'): unknown {
    return andThen(validate(this.spec.output, answer, root), (checked) => {
      if (checked.problem === undefined) return checked.value;
      const { sidecar } = this;
      throw new PillionError('INVALID_RESULT', {
        extension: sidecar?.id,
        message: `${nameOf(this.entry)} gave an invalid result for ${this.what}: ${sidecar?.clean(checked.problem) ?? checked.problem}`,
        hint: "Return what the operation's output schema describes.",
      });
    });
  }

  #input(checked: Validation<unknown>): Checked {
    if (checked.problem !== undefined) throw this.#invalidInput(checked.problem);
    const { hosted, entry, operation, what } = this;
    const check = entry.inputChecks.get(operation);
    let { value } = checked;
    let inputJson = this.#serialize(value);
    if (check?.coerces) value = this.#copy(value, inputJson);
    const problem = this.#schemaProblem(check, value, inputJson?.length ?? 0) ?? jsonProblem(value, 'input');
    if (problem !== undefined) throw this.#invalidInput(problem);
    if (check?.coerces) inputJson = this.#serialize(value);
    return { value, request: { kind: hosted.name, id: entry.listed.id, operation, what, inputJson } };
  }

  /** For a check that changes its value. A NaN must not get there as null, which would become 0. */
  #copy(value: unknown, json: string | undefined): unknown {
    const problem = jsonProblem(value, 'input');
    if (problem !== undefined) throw this.#invalidInput(problem);
    return json && JSON.parse(json);
  }

  #serialize(value: unknown): string | undefined {
    try {
      return JSON.stringify(value);
    } catch (cause) {
      throw this.#invalidInput(`it is not JSON: ${jsonProblem(value, 'input') ?? messageOf(cause)}`);
    }
  }

  #schemaProblem(check: JsonSchemaCheck | undefined, value: unknown, length: number): string | undefined {
    try {
      return check?.problemOf(value, 'input', length);
    } catch (thrown) {
      if (!(thrown instanceof UnusableSchema)) throw thrown;
      throw new PillionError('INVALID_CONTRIBUTION', {
        extension: this.sidecar?.id,
        message: `The input for ${this.what} could not be checked. ${thrown.message}.`,
        hint: thrown.hint,
      });
    }
  }

  #invalidInput(problem: string): PillionError {
    return new PillionError('INVALID_PAYLOAD', {
      message: plainText(`The input for ${this.what} is not valid: ${problem}`),
      hint: 'Pass what its schema describes. The extension was not called.',
    });
  }
}

/** One `invoke` of a target. */
export interface Invoke {
  readonly context: CallContext;
  readonly target: Target;
  readonly call: Call;
  readonly options?: InvokeOptions;
  /** Those that were passed over so far, at any hook point. */
  readonly skipped: Skip[];
}

/** An input that has passed. It is serialized at once, so that no later change to it goes unchecked. */
export interface Checked {
  readonly value: unknown;
  readonly request: InvokeRequest;
}

/** The input as the extension will get it, whatever the caller does to its own object meanwhile. */
export function frozen({ request }: Checked): Checked {
  return { value: request.inputJson && freeze(JSON.parse(request.inputJson), true), request };
}

function unknownOperation(name: string, operation: string, { listed }: TableEntry): PillionError {
  return new PillionError('UNKNOWN_OPERATION', {
    extension: listed.extension,
    message: `There is no operation "${operation}" of ${name}. ${suggest(String(operation), listed.operations)}`,
    hint: "A listed contribution's `operations` are those that it has.",
  });
}
