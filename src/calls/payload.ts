import { isDeepStrictEqual } from 'node:util';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { HookPoint } from '../contract/hook-point.js';
import type { HookRoute } from '../generations/route.js';
import type { HookResult, Payload } from '../ports/peer.js';
import type { Call } from '../ports/work.js';
import { messageOf, PillionError } from '../base/errors.js';
import { isRecord, toJson } from '../base/json.js';
import { validate, type Validation } from '../base/validate.js';

/** A payload that is serialized when a sidecar first needs it, and not at all if none does. */
export class LazyPayload implements Payload {
  #json: string | undefined;

  constructor(
    readonly point: string,
    readonly value: unknown,
  ) {}

  get json(): string {
    try {
      return (this.#json ??= toJson(this.value, 'payload'));
    } catch (cause) {
      throw invalidPayload(this.point, `it is not JSON: ${messageOf(cause)}`);
    }
  }
}

/** Throws `INVALID_PAYLOAD`. */
export function payloadOf(point: string, checked: Validation<unknown>): LazyPayload {
  if (checked.problem !== undefined) throw invalidPayload(point, checked.problem);
  return new LazyPayload(point, checked.value);
}

export async function checkPayload({ name, point }: HookRoute, value: unknown): Promise<LazyPayload> {
  return payloadOf(name, await validate(point.payload, value, 'payload'));
}

function invalidPayload(point: string, problem: string): PillionError {
  return new PillionError('INVALID_PAYLOAD', {
    message: `The payload for "${point}" is not valid: ${problem}`,
    hint: "Pass what the hook point's schema describes.",
  });
}

/** The payload after a `replace`, or what is wrong with it. */
export async function applyReplacement(
  point: HookPoint,
  before: unknown,
  answer: HookResult,
  call: Call,
): Promise<Validation<unknown>> {
  const { patch, replacement } = answer;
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
  let checked = await call.unlessAborted(validate(point.replacement ?? point.payload, after, root));
  if (checked.problem !== undefined && point.replacement) {
    const lenient = await call.unlessAborted(validate(point.payload, after, root));
    if (
      lenient.problem === undefined &&
      (await call.unlessAborted(isOnlyUnchangedAtFault(point.replacement, before, lenient.value)))
    )
      checked = lenient;
  }
  if (checked.problem !== undefined) return checked;
  const { value } = checked;
  const changed = point.readOnly.find((name) => isChanged(name, before, value));
  return changed === undefined ? checked : { problem: `${root}.${changed}: is read-only` };
}

/** An extension does not answer for a field that is as the host passed it. */
async function isOnlyUnchangedAtFault(schema: StandardSchemaV1, before: unknown, after: unknown) {
  const { issues = [] } = await schema['~standard'].validate(after);
  const fields = issues.map(({ path: [first] = [] }) => (typeof first === 'object' ? first.key : first));
  return (
    fields.length > 0 && fields.every((name) => typeof name === 'string' && !isChanged(name, before, after))
  );
}

/** The original has been through JSON on its way to the extension and back, so it is compared that way too. */
function isChanged(field: string, before: unknown, after: unknown): boolean {
  const [old, now] = [before, after].map((payload) => (isRecord(payload) ? payload[field] : undefined));
  return !isDeepStrictEqual(old, now) && JSON.stringify(old) !== JSON.stringify(now);
}
