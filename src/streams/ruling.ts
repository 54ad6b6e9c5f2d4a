import { isDeepStrictEqual } from 'node:util';
import type { HookPoint } from '../contract/hook-point.js';
import { compiled } from '../protocol/compiled.js';
import type { Payload, Ruling } from '../protocol/dialect.js';
import { messageOf, PillionError } from '../protocol/errors.js';
import { isRecord } from '../protocol/json.js';
import { validate, type Validation } from '../protocol/validate.js';

/** A payload that is serialized when a sidecar first needs it, and not at all if none does. */
export class LazyPayload implements Payload {
  #json: string | undefined;

  constructor(
    readonly point: string,
    readonly value: unknown,
  ) {}

  get json(): string {
    try {
      return (this.#json ??= JSON.stringify(this.value) ?? 'null');
    } catch (cause) {
      throw invalidPayload(this.point, `it is not JSON: ${messageOf(cause)}`);
    }
  }
}

export function invalidPayload(point: string, problem: string): PillionError {
  return new PillionError('INVALID_PAYLOAD', {
    message: `The payload for "${point}" is not valid: ${problem}`,
    hint: "Pass what the hook point's schema describes.",
  });
}

/** The payload after a `replace`, or what is wrong with it. */
export function applyReplacement(
  point: HookPoint,
  before: unknown,
  ruling: Ruling,
): Validation<unknown> | Promise<Validation<unknown>> {
  const { patch, replacement } = ruling;
  if ((patch === undefined) === (replacement === undefined)) {
    return { problem: 'a "replace" decision needs either a "replacement" or a "patch"' };
  }
  const { fold } = point;
  let after = replacement;
  if (patch !== undefined || fold === 'patch') {
    const fields = patch ?? replacement;
    if (!isRecord(before) || !isRecord(fields)) return { problem: 'only an object can patch, or be patched' };
    after = { ...before, ...fields };
  } else if (fold !== 'whole') {
    try {
      after = fold(before, replacement);
    } catch (thrown) {
      return { problem: `replacement: the hook point's fold threw: ${messageOf(thrown)}` };
    }
  }

  const root = patch === undefined ? 'replacement' : 'patch';
  const checked = validate(compiled(point.replacement ?? point.payload), after, root);
  const guard = (result: Validation<unknown>) => guardReadOnly(point, before, result, root);
  return checked instanceof Promise ? checked.then(guard) : guard(checked);
}

function guardReadOnly(
  point: HookPoint,
  before: unknown,
  after: Validation<unknown>,
  root: string,
): Validation<unknown> {
  if (after.problem !== undefined || point.readOnly.length === 0) return after;
  const field = (payload: unknown, name: string) => (isRecord(payload) ? payload[name] : undefined);
  // The original has been through JSON on its way to the extension and back, so it is compared that way too.
  const differs = (a: unknown, b: unknown) =>
    !isDeepStrictEqual(a, b) && JSON.stringify(a) !== JSON.stringify(b);
  const changed = point.readOnly.find((name) => differs(field(before, name), field(after.value, name)));
  return changed === undefined ? after : { problem: `${root}.${changed}: is read-only` };
}
