// Compiled, never run. Each expected error that does not come fails the compilation.
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { createHost, implementService, type Chunk } from 'pillion';
import {
  defineHookPoint,
  defineKind,
  defineService,
  standardHooks,
  standardKinds,
  type ServiceClient,
} from 'pillion/contract';
import { defineTool, serve } from 'pillion/sdk';
import { map, type Observable } from 'rxjs';
import * as z from 'zod';

type Same<A, B> = 0 extends 1 & A ? false : [A, B] extends [B, A] ? true : false;
declare function typeOf<Actual>(value: Actual): { is<Expected>(proof: Same<Actual, Expected>): void };

declare const counter: StandardSchemaV1<string, { n: number }>;
const note = z.object({ id: z.string(), tags: z.array(z.string()).default([]) });
const hooks = {
  'note.save': defineHookPoint({ payload: note, readOnly: ['id'], fold: (before) => before.tags }),
  'note.share': defineHookPoint({
    payload: counter,
    decisions: ['allow', 'deny'],
    verdict: ({ n }) => n > 0,
  }),
};
// @ts-expect-error: no such field
defineHookPoint({ payload: note, readOnly: ['di'] });

const notes = createHost({ extensions: [], hooks });
const saved = await notes.intercept('note.save', { id: 'a' });
typeOf(saved.payload).is<{ id: string; tags: string[] }>(true);
typeOf(saved.outcome).is<'continue' | 'block'>(true);
const shared = await notes.pin().intercept('note.share', '3');
typeOf(shared.payload).is<{ n: number }>(true);
typeOf(shared.outcome).is<'continue' | 'allow' | 'deny'>(true);
// @ts-expect-error: not this host's
await notes.intercept('input.receive', { text: 'hi' });
// @ts-expect-error: a wrong type
await notes.intercept('note.save', { id: 1 });
// @ts-expect-error: a missing field
notes.emit('note.save', {});

const agent = createHost({ extensions: [] });
typeOf((await agent.intercept('input.receive', { text: 'hi' })).payload).is<{ text: string }>(true);
typeOf((await agent.intercept('session.start', {})).outcome).is<'continue'>(true);
const permission = await agent.intercept('permission.decision', { name: 'ls', hostDecision: 'allow' });
typeOf(permission.outcome).is<'continue' | 'block' | 'allow' | 'deny'>(true);
// @ts-expect-error: not a standard point
await agent.intercept('note.save', { id: 'a' });

const both = createHost({ extensions: [], hooks: { ...standardHooks, ...hooks } });
typeOf((await both.intercept('note.save', { id: 'a' })).payload.tags).is<string[]>(true);
typeOf((await both.intercept('tool.before', { name: 'ls' })).payload.arguments).is<string>(true);

const answer = agent.stream('own/model', { messages: [] });
typeOf(answer.pipe(map(({ text }) => text))).is<Observable<string | undefined>>(true);
for await (const chunk of answer) typeOf(chunk).is<Chunk>(true);

const shelf = defineService({ name: 'shelf', methods: { put: { params: note, result: counter } } });
implementService(
  shelf,
  {
    async put(params, { host }) {
      typeOf(params).is<{ id: string; tags: string[] }>(true);
      return (await host.intercept('note.save', params)).payload.id;
    },
  },
  { hooks },
);
// @ts-expect-error: a handler gives the input of the result's schema
implementService(shelf, { put: () => ({ n: 1 }) });
// @ts-expect-error: a method without a handler
implementService(shelf, {});

declare const client: ServiceClient<typeof shelf>;
typeOf(await client.put({ id: 'a' })).is<{ n: number }>(true);
// @ts-expect-error: a missing field
await client.put({});

const exporters = defineKind({
  descriptor: z.object({ label: z.string() }),
  operations: {
    run: { input: z.object({ markdown: z.string() }), output: z.string() },
    pages: { input: z.number(), output: z.object({ page: z.number() }), streams: true, optional: true },
  },
  defaultOperation: 'run',
  options: z.object({ hide: z.array(z.string()).default([]) }),
  offers: ({ label }, { hide }) => !hide.includes(label),
});
const kinds = { ...standardKinds, exporters };
const office = createHost({
  extensions: [],
  kinds,
  contributions: { exporters: { hide: ['PDF'] }, tools: { allow: ['*'] } },
});
typeOf(office.list('exporters')[0]!.label).is<string>(true);
typeOf(await office.invoke('exporters', 'pdf', { markdown: '' })).is<string>(true);
for await (const { page } of office.pin().invoke('exporters', 'pdf', 3, { operation: 'pages' }))
  typeOf(page).is<number>(true);
typeOf((await notes.invoke('tools', 'add', { a: 1, b: 2 })).isError).is<boolean | undefined>(true);
// @ts-expect-error: the other operation's input
void office.invoke('exporters', 'pdf', 3);
// @ts-expect-error: not this host's kind
notes.list('exporters');
// @ts-expect-error: no such option
createHost({ extensions: [], contributions: { tools: { alow: [] } } });

serve({
  name: 'office',
  version: '1.0.0',
  kinds,
  tools: {
    plain: { input: { type: 'object' }, run: ({ anything }) => anything },
    typed: defineTool({
      input: z.object({ n: z.number().default(1) }),
      run: ({ n }) => typeOf(n).is<number>(true),
    }),
  },
  contributes: {
    exporters: {
      pdf: {
        label: 'PDF',
        run: ({ markdown }) => markdown,
        async *pages(page) {
          yield { page };
        },
      },
      // @ts-expect-error: not what the operation gives
      doc: { label: 'Doc', run: () => 7 },
    },
  },
});
