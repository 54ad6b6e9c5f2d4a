import { expect, test } from 'vitest';
import { SimulatedClock } from 'xstate';
import { productizeExtension, startedProductizeHost } from '../productize/peer.js';
import { startedHost } from '../support/hosts.js';
import { frontEnd, person, puppet } from './support.js';

const notify = `ui('publish', { surfaceId: 'n', kind: 'notification', payload: { title: payload.text } })`;
const titles = (front) => front.state().notifications.map(({ payload }) => payload.title);

const asker = () =>
  puppet(
    'plain',
    `'extension/intercept': async ({ payload }) => {
       await ${notify};
       const { result } = await ui('request', { surfaceId: 'q', kind: 'confirm', payload: { message: payload.text, fields: [] } });
       return { decision: result.cancelled ? 'block' : 'continue' };
     }`,
  );

/** The first call may overtake the host's answer to what the sidecar showed. The second follows its question. */
async function untilItHasAsked(host, plain) {
  await plain.send(host);
  await plain.send(host);
}

test('what a plain sidecar shows and asks is for the one scope that it serves, and else for nobody', async () => {
  const { ask, asked, nth } = person();
  const plain = asker();
  const { host, seen } = await startedHost([plain], { ui: { ask } });
  const [ann, bob] = [frontEnd(host, 'ann'), frontEnd(host, 'bob')];
  const say = (text: string, scope?: string) => host.intercept('input.receive', { text }, { scope });

  const first = say('of ann', 'ann');
  const question = await nth(1);
  expect([question.scope, ann.state().questions.length, bob.state().questions.length]).toEqual(['ann', 1, 0]);
  const second = say('of either', 'bob');
  expect((await seen('warning')).error.message).toContain('any of several scopes');
  await untilItHasAsked(host, plain);
  // Cy's question could be Bob's second. Bob's could only be Ann's, until her call ends without it.
  expect((await say('of any', 'cy')).ok).toBe(false);
  expect(asked).toHaveLength(1);
  question.answer({ value: true });
  expect((await first).ok).toBe(true);
  (await nth(2)).answer({ value: true });
  expect((await second).ok).toBe(true);

  for (const [index, scope] of ['bob', undefined].entries()) {
    const call = say(`of ${scope ?? 'all'}`, scope);
    (await nth(index + 3)).answer({ value: true });
    await call;
  }
  expect(asked.map(({ scope }) => scope)).toEqual(['ann', 'bob', 'bob', undefined]);
  expect([titles(ann), titles(bob)]).toEqual([
    ['of ann', 'of all'],
    ['of bob', 'of all'],
  ]);
});

test('a question that could be for either of two scopes waits a minute at most', async () => {
  const { ask, asked, nth } = person();
  const clock = new SimulatedClock();
  const plain = asker();
  const { host, seen } = await startedHost([plain], { ui: { ask }, clock });
  const say = (scope: string) => host.intercept('input.receive', { text: '' }, { scope });

  const first = say('ann');
  const question = await nth(1);
  const second = say('bob');
  await seen('warning');
  await untilItHasAsked(host, plain);
  clock.increment(60_000);
  expect([(await second).ok, asked.length]).toEqual([false, 1]);
  question.answer({ value: true });
  expect((await first).ok).toBe(true);
});

test('once it has spoken while idle, what it shows after an answer is not taken for the next scope', async () => {
  const late = puppet(
    'plain',
    `'extension/ui/action': async ({ args: payload = {} }) => {
       if (payload.text) await ${notify};
       return { accepted: true };
     },
     'extension/event': ({ payload }) => void ${notify}`,
  );
  const clock = new SimulatedClock();
  const { host, seen } = await startedHost([late], { clock });
  const [ann, bob] = [frontEnd(host, 'ann'), frontEnd(host, 'bob')];
  host.emit('input.receive', { text: 'late' }, { scope: 'ann' });
  await seen('ui.publish');
  clock.increment(5000);
  await host.ui.invoke('/plain:send', { scope: 'ann' });
  await host.ui.invoke('/plain:send', { scope: 'bob', args: { text: 'of ann' } });
  expect([titles(ann), titles(bob)]).toEqual([['late'], []]);
});

test('what it shows for an observation is not broadcast either', async () => {
  const observer = puppet('plain', `'extension/event': ({ payload }) => void ${notify}`);
  const clock = new SimulatedClock();
  const { host, next } = await startedHost([observer], { clock });
  const [ann, bob] = [frontEnd(host, 'ann'), frontEnd(host, 'bob')];
  const tell = async (text: string, scope: string, outcome: 'ui.publish' | 'warning') => {
    const heard = next(outcome);
    host.emit('input.receive', { text }, { scope });
    await heard;
  };

  await tell('of ann', 'ann', 'ui.publish');
  await tell('of either', 'bob', 'warning');
  host.ui.dropScope('ann');
  clock.increment(5000);
  await tell('of bob', 'bob', 'ui.publish');
  expect([titles(ann), titles(bob)]).toEqual([['of ann'], ['of bob']]);
});

test('an event that a Productize extension publishes for one of two scopes reaches neither', async () => {
  const extension = productizeExtension(
    'x',
    `async execute_hook({ payload }) {
       if (payload.run_id === 'both') await (globalThis.met ? met() : new Promise((resolve) => (globalThis.met = resolve)));
       await call('host.events.publish', { kind: payload.run_id });
       return {};
     }`,
    { hooks: ['plan.pre_discover'], capabilities: ['events.publish'] },
  );
  const { host } = await startedProductizeHost([extension]);
  const heard = ['ann', 'bob', undefined].map((scope) => {
    const kinds: string[] = [];
    host.subscribe(['alone', 'both'], ({ kind }) => void kinds.push(kind), { scope });
    return kinds;
  });
  const plan = (run_id: string, scope: string) =>
    host.intercept('plan.pre_discover', { run_id } as never, { scope });

  await plan('alone', 'ann');
  await Promise.all([plan('both', 'ann'), plan('both', 'bob')]);
  expect(heard).toEqual([['alone'], [], ['alone', 'both', 'both']]);
});
