import { randomUUID } from 'node:crypto';
import { isRecord } from '../../../base/json.js';
import { printFailure } from '../../../sdk/failures.js';
import { GatewayError, registerGatewayMethod } from '../../../sdk/kinds/gateway-methods.js';
import { backedBy, type Contributed, type Fields, type Deps } from './deps.js';
import { partOf } from './unsupported.js';

/** A handler answers through `respond`, which it may call after it has returned. */
export function gatewayMethodsOf(
  { logger }: Deps,
  name: string,
  handler: (call: Fields) => unknown,
): Contributed[] {
  const method = String(name ?? '').trim();
  const registration = registerGatewayMethod({
    run: backedBy(
      handler,
      (params, { client = null }) =>
        new Promise((resolve, reject) => {
          let hasResponded = false;
          const respond = (ok: boolean, payload?: unknown, error?: unknown) => {
            hasResponded = true;
            if (ok) resolve(payload);
            else reject(refusalOf(error, payload));
          };
          const req = { type: 'req', id: randomUUID(), method, params };
          const context = partOf("The gateway's context", {}, logger);
          const isWebchatConnect = () => false;
          (async () => handler({ req, params, client, context, respond, isWebchatConnect }))().catch(
            (thrown: unknown) =>
              hasResponded ? printFailure(`The gateway method "${method}"`, thrown) : reject(thrown),
          );
        }),
    ),
  });
  return [{ id: method, registration }];
}

/** Many plugins give no error, and say what went wrong in the payload. */
function refusalOf(error: unknown, payload: unknown): GatewayError {
  const { code, message, details = payload } = isRecord(error) ? error : ({ message: error } as Fields);
  const said = message ?? (isRecord(payload) ? payload.error : undefined);
  return new GatewayError(
    typeof code === 'string' && code !== '' ? code : 'UNAVAILABLE',
    typeof said === 'string' ? said : 'The method refused the call.',
    details,
  );
}
