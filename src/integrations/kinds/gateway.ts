import type { GatewayAnswer } from '../../contract/kinds/gateway-methods.js';
import type { ErrorCode, PillionError } from '../../base/errors.js';
import { jsonProblem } from '../../base/json.js';
import { checkOptionNames, invalidOptions } from '../../base/option-names.js';
import { isSecretSetting } from '../../base/secret-names.js';
import { mountCallOptions, type HostWith, type MountCallOptions } from './host-with.js';
import { failureKindOf } from './failure-kind.js';

export interface GatewayCallOptions extends Omit<MountCallOptions, 'meta'> {
  /** Any JSON about the caller, for the handler's `ctx.client`. Texts with secret-looking names are withheld. */
  readonly client?: unknown;
  /** JSON for the handler's `ctx.meta`. */
  readonly meta?: Readonly<Record<string, unknown>>;
}

type Refusal = Extract<GatewayAnswer, { ok: false }>['error'];

const refusals = {
  timeout: { code: 'TIMEOUT', message: 'The method did not answer in time.' },
  unavailable: { code: 'UNAVAILABLE', message: 'The method is not available now.' },
  fault: { code: 'INTERNAL', message: 'The method failed.' },
};

/** Gives an answer that is fit to send to a remote caller, whatever happens to the call. The causes are on `events$`. */
export async function callGatewayMethod(
  host: HostWith<'gatewayMethods'>,
  name: string,
  params?: unknown,
  given: GatewayCallOptions = {},
): Promise<GatewayAnswer> {
  checkOptionNames('callGatewayMethod', given, ['client', ...mountCallOptions]);
  const { client, meta, ...options } = given;
  const problem = jsonProblem(client, 'client');
  if (problem !== undefined) throw invalidOptions(`callGatewayMethod: ${problem}`);
  try {
    const told = client === undefined ? meta : { ...meta, client: withoutCredentials(client) };
    const payload = await host.invoke('gatewayMethods', name, params, { ...options, meta: told });
    return { ok: true, payload };
  } catch (thrown) {
    return { ok: false, error: refusalOf(thrown as PillionError) };
  }
}

/** A host's record of a connection often holds what the caller signed in with. A `sessionKey` only names a conversation. */
function withoutCredentials(client: unknown): unknown {
  const isCredential = (name: string) => isSecretSetting(name) && !/^(?:key|sessionKey|auth)$/.test(name);
  const json = JSON.stringify(client, (name, value: unknown) =>
    typeof [value].flat()[0] === 'string' && isCredential(name) ? undefined : value,
  );
  return json && JSON.parse(json);
}

const hostsOwnMistakes = new Set<ErrorCode>(['INVALID_OPTIONS', 'UNKNOWN_KIND']);

function refusalOf(error: PillionError): Refusal {
  if (hostsOwnMistakes.has(error.code)) throw error;
  if (error.code === 'METHOD_REFUSED') return error.details as Refusal;
  if (error.code === 'UNKNOWN_CONTRIBUTION')
    return { code: 'UNKNOWN_METHOD', message: 'There is no such method.' };
  if (error.code === 'INVALID_PAYLOAD') return { code: 'INVALID_PARAMS', message: error.message };
  return { ...refusals[failureKindOf(error)] };
}
