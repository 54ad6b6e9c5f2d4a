import * as z from 'zod/mini';

/** A string that is not blank. */
export const name = z.string().check(z.regex(/\S/, 'must not be blank'));
export const count = z.int().check(z.minimum(0));
export const sha256 = z.string().check(z.regex(/^[0-9a-f]{64}$/, 'must be 64 lowercase hex digits'));
/** Any JSON value, but present. It is not walked: that would cost more than the rest of a call. */
export const opaque = z.unknown().check(z.refine((value) => value !== undefined, 'is required'));
export const jsonObject = z.record(z.string(), z.unknown());
export const empty = z.strictObject({});

export const optionalText = z.optional(z.string());
export const optionalFlag = z.optional(z.boolean());
export const optionalCount = z.optional(count);
export const optionalNames = z.optional(z.array(z.string()));

/** Peers may write an absent enum as the empty string. */
export function optionalEnum<const Values extends readonly string[]>(values: Values) {
  const absent = z.pipe(
    z.literal(''),
    z.transform(() => undefined),
  );
  return z.optional(z.union([z.enum(values), absent], `expected one of ${values.join(', ')}`));
}

/** What the `scope` feature adds to a call from the host. */
export const callTag = z.optional(
  z.object({
    /** With the `scope` feature: the scope that the host made the call in. */
    scope: optionalText,
    /** What the host passed as the call's `meta`. */
    meta: z.optional(z.unknown()),
    /** What the host passed as the call's `callId`. */
    callId: optionalText,
    /** The call has changed since this guard passed it, and this is its final form. Only a refusal counts. */
    recheck: optionalFlag,
    /** With the `progress` feature: the caller listens to `pillion/progress`. */
    progress: optionalFlag,
    /** With the `trace` feature: the W3C trace context of the host's span for this request. */
    trace: z.optional(z.object({ traceparent: z.string(), tracestate: optionalText })),
  }),
);

/** What it adds to a call to the host: the id of the host's request on whose behalf it is made. */
export const causeTag = z.optional(
  z.object({
    /**
     * With the `scope` feature: the id of the host's request that this call serves. It gives the call that request's
     * scope, and a question pauses that request's deadline.
     */
    cause: z.optional(z.int()),
    /** Counts once that request is over. */
    scope: optionalText,
  }),
);
