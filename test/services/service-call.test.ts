import { expect, test } from 'vitest';
import { SimulatedClock } from 'xstate';
import { DeadlinePause } from '../../src/actors/sidecar/deadline-pause.js';
import { PillionError } from '../../src/base/errors.js';
import { Call, Work } from '../../src/ports/work.js';
import { ServiceCall } from '../../src/calls/service-call.js';

const givenUp = new PillionError('ABORTED', { message: 'Given up.', hint: '' });

test.each([true, false])(
  'with several possible causes, it aborts once all have ended, if one failed: %s',
  (fails) => {
    const work = () => new Work(new Call(), 1000, new SimulatedClock(), () => givenUp);
    const [one, other] = [work(), work()];
    const request = { service: 's', method: 'm', params: {}, signal: new AbortController().signal };
    const { signal } = new ServiceCall({ ...request, causes: [one, other] }, new DeadlinePause(new Set()));
    if (fails) one.abandon(givenUp);
    else one.finish();
    expect(signal.aborted).toBe(false);
    other.finish();
    expect(signal.reason).toBe(fails ? givenUp : undefined);
  },
);
