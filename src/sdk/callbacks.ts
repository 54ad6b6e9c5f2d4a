import type { callbackService } from '../contract/callback-service.js';
import { PillionError, type ErrorJson } from '../base/errors.js';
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

/** Leaves inputs in the host's queue for a callback. Gives, for each, its ticket or why it was refused. */
export async function handOver(ctx: Context, address: Address, inputs: unknown[]) {
  const { value, firstTicket = 0 } = await ctx.service(names).callBack({ ...address, handOver: inputs });
  return (value as (ErrorJson | null)[]).map((error, index) =>
    error ? new PillionError(error.code, error) : firstTicket + index,
  );
}

/** What `callBack` would have given for an input that was handed over. */
export async function answerTo(ctx: Context, address: Address, ticket: number): Promise<unknown> {
  return (await ctx.service(names).callBack({ ...address, ticket })).value;
}
