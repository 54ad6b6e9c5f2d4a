import type { ErrorCode } from '../../src/base/errors.js';
import { isRecord } from '../../src/base/json.js';
import type { RecordedCall } from '../call-records.js';
import type { RecordOf } from '../records.js';
import type { Disturbances } from './disturbances.js';
import { isAltered, isMadeUp, ranInHost, whyUnlike } from './left-out.js';
import { callOf, Expression } from './source.js';
import { firstLineOf, type Step } from './step.js';
import { eventsOf, recordsOf, reloadBeginnings, type Stretch } from './stretch.js';

type CallRecord = RecordOf<'call'>;
type Expectation = Pick<Step, 'code' | 'check' | 'bug'>;

/** The caller's own doing. Such a call never reached an extension, or was ended by the host. */
const CALLERS_FAULTS: readonly (ErrorCode | undefined)[] = [
  'INVALID_OPTIONS',
  'INVALID_PAYLOAD',
  'HOST_NOT_STARTED',
  'HOST_STOPPED',
  'PIN_RELEASED',
  'UNKNOWN_HOOK_POINT',
  'UNKNOWN_KIND',
];

/** A call that takes no input shows by its output that its payloads were captured. */
export const hasInput = ({ input, output }: RecordedCall): boolean =>
  input !== undefined || output !== undefined;

/** Nothing went wrong with it that the trace could show, so only a person can call its answer wrong. */
export function isAnswered({ method, outcome, isError, chunks, parts }: RecordedCall): boolean {
  const isClean = !isError && !parts.some(({ type, error }) => type === 'hook' && error);
  const hasEnded = outcome === 'completed' || outcome === 'blocked';
  return hasEnded && isClean && (method === 'intercept' || (method === 'invoke' && !chunks));
}

/** The calls that the host itself made. Those within them come about again. */
export function hostCallsOf(stretch: Stretch): CallRecord[] {
  return recordsOf(stretch, 'call').filter(
    ({ call }) => call.depth === 0 && !CALLERS_FAULTS.includes(call.error?.code) && !isMadeUp(call, stretch),
  );
}

/** @param wrong The `seq` of a call whose answer is the bug. */
export function callSteps(stretch: Stretch, disturbances: Disturbances, wrong?: number): Step[] {
  const calls = hostCallsOf(stretch).sort(
    (a, b) => a.call.after - b.call.after || a.call.startedAt - b.call.startedAt,
  );
  const pins = pinsOf(stretch, calls);
  const steps = calls.map((record, index): Step => {
    const { call, seq } = record;
    const began = call.after + (0.5 * (index + 1)) / (calls.length + 1) + 0.25;
    const leftOut = (why: string) => ({
      began,
      note: `Not repeated, since ${why}: ${call.method} ${call.name}`,
    });
    if (!hasInput(call)) return leftOut('its input was not recorded');
    const source = sourceOf(call, pins.find((it) => it.calls.includes(record))?.name ?? 'host');
    const why = whyUnlike(call);
    if (call.method === 'emit' || call.method === 'publish')
      return why ? leftOut(why) : { began, code: source };
    const check = seq === wrong ? refutation(call, source) : expectation(record, source, disturbances);
    if (why && !check.bug) return leftOut(why);
    const gap =
      why && `The bug in "${call.name}" may not show as it did, since ${why}. Supply what is missing.`;
    return { began, ended: seq, gap, ...check };
  });
  return [...steps, ...pins.flatMap((pin) => pin.steps)];
}

/** A call on a generation that was replaced before the call began was made through a pin. */
function pinsOf(stretch: Stretch, all: readonly CallRecord[]) {
  const beginningOf = reloadBeginnings(stretch);
  return eventsOf(stretch, 'generation.active').flatMap(({ generation, seq }) => {
    const calls = all.filter(({ call }) => call.generation === generation - 1 && call.after >= seq);
    if (calls.length === 0) return [];
    const name = `turn${generation - 1}`;
    const taken = beginningOf(seq) - 0.125;
    const released = Math.max(...calls.map((it) => it.seq)) + 0.125;
    const steps: Step[] = [
      { began: taken, code: `const ${name} = host.pin()` },
      { began: released, code: `${name}.release()` },
    ];
    return [{ name, calls, steps }];
  });
}

function sourceOf(call: RecordedCall, target: string): string {
  const { method, kind, name, input, scope, operation, callId, outcome, durationMs } = call;
  const signal =
    outcome === 'cancelled' ? new Expression(`AbortSignal.timeout(${Math.ceil(durationMs)})`) : undefined;
  const isTool = kind === 'tools';
  const options = { scope, callId, operation: isTool ? undefined : operation, signal };
  const given = Object.values(options).some((it) => it !== undefined) ? options : undefined;
  const source = callOf(
    `${target}.${method}`,
    ...(method === 'invoke' ? [kind, name] : [name]),
    input,
    given,
  );
  return method === 'stream' || call.chunks ? `read(${source})` : source;
}

/** What went well must go the same way, and what went wrong must not. */
function expectation({ call, seq }: CallRecord, source: string, disturbances: Disturbances): Expectation {
  const { method, outcome, by, after } = call;
  // A tool of the host's that has failed is no extension's bug, and does nothing in the test.
  const isHosts = ranInHost(call) && (call.error?.extension ?? call.extension) === call.extension;
  const { error, isError }: Partial<RecordedCall> = isHosts ? {} : call;
  const expect = (matcher: string, value: unknown) => ({ code: source, check: callOf(matcher, value) });
  const errors = [
    error,
    ...call.parts.map((part) => (part.type === 'hook' ? part.error : undefined)),
  ].flatMap((it) => it ?? []);
  // How such a call ends is a matter of timing.
  if (outcome === 'cancelled' || errors.some((it) => disturbances.explains(it, after, seq)))
    return { code: `${source}.catch(() => {})` };

  const fault = errors.find(({ code }) => code !== 'CALL_BLOCKED');
  if (fault && method === 'intercept')
    return { ...expect('toMatchObject', { skipped: [] }), bug: firstLineOf(fault.message) };
  if (method === 'intercept') return expect('toMatchObject', { ok: outcome === 'completed', by });
  if (outcome === 'blocked' && !fault)
    return { ...expect('toMatchObject', { code: 'CALL_BLOCKED', extension: by }), code: orError(source) };
  const bug = fault
    ? firstLineOf(fault.message)
    : isError
      ? `The tool "${call.name}" answered with an error. ${firstLineOf(textIn(call.output))}`.trim()
      : undefined;
  if (call.kind !== 'tools') return { code: source, bug };
  if (fault && fault !== error) return { ...expect('not.toHaveProperty', 'skipped'), bug };
  return { ...expect('not.toMatchObject', { isError: true }), bug };
}

/** What a test can hold against a call's answer: as much of it as the trace has unaltered. */
export function answerOf({ method, outcome, output, by }: RecordedCall): unknown {
  if (method === 'intercept') {
    const payload = isRecord(output) && !isAltered(output.payload) ? output.payload : undefined;
    return { ok: outcome === 'completed', by, payload };
  }
  return outcome === 'blocked' ? { code: 'CALL_BLOCKED' } : isAltered(output) ? undefined : output;
}

function refutation(call: RecordedCall, source: string): Expectation {
  const answer = answerOf(call);
  return {
    code: call.error ? orError(source) : source,
    check: callOf(isRecord(answer) ? 'not.toMatchObject' : 'not.toEqual', answer),
    bug: `The answer to "${call.name}" was wrong.`,
  };
}

function textIn(result: unknown): string {
  const [first]: unknown[] = isRecord(result) && Array.isArray(result.content) ? result.content : [];
  return isRecord(first) && typeof first.text === 'string' ? first.text : '';
}

const orError = (source: string) => `${source}.catch((error) => error)`;
