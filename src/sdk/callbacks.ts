import type { callbackService } from '../contract/callback-service.js';
import { PillionError, type ErrorJson } from '../protocol/errors.js';
import type { Context } from './types.js';

/** A client needs only the names, and the schemas would bring zod into every sidecar's start. */
const names = { name: 'contributions', methods: { callBack: {} } } as typeof callbackService;

interface Address {
  readonly kind: string;
  readonly id: string;
  readonly callback: string;
}

/** Calls one of a kind's callbacks, for a contribution of this extension. */
export async function callBack(ctx: Context, address: Address, input: unknown): Promise<unknown> {
  return (await ctx.service(names).callBack({ ...address, input })).value;
}

/** Leaves inputs in the host's queue for a callback. Gives, for each, why it was refused, if it was. */
export async function handOver(ctx: Context, address: Address, inputs: unknown[]) {
  const { value } = await ctx.service(names).callBack({ ...address, handOver: inputs });
  return (value as (ErrorJson | null)[]).map((error) => error && new PillionError(error.code, error));
}
