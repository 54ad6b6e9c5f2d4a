// Compiled, never run. Each @ts-expect-error fails the compilation if its mistake is accepted.
import { defineHookPoint, defineService, standardHooks } from 'pillion/contract';
import { type Interceptor, serve, type StandardHooks } from 'pillion/sdk';
import { expectTypeOf } from 'vitest';
import * as z from 'zod';

const identity = { name: 'typed', version: '1.0.0' };

serve({
  ...identity,
  intercept: {
    'input.receive'(payload) {
      expectTypeOf(payload).toEqualTypeOf<{ text: string }>();
      if (payload.text === '') return { decision: 'block', reason: 'empty' };
      if (payload.text === ' ') return { decision: 'replace', replacement: { text: 'space' } };
    },
    'tool.after': async ({ isError }) => {
      expectTypeOf(isError).toEqualTypeOf<boolean>();
      if (isError) return { decision: 'replace', patch: { result: '' } };
    },
    'permission.decision': async (_payload, { ui }) => ({
      decision: (await ui.confirm('Run?')) ? 'allow' : 'deny',
    }),
    'tool.before'() {},
  },
  observe: { 'session.start': ({ phase }) => expectTypeOf(phase).toEqualTypeOf<'start'>() },
  providers: {
    'fake/echo': {
      contextWindow: 1,
      async *stream(request, ctx) {
        expectTypeOf(request.maxTokens).toEqualTypeOf<number>();
        expectTypeOf(ctx.effort).toEqualTypeOf<string | undefined>();
        yield { type: 'text', text: 'hello' };
      },
    },
  },
  actions: { short: ({ who }) => who, long: { label: 'Long', run: (_args, ctx) => ctx.id } },
});

// @ts-expect-error Only permission.decision takes `allow`.
serve({ ...identity, intercept: { 'tool.before': () => ({ decision: 'allow' }) } });
// @ts-expect-error No such decision.
serve({ ...identity, intercept: { 'tool.before': () => ({ decision: 'blok' }) } });
// @ts-expect-error A payload is not an answer.
serve({ ...identity, intercept: { 'input.receive': (payload) => payload } });
// @ts-expect-error Nor is it later.
serve({ ...identity, intercept: { 'input.receive': async (payload) => payload } });
serve({
  ...identity,
  // @ts-expect-error The replacement does not fit.
  intercept: { 'input.receive': () => ({ decision: 'replace', replacement: { text: 1 } }) },
});
// @ts-expect-error The patch does not fit.
serve({ ...identity, intercept: { 'input.receive': () => ({ decision: 'replace', patch: { txet: '' } }) } });
// @ts-expect-error No such point.
serve({ ...identity, intercept: { 'tool.befor'() {} } });
// @ts-expect-error This point is only observed.
serve({ ...identity, intercept: { 'session.start'() {} } });

async function* misspelt() {
  yield { type: 'txet' } as const;
}
// @ts-expect-error No such chunk.
serve({ ...identity, providers: { 'a/b': { stream: misspelt } } });

const guard: Interceptor<StandardHooks['tool.before']> = ({ name }) => ({ decision: 'block', reason: name });

const hooks = {
  'note.save': defineHookPoint({
    payload: z.object({ body: z.string(), tags: z.array(z.string()).default([]) }),
  }),
  'note.delete': defineHookPoint({ payload: z.object({ id: z.number() }), decisions: ['block'] }),
};

serve({
  ...identity,
  hooks,
  intercept: {
    'note.save'({ body, tags }) {
      expectTypeOf(tags).toEqualTypeOf<string[]>();
      return { decision: 'replace', replacement: { body } };
    },
  },
});
serve<typeof hooks>({
  ...identity,
  observe: { 'note.delete': ({ id }) => expectTypeOf(id).toEqualTypeOf<number>() },
});
serve({
  ...identity,
  hooks: { ...standardHooks, ...hooks },
  intercept: { 'tool.before': guard, 'note.save'() {} },
});

// @ts-expect-error This host does not have the standard points.
serve({ ...identity, hooks, intercept: { 'input.receive'() {} } });
// @ts-expect-error This point takes no replacement.
serve({ ...identity, hooks, intercept: { 'note.delete': () => ({ decision: 'replace', patch: {} }) } });

const notes = defineService({
  name: 'notes',
  methods: { count: { params: z.object({ tag: z.string() }), result: z.number() } },
});

serve({
  ...identity,
  async start({ service, state, ui }) {
    expectTypeOf(await service(notes).count({ tag: 'a' })).toEqualTypeOf<number>();
    // @ts-expect-error The params do not fit.
    await service(notes).count({ tag: 1 });
    // @ts-expect-error No such method.
    await service(notes).total({});

    expectTypeOf(await state.update<number>('n', (n = 0) => n + 1)).toEqualTypeOf<number>();
    expectTypeOf(await ui.select('Colour?', ['red', 'blue'])).toEqualTypeOf<'red' | 'blue' | undefined>();
    // @ts-expect-error A status needs a label.
    await ui.status('s', {});
  },
});
