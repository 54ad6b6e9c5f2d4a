import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import * as z from 'zod/mini';
import { ThreadBudget } from '../../src/base/thread-budget.js';
import { defineService } from '../../src/entries/contract.js';
import { implementService } from '../../src/entries/index.js';
import { Puppet, settle, started } from '../host/puppet.js';
import { onInput } from '../support/extensions.js';

// The real time stands still, but for what a test spends.
let now = 1e9;
beforeEach(() => {
  now += 60_000;
  vi.spyOn(performance, 'now').mockImplementation(() => now);
});
afterEach(() => void vi.restoreAllMocks());

describe('a budget', () => {
  function spend(budget: ThreadBudget, ...times: number[]) {
    for (const ms of times) {
      now += ms;
      budget.chargeSince(now - ms);
    }
    return budget;
  }

  test('gives one that never stops a fifth of the thread, and a burst', () => {
    const budget = new ThreadBudget();
    let spent = 0;
    for (const end = now + 10_000; now < end;) {
      if (budget.isOverdrawn) now += 10;
      else spent += (spend(budget, 5), 5);
    }
    expect(Math.abs(spent - 2_250)).toBeLessThanOrEqual(5);
  });

  test('is not overdrawn by one stall, and by many for a second at most', () => {
    expect(spend(new ThreadBudget(), 60_000).isOverdrawn).toBe(false);
    const budget = spend(new ThreadBudget(), ...Array(100).fill(200));
    now += 990;
    expect(budget.isOverdrawn).toBe(true);
    now += 20;
    expect(budget.isOverdrawn).toBe(false);
  });

  test('does not hold up the only sidecar that the host uses', () => {
    const budget = spend(new ThreadBudget(), 200, 200, 200);
    budget.noteRequest();
    expect(budget.isOverdrawn).toBe(false);
    new ThreadBudget().noteRequest();
    expect(budget.isOverdrawn).toBe(true);
  });

  test('grows with the requests that the host makes', () => {
    const [budget, other] = [new ThreadBudget(), new ThreadBudget()];
    for (let call = 0; call < 5_000; call++) {
      other.noteRequest();
      budget.noteRequest();
      spend(budget, 0.9);
    }
    expect(budget.isOverdrawn).toBe(false);
  });
});

const COST_MS = 100;
const work = defineService({
  name: 'work',
  methods: { run: { params: z.object({}), result: z.object({}) } },
});
const logEntry = { method: 'pillion/log', params: { level: 'info', message: 'noise' } };
const serviceCall = {
  method: 'pillion/service/call',
  params: { service: 'work', method: 'run', params: {} },
};

test.each<[string, (peer: Puppet, id: number, callId: number) => unknown]>([
  ['stderr', (peer) => peer.stderr.write('noise\n')],
  ['stray output', (peer) => peer.write('noise\n')],
  ['log entries', (peer) => peer.send(logEntry)],
  ['progress', (peer, progress, id) => peer.send({ method: 'pillion/progress', params: { id, progress } })],
  ['service calls', (peer, id) => peer.send({ id, ...serviceCall })],
])('a flood of %s rests while another is served, and then goes on', async (_, make) => {
  let handled = 0;
  const cost = () => ((now += COST_MS), handled++, {});
  const features = ['log', 'services', 'progress', 'scope', 'contributions'];
  const noisy = new Puppet('noisy', {
    runtime: { capabilities: ['work'] },
    top: { contributes: { tools: '*' } },
    hello: { pillion: { features } },
    on: {
      'pillion/offer': () => ({
        contributions: [{ kind: 'tools', id: 'slow', descriptor: {}, operations: ['run'] }],
      }),
    },
  });
  const other = new Puppet('other', { runtime: onInput });
  const { host } = await started([noisy, other], { services: [implementService(work, { run: cost })] });
  host.events$.subscribe((event) => event.type === 'log' && cost());
  host.invoke('tools', 'slow', {}, { onProgress: cost }).catch(() => {});
  const call = await noisy.got('pillion/invoke');
  const callOther = async () => expect((await host.intercept('input.receive', { text: 'hi' })).ok).toBe(true);

  await callOther();
  for (let id = 1; id <= 8; id++) make(noisy, id, call.id);
  await settle();
  await callOther();
  // What it had saved, the one that overdraws it, and a request that was read meanwhile.
  expect([3, 4]).toContain(handled);
  await expect.poll(() => ((now += 1_000), handled)).toBe(8);
});

test('long log lines count by their length', async () => {
  const noisy = new Puppet('noisy');
  const { logs } = await started([noisy]);
  for (let line = 0; line < 100; line++) noisy.stderr.write(`${'word '.repeat(2_000)}\n`);
  await settle();
  expect(logs().filter(({ source }) => source === 'stderr')).toHaveLength(50);
});
