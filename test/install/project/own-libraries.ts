// A host whose own zod, RxJS and XState meet Pillion's. It is compiled, and then run.
import assert from 'node:assert/strict';
import { createHost, defineTool, PillionError, type Chunk, type HostEvent } from 'pillion';
import { defineHookPoint, standardHooks } from 'pillion/contract';
import { leaseMachine, type LeaseContext } from 'pillion/machines';
import { filter, firstValueFrom, from, isObservable, lastValueFrom, map, take, toArray } from 'rxjs';
import type { Observable } from 'rxjs';
import { createActor, fromCallback, StateMachine } from 'xstate';
import * as classic from 'zod';
import * as mini from 'zod/mini';
import { z as three } from 'zod/v3';

let cancellations = 0;
const host = createHost({
  extensions: [],
  hooks: {
    classic: defineHookPoint({ payload: classic.object({ count: classic.number().default(1) }) }),
    mini: defineHookPoint({ payload: mini.object({ count: mini._default(mini.number(), 1) }) }),
    three: defineHookPoint({ payload: three.object({ count: three.number().default(1) }) }),
    extended: defineHookPoint({
      payload: mini.extend(standardHooks['input.receive'].payload, { count: classic.number() }),
    }),
  },
  tools: {
    classic: defineTool({
      input: classic.object({ word: classic.string().trim() }),
      run: ({ word }) => word.toUpperCase(),
    }),
    mini: defineTool({
      input: mini.object({ word: mini.string().check(mini.trim()) }),
      run: ({ word }) => word.toUpperCase(),
    }),
  },
  providers: {
    'own/two': {
      async *stream() {
        yield { type: 'text', text: 'a' };
        yield { type: 'text', text: 'b' };
      },
    },
    'own/endless': {
      async *stream(_, { signal }) {
        signal.addEventListener('abort', () => cancellations++);
        for (;;) yield { type: 'text', text: 'more' };
      },
    },
  },
});

// RxJS
const events$: Observable<HostEvent> = host.events$;
assert.ok(isObservable(events$));
const isReloadState = ({ type }: HostEvent) => type === 'reload.state';
const heard = [events$, from(events$)].map((source) => firstValueFrom(source.pipe(filter(isReloadState))));
await host.start();
for (const event of await Promise.all(heard)) assert.equal(event.type, 'reload.state');

const request = { messages: [] };
const texts = (chunks: Observable<Chunk>) =>
  lastValueFrom(
    chunks.pipe(
      filter((chunk) => chunk.type === 'text'),
      map((chunk) => chunk.text),
      take(2),
      toArray(),
    ),
  );
assert.deepEqual(await texts(host.stream('own/two', request)), ['a', 'b']);
assert.deepEqual(await texts(from(host.stream('own/two', request))), ['a', 'b']);
assert.deepEqual(await texts(host.stream('own/endless', request)), ['more', 'more']);
assert.equal(cancellations, 1);
await assert.rejects(async () => firstValueFrom(host.stream('own/none', request)), PillionError);
// @ts-expect-error: an event is no number
events$.pipe(map((event: number) => event));

// zod. A schema in steady use is compiled, so each is used often.
for (const point of ['classic', 'mini', 'three'] as const) {
  for (let use = 0; use < 200; use++) {
    const count: number = (await host.intercept(point, {})).payload.count;
    assert.equal(count, 1);
  }
  await assert.rejects(
    // @ts-expect-error: the count is a number
    host.intercept(point, { count: 'one' }),
    (error) => error instanceof PillionError && /count: expected number/i.test(error.message),
  );
}
assert.deepEqual((await host.intercept('extended', { text: 'hi', count: 2 })).payload, {
  text: 'hi',
  count: 2,
});
assert.equal(classic.toJSONSchema(standardHooks['input.receive'].payload).type, 'object');
for (const name of ['classic', 'mini']) {
  assert.deepEqual(host.find('tools', name)?.parameters.properties, { word: { type: 'string' } });
  const { content } = await host.invoke('tools', name, { word: ' hi ' });
  assert.deepEqual(content, [{ type: 'text', text: 'HI' }]);
}
await host.stop();

// XState
assert.ok(leaseMachine instanceof StateMachine);
const lease = createActor(leaseMachine.provide({ actors: { lock: fromCallback(() => {}) } })).start();
lease.send({ type: 'write.began' });
lease.send({ type: 'lock.taken' });
const context: LeaseContext = lease.getSnapshot().context;
assert.deepEqual([lease.getSnapshot().value, context.writes], [{ engaged: 'held' }, 1]);

console.log('all work');
