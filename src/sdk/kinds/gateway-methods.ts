import type { GatewayAnswer } from '../../contract/kinds/gateway-methods.js';
import { isRecord } from '../../base/json.js';
import type { Registration } from '../contributions.js';
import { redact } from '../failures.js';
import type { Context } from '../types.js';

export interface GatewayContext extends Context {
  /** What the host says of the caller: its `meta.client`. */
  readonly client: unknown;
}

export interface GatewayMethod {
  readonly description?: string;
  /** A JSON Schema, which the host checks the params against. */
  readonly parameters?: Readonly<Record<string, unknown>>;
  /** Return the payload, or throw a `GatewayError`. */
  // oxlint-disable-next-line no-explicit-any -- a JSON Schema gives the compiler nothing to go by
  run(params: any, ctx: GatewayContext): unknown;
}

/** A refusal that is meant for the caller. Of any other error the caller learns only that there was one. */
export class GatewayError extends Error {
  override readonly name = 'GatewayError';

  constructor(
    readonly code: string,
    message: string,
    readonly details?: unknown,
  ) {
    super(message);
  }
}

export function registerGatewayMethod(method: GatewayMethod): Registration {
  if (typeof method.run !== 'function') return { ...method };
  const run = async (params: unknown, ctx: Context): Promise<GatewayAnswer> => {
    const client = isRecord(ctx.meta) ? ctx.meta.client : undefined;
    try {
      return { ok: true, payload: await method.run(params, Object.assign(ctx, { client })) };
    } catch (thrown) {
      if (!(thrown instanceof GatewayError)) throw thrown;
      const { code, message, details } = thrown;
      return { ok: false, error: { code, message: redact(message), details } };
    }
  };
  return { ...method, run };
}
