import { expect, test } from 'vitest';
import { SimulatedClock } from 'xstate';
import { Standstill } from '../../src/actors/sidecar/standstill.js';
import { PillionError } from '../../src/base/errors.js';
import { Call, Work } from '../../src/ports/work.js';
import { Attendance } from '../../src/calls/attendance.js';

const givenUp = new PillionError('ABORTED', { message: 'Given up.', hint: '' });

test.each([true, false])(
  'with several possible causes, it aborts once all have ended, if one failed: %s',
  (fails) => {
    const work = () => new Work(new Call(), 1000, new SimulatedClock(), () => givenUp);
    const [one, other] = [work(), work()];
    const request = { service: 's', method: 'm', params: {}, signal: new AbortController().signal };
    const { signal } = new Attendance({ ...request, causes: [one, other] }, new Standstill(new Set()));
    if (fails) one.abandon(givenUp);
    else one.finish();
    expect(signal.aborted).toBe(false);
    other.finish();
    expect(signal.reason).toBe(fails ? givenUp : undefined);
  },
);
