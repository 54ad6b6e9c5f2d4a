import type { callbackService } from '../contract/callback-service.js';
import type { Context } from './types.js';

/** A client needs only the names, and the schemas would bring zod into every sidecar's start. */
const names = { name: 'contributions', methods: { callBack: {} } } as typeof callbackService;

/** Calls one of a kind's callbacks, for a contribution of this extension. */
export async function callBack(
  ctx: Context,
  address: {
    readonly kind: string;
    readonly id: string;
    readonly callback: string;
    readonly handOver?: boolean;
  },
  input: unknown,
): Promise<unknown> {
  return (await ctx.service(names).callBack({ ...address, input })).value;
}
