import { services } from '../../contract/kinds/background-services.js';
import type { AnyScript, FakeContext } from '../fake-script.js';
import type { Simulation } from './simulation.js';

const SERVICES = 'pillion-testing-services';

export const serviceKind = { [SERVICES]: services };

/** It has a contribution that the host starts and stops. */
export function withService(script: AnyScript, simulation: () => Simulation): AnyScript {
  const service = {
    start: (_: unknown, { process }: FakeContext) => simulation().oracle.services.started(process),
    stop: (_: unknown, { process }: FakeContext) => simulation().oracle.services.stopped(process),
  };
  return { ...script, contributes: { ...script.contributes, [SERVICES]: { service } } };
}
