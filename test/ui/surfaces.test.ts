import { expect, test } from 'vitest';
import { startedHost } from '../support/hosts.js';
import { frontEnd, uiExtension } from './support.js';

test('an extension shows all four kinds, asks, and takes an action and a submit', async () => {
  const guard = uiExtension(
    'guard',
    `start: ({ ui }) => void ui.status('state', { label: 'on', progress: 0.5 }),
     actions: { setup: { label: 'Set up', async run({ who }, { ui }) {
       await ui.card('about', { markdown: 'Some **bold** text', actions: [{ actionId: 'setup', label: 'Again' }] });
       await ui.form('colour', { fields: [{ key: 'colour', kind: 'select', options: ['red', 'blue'] }] });
       return who + ' said ' + (await ui.confirm('Sure?'));
     } } },
     forms: { colour: async ({ colour }, { ui }) => { await ui.notify('saved'); await ui.notify(colour); } }`,
  );
  const { host } = await startedHost([guard], { ui: { ask: () => ({ value: true }) } });
  const front = frontEnd(host);

  expect(host.ui.actions()).toEqual([
    { name: '/guard:setup', extension: 'guard', action: 'setup', label: 'Set up' },
  ]);
  expect(await host.ui.invoke('/guard:setup', { args: { who: 'Ada' } })).toEqual({
    accepted: true,
    message: 'Ada said true',
  });
  expect(front.state()).toMatchObject({
    hostId: host.snapshot().hostId,
    statuses: { 'guard:state': { generation: 1, payload: { label: 'on', progress: 0.5 } } },
    cards: [{ key: 'guard:about', payload: { markdown: 'Some **bold** text' } }],
    form: { key: 'guard:colour' },
  });

  expect(await host.ui.submit('guard:colour', { colour: 'blue' })).toEqual({ accepted: true });
  expect(front.state().form).toBeUndefined();
  expect(front.state().notifications.map(({ payload }) => payload.title)).toEqual(['saved', 'blue']);

  await host.stop();
  expect(front.state()).toMatchObject({ statuses: {}, cards: [] });
  expect(front.subscription.closed).toBe(true);
});
