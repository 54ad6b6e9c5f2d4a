import type { Service, ServiceClient } from '../contract/service.js';
import { PillionError } from '../base/errors.js';
import type { Call } from './call.js';
import type { Lane } from './request-queue.js';

export function createServiceClient<S extends Service>(call: Call, definition: S): ServiceClient<S> {
  const methods = Object.keys(definition.methods).map((method) => [
    method,
    (params: unknown) => callService(call, 'service', definition.name, method, params),
  ]);
  return Object.fromEntries(methods) as ServiceClient<S>;
}

export async function callService(
  call: Call,
  lane: Lane,
  service: string,
  method: string,
  params: unknown,
): Promise<unknown> {
  if (!call.host.features.has('services')) {
    throw new PillionError('FEATURE_UNAVAILABLE', {
      message: `${service}.${method} needs a host with services, and this one has none.`,
      hint: 'Run the extension in a Pillion host, or catch this error and go on without.',
    });
  }
  const pillion = call.causeTag;
  return (await call.host.request(lane, 'pillion/service/call', { service, method, params, pillion })).value;
}
