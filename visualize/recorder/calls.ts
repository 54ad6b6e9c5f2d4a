import { definedFields } from '../../src/base/collections.js';
import { toPillionError } from '../../src/base/errors.js';
import { isRecord } from '../../src/base/json.js';
import type { InterceptResult } from '../../src/contract/calls.js';
import type { SpanEnd, SpanListener, SpanObserver, SpanStart } from '../../src/ports/spans.js';
import type { CallPart, RecordedCall } from '../call-records.js';
import type { Interest, Sampler } from './sampler.js';
import type { Sanitizer } from './sanitizer.js';

type CallStart = Extract<SpanStart, { type: 'call' }>;
type PartStart = Extract<SpanStart, { type: CallPart['type'] }>;
type Verdict = Pick<RecordedCall, 'outcome' | 'decision' | 'by' | 'reason' | 'error' | 'isError'>;

export interface CallSink {
  readonly sampler: Sampler;
  readonly capturesPayloads: boolean;
  /** That of the latest record. */
  seq(): number;
  /** The call is not redacted yet, and its payloads are JSON text: `callSanitizer` takes it from there. */
  add(call: RecordedCall): void;
}

const MAX_PARTS = 256;
const MAX_PAYLOAD_LENGTH = 256 * 1024;

/** Follows every call, since only its end tells whether it is of interest. Little is done for one that is not. */
export const observeCalls =
  (sink: CallSink): SpanObserver<OpenCall | OpenPart> =>
  (start, parent) =>
    start.type === 'call' ? new OpenCall(start, sink) : parent?.call.begin(start as PartStart, parent);

class OpenPart implements SpanListener {
  readonly began = performance.now();
  ended: number | undefined;
  result: SpanEnd = {};

  constructor(
    readonly call: OpenCall,
    readonly start: PartStart,
    readonly parent: OpenCall | OpenPart,
  ) {}

  end(result: SpanEnd): void {
    this.ended = performance.now();
    this.result = result;
  }
}

class OpenCall implements SpanListener {
  readonly call = this;
  readonly #began = performance.now();
  readonly #after: number;
  readonly #isWithinRate: boolean;
  /** Taken at once, because the host may change the object while the call runs. */
  readonly #input: string | undefined;
  readonly #parts: OpenPart[] = [];
  #omitted = 0;
  #chunks = 0;

  constructor(
    private readonly start: CallStart,
    private readonly sink: CallSink,
  ) {
    const { sampler, capturesPayloads } = sink;
    const interest = this.#usualInterest;
    this.#after = sink.seq();
    this.#isWithinRate = sampler.admitsCall(interest);
    if (capturesPayloads && this.#isWithinRate && sampler.admitsPayloads(interest))
      this.#input = this.#capture(start.input, interest);
  }

  get #usualInterest(): Interest {
    return this.start.method === 'emit' || this.start.method === 'publish' ? 'told' : 'usual';
  }

  begin(start: PartStart, parent: OpenCall | OpenPart): OpenPart | undefined {
    if (this.#parts.length >= MAX_PARTS) {
      this.#omitted++;
      return undefined;
    }
    const part = new OpenPart(this, start, parent);
    this.#parts.push(part);
    return part;
  }

  item(): void {
    this.#chunks++;
  }

  end(end: SpanEnd): void {
    const { start, sink } = this;
    const { sampler } = sink;
    const ended = performance.now();
    const verdict = verdictOf(start, end);
    const interest = this.#interestOf(verdict);
    if (!this.#isWithinRate && (interest === this.#usualInterest || !sampler.admitsCall(interest)))
      return sampler.count('call', start.name, ended - this.#began, verdict.outcome === 'failed');

    // The allowance that has let the payloads in pays for all of them.
    const payer = this.#input === undefined ? interest : this.#usualInterest;
    const isCaptured = this.#input !== undefined || (sink.capturesPayloads && sampler.admitsPayloads(payer));
    const capture = (value: unknown) => (isCaptured ? this.#capture(value, payer) : undefined);
    const { method, name, kind, operation, scope, callId, depth } = start;
    const { generation, target } = end;
    sink.add({
      ...definedFields({ method, name, kind, operation, scope, callId, depth, generation, ...verdict }),
      extension: target?.extension,
      after: this.#after,
      startedAt: Date.now() - Math.round(ended - this.#began),
      durationMs: rounded(ended - this.#began),
      parts: this.#parts.map((part) => this.#describe(part, ended, capture)),
      chunks: this.#chunks || undefined,
      omitted: this.#omitted || undefined,
      input: this.#input ?? capture(start.input),
      output: capture(end.output),
    });
  }

  #interestOf({ outcome, isError }: Verdict): Interest {
    const parts = this.#parts;
    if (outcome !== 'completed' || isError || parts.some(({ result }) => result.error)) return 'troubled';
    return parts.some(isReplacement) ? 'changed' : this.#usualInterest;
  }

  #describe(part: OpenPart, now: number, capture: (value: unknown) => string | undefined): CallPart {
    const { start, parent, began, ended = now, result } = part;
    const isChangedRound =
      start.type === 'round' && this.#parts.some((it) => it.parent === part && isReplacement(it));
    return {
      type: start.type,
      name: nameOf(start),
      parent: parent instanceof OpenPart ? this.#parts.indexOf(parent) : undefined,
      extension: 'extension' in start ? start.extension : 'sidecar' in start ? start.sidecar?.id : undefined,
      recheck: ('recheck' in start && start.recheck) || undefined,
      slot: ('phase' in start && start.phase === 'slot') || undefined,
      startMs: rounded(began - this.#began),
      durationMs: rounded(ended - began),
      decision: result.decision,
      reason: result.reason,
      // A round fails with the error of its last hook.
      error: start.type === 'round' ? undefined : errorOf(result),
      input: isChangedRound ? capture(start.input) : undefined,
      output: isReplacement(part) ? capture(result.output) : undefined,
    };
  }

  #capture(value: unknown, interest: Interest): string | undefined {
    let json: string | undefined;
    try {
      json = JSON.stringify(value);
    } catch {
      return '"… not JSON"';
    }
    if (json === undefined) return undefined;
    this.sink.sampler.spendOnPayload(interest, Math.min(json.length, MAX_PAYLOAD_LENGTH));
    return json.length <= MAX_PAYLOAD_LENGTH ? json : `"… ${json.length} characters, too many to capture"`;
  }
}

/** For one batch, in which the same names and payloads come again and again, and no new secret is learned. */
export function callSanitizer(sanitizer: Sanitizer): (call: RecordedCall) => RecordedCall {
  const text = once((it) => sanitizer.value(it) as string);
  const payload = once((json) => sanitizer.value(JSON.parse(json)));
  const clean = <Item extends RecordedCall | CallPart>(item: Item): Item => ({
    ...sanitizer.errorsOf([item])[0]!,
    name: text(item.name) ?? '',
    reason: text(item.reason),
    input: payload(item.input),
    output: payload(item.output),
  });
  return (call) => ({
    ...clean(call),
    scope: call.scope && sanitizer.scope(call.scope),
    callId: text(call.callId),
    parts: call.parts.map(clean),
  });
}

function once<Value>(compute: (text: string) => Value): (text: unknown) => Value | undefined {
  const known = new Map<string, Value>();
  return (text) => {
    if (typeof text !== 'string') return undefined;
    if (!known.has(text)) known.set(text, compute(text));
    return known.get(text);
  };
}

function verdictOf({ method }: CallStart, end: SpanEnd): Verdict {
  const { output } = end;
  const error = errorOf(end);
  if (error?.code === 'CALL_BLOCKED') {
    const { outcome, reason } = (error.details ?? {}) as Partial<InterceptResult>;
    return { outcome: 'blocked', decision: outcome, by: error.extension, reason, error };
  }
  if (error) return { outcome: error.code === 'ABORTED' ? 'cancelled' : 'failed', error };
  if (method === 'intercept') {
    const { ok, outcome, by, reason } = output as InterceptResult;
    return { outcome: ok ? 'completed' : 'blocked', decision: outcome, by, reason };
  }
  return { outcome: 'completed', isError: (isRecord(output) && output.isError === true) || undefined };
}

/** What the host's own code throws, a `permit` for one, may be anything. */
function errorOf({ error }: SpanEnd): RecordedCall['error'] {
  if (error === undefined) return undefined;
  const options = { doing: "The host's own code failed", hint: 'The fault is in the application.' };
  return error?.name === 'PillionError'
    ? error.toJSON()
    : toPillionError(error, 'EXTENSION_ERROR', options).toJSON();
}

function nameOf(start: PartStart): string {
  if (start.type === 'wait') return start.reason;
  if (start.type === 'run') return start.id;
  if (start.type === 'service') return start.method;
  return start.type === 'permit' ? start.type : start.point;
}

const isReplacement = ({ start, result }: OpenPart) => start.type === 'hook' && result.decision === 'replace';
const rounded = (ms: number) => Math.round(ms * 1000) / 1000;
