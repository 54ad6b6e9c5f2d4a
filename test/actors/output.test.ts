import { expect, test } from 'vitest';
import { ThreadBudget } from '../../src/base/thread-budget.js';
import { Output } from '../../src/actors/process/output.js';
import { Events, type HostEvent } from '../../src/ports/events.js';
import { systemClock } from '../../src/base/clock.js';

test('a terminal escape within a nested log field is spelt out, and other fields keep their shape', () => {
  const [events, seen] = [new Events(), [] as HostEvent[]];
  events.events$.subscribe((event) => seen.push(event));
  const fields = { hidden: ['\x1b[2J'], list: [1, 'two'] };
  new Output('a', {}, events, systemClock, new ThreadBudget()).log({
    source: 'log',
    level: 'info',
    message: 'hi',
    fields,
  });
  expect(seen).toMatchObject([{ fields: { hidden: '["\\u001b[2J"]', list: [1, 'two'] } }]);
});
