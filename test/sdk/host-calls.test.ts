import { isDeepStrictEqual } from 'node:util';
import { describe, expect, test } from 'vitest';
import { pillionHost, plainHost } from './scripted-host.js';

const SERVICE = 'pillion/service/call';
const notes = `const notes = { name: 'notes', methods: { count: {} } };`;

/** An extension whose hook `p` blocks with what `body` returns, or with the code, message and hint that it throws. */
const doing = (body) => `intercept: { async p(payload, ctx) {
  try { return block(await (async () => { ${body} })() ?? null); }
  catch (error) { return block({ ...error, message: error.message, ours: error instanceof PillionError }); }
} }`;

/** Refuses, as the real host does, a request beyond 64 at a time. */
function limited(serve) {
  let running = 0;
  return async (params) => {
    if (running >= 64) throw { code: -32099, message: 'too many requests' };
    running++;
    try {
      await new Promise(setImmediate);
      return await serve(params);
    } finally {
      running--;
    }
  };
}

function stateService(values = new Map(), beforeSwap = () => {}) {
  const methods = {
    get: ({ key }) => ({ value: values.get(key) }),
    keys: () => [...values.keys()],
    set: ({ key, value }) => values.set(key, value) && {},
    delete: ({ key }) => values.delete(key) && {},
    swap({ key, expected, value }) {
      beforeSwap();
      if (!isDeepStrictEqual(values.get(key), expected)) return { swapped: false, current: values.get(key) };
      values.set(key, value);
      return { swapped: true };
    },
  };
  return { [SERVICE]: limited(({ method, params }) => ({ value: methods[method](params) })) };
}

describe('services', () => {
  test('a call names its cause and scope, also after the handler has ended, and for a stream', async () => {
    const host = await pillionHost(
      `start: (ctx) => ctx.service(notes).count('start'),
      intercept: { p(_, { service }) { setImmediate(() => service(notes).count('hook')); } },
      providers: { 'fake/echo': { async *stream(_, ctx) { await ctx.service(notes).count('stream'); } } }`,
      { before: notes, serves: { [SERVICE]: () => ({}) } },
    );
    await host.intercept('p', {}, { pillion: { scope: 'ada' } });
    await host.received(SERVICE, 2);
    await host.open('s', { pillion: { scope: 'bob' } });
    const call = { service: 'notes', method: 'count' };
    expect((await host.received(SERVICE, 3)).map(({ params }) => params)).toEqual([
      { ...call, params: 'start' },
      { ...call, params: 'hook', pillion: { cause: 2, scope: 'ada' } },
      { ...call, params: 'stream', pillion: { cause: 3, scope: 'bob' } },
    ]);
  });

  test.each([
    [
      { code: -32000, data: { pillion: { code: 'FENCED', hint: 'Wait.' } } },
      { code: 'FENCED', hint: 'Wait.' },
    ],
    [{ code: -32099 }, { code: 'LIMIT_EXCEEDED' }],
    [{ code: -32601 }, { code: 'FEATURE_UNAVAILABLE' }],
    [{ code: -32603 }, { code: 'SERVICE_FAILED' }],
  ])('the refusal %j is a PillionError', async (refusal, error) => {
    const host = await pillionHost(doing('await ctx.service(notes).count();'), {
      before: notes,
      features: ['services'],
      serves: { [SERVICE]: () => Promise.reject({ ...refusal, message: 'not now' }) },
    });
    expect(await host.blockedWith('p', {})).toMatchObject({
      ...error,
      message: expect.stringContaining('not now'),
      ours: true,
    });
  });

  test('a plain host has none, nor state', async () => {
    const host = await plainHost(doing(`await ctx.state.get('a');`));
    expect(await host.blockedWith('p', {})).toMatchObject({ code: 'FEATURE_UNAVAILABLE', ours: true });
  });

  test.each([
    ['one hook', 1, 200],
    ['200 hooks', 200, 1],
  ])('200 calls from %s that each run hooks that call again all finish', async (_from, hooks, width) => {
    const host = await pillionHost(
      doing(`const { depth, width = 1 } = payload;
        const counts = await Promise.all(Array.from({ length: width }, () => ctx.service(notes).count(depth)));
        return counts.reduce((sum, count) => sum + count);`),
      { before: notes },
    );
    host.serves[SERVICE] = limited(async ({ params: depth }) => ({
      value: depth === 0 ? 1 : await host.blockedWith('p', { depth: depth - 1 }),
    }));
    const sums = await Promise.all(
      Array.from({ length: hooks }, () => host.blockedWith('p', { depth: 3, width })),
    );
    expect(sums).toEqual(Array(hooks).fill(width));
  });

  test('open questions and slow services leave room for state, all within the limit', async () => {
    const host = await pillionHost(
      doing(`for (let i = 0; i < 100; i++) void Promise.all([ctx.ui.confirm('Sure?'), ctx.service(notes).count()]);
        await Promise.all(Array.from({ length: 100 }, (_, i) => ctx.state.set('k' + i, i)));`),
      { before: notes },
    );
    const serve = limited(({ service }) => (service === 'state' ? { value: {} } : new Promise(() => {})));
    host.serves = { [SERVICE]: serve, 'host/ui/request': serve };
    expect(await host.blockedWith('p', {})).toBeNull();
  });

  test('the queue is bounded, and so is a request', async () => {
    const host = await pillionHost(
      doing(
        `await Promise.all(Array.from({ length: payload.calls }, () => ctx.state.set('k', 'x'.repeat(payload.size))));`,
      ),
    );
    expect(await host.blockedWith('p', { calls: 1, size: 9 << 20 })).toMatchObject({
      code: 'FRAME_TOO_LARGE',
    });
    expect(await host.blockedWith('p', { calls: 11_000, size: 1 })).toMatchObject({ code: 'LIMIT_EXCEEDED' });
  });
});

describe('state', () => {
  test('200 writes at once all land', async () => {
    const host = await pillionHost(
      doing(`const { set, get, keys, delete: remove } = ctx.state;
        await Promise.all(Array.from({ length: 200 }, (_, i) => set('k' + i, { i })));
        await remove('k0');
        return [(await keys()).length, await get('k199'), (await get('k0')) === undefined];`),
      { serves: stateService() },
    );
    expect(await host.blockedWith('p', {})).toEqual([199, { i: 199 }, true]);
  });

  test('no update is lost, to this process or to another writer', async () => {
    const values = new Map([['n', { count: 0 }]]);
    let swaps = 0;
    const interfere = () => ++swaps <= 5 && values.set('n', { count: values.get('n').count + 1000 });
    const host = await pillionHost(
      doing(`const editInPlace = (value) => Object.assign(value, { count: value.count + 1 });
        return (await Promise.all(Array.from({ length: 200 }, () => ctx.state.update('n', editInPlace)))).at(-1);`),
      { serves: stateService(values, interfere) },
    );
    expect(await host.blockedWith('p', {})).toEqual({ count: 5200 });
  });

  test('an update gives up on a key that never rests, and refuses a function that gives no value', async () => {
    const values = new Map([['n', 0]]);
    const host = await pillionHost(
      doing(`await ctx.state.update('n', payload.async ? async () => 1 : () => 1);`),
      {
        serves: stateService(values, () => values.set('n', values.get('n') + 1)),
      },
    );
    expect(await host.blockedWith('p', {})).toMatchObject({ code: 'LIMIT_EXCEEDED' });
    expect(await host.blockedWith('p', { async: true })).toMatchObject({ code: 'INVALID_PARAMS' });
  });

  test('a migration gets the old values and must return the new ones', async () => {
    const host = await pillionHost(
      `state: { version: 2, migrate: async ({ n }, from) => from === 1 ? { total: n } : undefined }`,
    );
    const migrate = (from) => host.request('pillion/state/migrate', { from, to: 2, values: { n: 5 } });
    expect(await migrate(1)).toEqual({ values: { total: 5 } });
    await expect(migrate(0)).rejects.toThrow('state.migrate returned undefined');
  });
});

describe('logs', () => {
  const logs = doing(`const loop = {}; loop.loop = loop;
    ctx.log.info('saved', { size: 1n, error: new Error('late') });
    ctx.log.warn('circular', loop);`);

  test('are structured, whatever the fields hold', async () => {
    const host = await pillionHost(logs);
    expect(await host.blockedWith('p', {})).toBeNull();
    expect(host.sent('pillion/log').map(({ params }) => params)).toEqual([
      { level: 'info', message: 'saved', fields: { size: '1', error: 'late' }, pillion: { cause: 2 } },
      {
        level: 'warn',
        message: 'circular',
        fields: { value: expect.stringContaining('Circular') },
        pillion: { cause: 2 },
      },
    ]);
  });

  test('go to stderr under a plain host', async () => {
    const host = await plainHost(logs);
    await host.intercept('p', {});
    expect(await host.printed('info: saved {"size":"1","error":"late"}\n')).toBe(true);
  });

  test('a flood is cut short, and counted', async () => {
    const host = await pillionHost(
      doing(`for (let i = 0; i < 2000; i++) ctx.log.debug('x'.repeat(10_000));`),
    );
    await host.intercept('p', {});
    await host.printed('log entries were dropped');
    expect(host.sent('pillion/log').length + Number.parseInt(host.stderr)).toBe(2000);
  });
});

describe('UI', () => {
  const accepts = { 'host/ui/publish': () => ({ accepted: true }) };

  test('surfaces are published in order, with the numbers of the handshake', async () => {
    const host = await plainHost(
      doing(`const { status, card, form, notify } = ctx.ui;
        return Promise.all([status('s', { label: 'On' }), card('c', { text: 'Hi' }), form('f', { fields: [] }), notify('Done')]);`),
      { serves: accepts },
    );
    expect(await host.blockedWith('p', {})).toEqual([true, true, true, true]);
    const fence = { sessionId: 'boot-1', generation: 1 };
    expect(host.sent('host/ui/publish').map(({ params }) => params)).toEqual([
      { ...fence, kind: 'status', surfaceId: 's', payload: { label: 'On' } },
      { ...fence, kind: 'card', surfaceId: 'c', payload: { text: 'Hi' } },
      { ...fence, kind: 'form', surfaceId: 'f', payload: { fields: [] } },
      { ...fence, kind: 'notification', surfaceId: 'notification', payload: { title: 'Done' } },
    ]);
  });

  test('a bad surface is refused naming the field, and does not end a process that did not await it', async () => {
    const host = await plainHost(
      doing(`ctx.ui.status('s', { label: ' ' }); await ctx.ui.card('c', { titel: 'Hi' });`),
    );
    expect(await host.blockedWith('p', {})).toMatchObject({
      code: 'INVALID_PARAMS',
      message: expect.stringContaining('titel'),
    });
    await host.printed('status.label: must not be blank');
    await host.roundTrip();
  });

  const questions = doing(`const { ui } = ctx;
    return [
      await ui.confirm('Sure?'),
      await ui.input('Name?', { title: 'Hello', default: 'Ada', secret: true }),
      await ui.select('Colour?', ['red', 'blue']),
      await ui.multiselect('Colours?', ['red', 'blue']),
      await ui.ask({ fields: [{ key: 'value', kind: 'input' }] }),
    ];`);

  test('each kind of question gives its answer', async () => {
    const answers = { confirm: true, input: 'Bob', select: 'red', multiselect: ['blue'] };
    const host = await plainHost(questions, {
      serves: { 'host/ui/request': ({ kind }) => ({ cancelled: false, values: { value: answers[kind] } }) },
    });
    expect(await host.blockedWith('p', {})).toEqual([true, 'Bob', 'red', ['blue'], { value: 'Bob' }]);
    const [, input, select] = host.sent('host/ui/request').map(({ params }) => params.payload);
    expect(input).toMatchObject({ title: 'Hello', fields: [{ label: 'Name?', default: 'Ada' }] });
    expect(input.fields[0]).not.toHaveProperty('secret');
    expect(select.fields).toEqual([
      { key: 'value', kind: 'select', label: 'Colour?', options: ['red', 'blue'] },
    ]);
  });

  test('a dismissed question is a no, or nothing', async () => {
    const host = await pillionHost(questions, { serves: { 'host/ui/request': () => ({ cancelled: true }) } });
    expect(await host.blockedWith('p', {})).toEqual([false, null, null, null, null]);
  });

  test('an open question rejects when its call is cancelled', async () => {
    const host = await pillionHost(
      `intercept: { p: (_, { ui }) => ui.confirm('Sure?').catch((error) => console.error(error.name)) }`,
    );
    const id = host.beginIntercept('p', {});
    await host.received('host/ui/request');
    host.notify('pillion/cancel', { id });
    expect(await host.printed('AbortError')).toBe(true);
  });

  test('actions and submits reach their handlers, and renew the numbers', async () => {
    const host = await pillionHost(
      `actions: { greet: async ({ who }, { ui }) => (await ui.notify('Hi')) && 'Hello, ' + who },
      forms: { login: async ({ user }, { ui }) => (await ui.notify('Hi')) && user === 'ada' }`,
      { serves: accepts },
    );
    const act = (actionId) =>
      host.request('extension/ui/action', {
        actionId,
        sessionId: 'two',
        generation: 2,
        args: { who: 'Ada' },
      });
    const submit = (user) =>
      host.request('extension/ui/submit', {
        surfaceId: 'login',
        sessionId: 'three',
        generation: 3,
        values: { user },
      });
    expect(await act('greet')).toEqual({ accepted: true, message: 'Hello, Ada' });
    expect(await submit('ada')).toEqual({ accepted: true });
    expect(await submit('bob')).toEqual({ accepted: false });
    expect(
      host.sent('host/ui/publish').map(({ params }) => `${params.sessionId} ${params.generation}`),
    ).toEqual(['two 2', 'three 3', 'three 3']);
    await expect(act('gret')).rejects.toThrow('Did you mean "greet"?');
  });
});
