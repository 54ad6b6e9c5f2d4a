import type { GatewayAnswer } from '../contract/kinds/gateway-methods.js';
import type { ErrorCode, PillionError } from '../protocol/errors.js';
import type { HostWith, MountCallOptions } from './host-with.js';
import { troubleOf } from './trouble.js';

export interface GatewayCallOptions extends Omit<MountCallOptions, 'meta'> {
  /** Any JSON about the caller, for the handler's `ctx.client`. */
  readonly client?: unknown;
  readonly meta?: Readonly<Record<string, unknown>>;
}

type Refusal = Extract<GatewayAnswer, { ok: false }>['error'];

const refusals = {
  timeout: { code: 'TIMEOUT', message: 'The method did not answer in time.' },
  unavailable: { code: 'UNAVAILABLE', message: 'The method is not available now.' },
  fault: { code: 'INTERNAL', message: 'The method failed.' },
};

/** Gives an answer that is fit to send to a remote caller, whatever happens. The causes are on `events$`. */
export async function callGatewayMethod(
  host: HostWith<'gatewayMethods'>,
  name: string,
  params?: unknown,
  { client, meta, ...options }: GatewayCallOptions = {},
): Promise<GatewayAnswer> {
  try {
    const told = client === undefined ? meta : { ...meta, client };
    return {
      ok: true,
      payload: await host.invoke('gatewayMethods', name, params, { ...options, meta: told }),
    };
  } catch (thrown) {
    return { ok: false, error: refusalOf(thrown as PillionError) };
  }
}

const hostsOwnMistakes = new Set<ErrorCode>(['INVALID_OPTIONS', 'UNKNOWN_KIND']);

function refusalOf(error: PillionError): Refusal {
  if (hostsOwnMistakes.has(error.code)) throw error;
  if (error.code === 'METHOD_REFUSED') return error.details as Refusal;
  if (error.code === 'UNKNOWN_CONTRIBUTION')
    return { code: 'UNKNOWN_METHOD', message: 'There is no such method.' };
  if (error.code === 'INVALID_PAYLOAD') return { code: 'INVALID_PARAMS', message: error.message };
  return { ...refusals[troubleOf(error)] };
}
