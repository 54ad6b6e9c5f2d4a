import { createContext, runInContext } from 'node:vm';
import { build } from 'esbuild';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { createUiStore, type UiEvent } from '../../src/entries/ui.js';

const payloads = {
  status: (label: string) => ({ label }),
  card: (title: string) => ({ title }),
  form: (title: string) => ({ title, fields: [] }),
  notification: (title: string) => ({ title }),
};
const publish = (kind: keyof typeof payloads, surfaceId: string, text: string, generation?: number) =>
  ({
    type: 'ui.publish',
    key: `x:${surfaceId}`,
    extension: 'x',
    surfaceId,
    kind,
    payload: payloads[kind](text),
    generation,
  }) as UiEvent;
const remove = (surfaceId: string, generation?: number): UiEvent => ({
  type: 'ui.remove',
  key: `x:${surfaceId}`,
  generation,
});
const reset = (hostId: string): UiEvent => ({ type: 'ui.reset', hostId });
const opened: UiEvent = {
  type: 'ui.question.opened',
  question: {
    id: '1',
    extension: 'x',
    surfaceId: 'q',
    kind: 'confirm',
    fields: [{ key: 'value', kind: 'confirm' }],
  },
};
const titles = (surfaces: readonly { payload: { title?: string } }[]) =>
  surfaces.map(({ payload }) => payload.title);

function storeWith(...events: UiEvent[]) {
  const store = createUiStore({ notificationLimit: 3 });
  for (const event of events) store.apply(event);
  return store;
}

afterEach(() => void vi.useRealTimers());

test('a key has its latest status, a card is replaced in place, and a key has one kind', () => {
  const { apply, getSnapshot } = storeWith(
    publish('status', 's', 'one'),
    publish('card', 'a', 'A'),
    publish('card', 'b', 'B'),
    publish('status', 's', 'two'),
    publish('card', 'a', 'A2'),
  );
  expect(getSnapshot().statuses).toMatchObject({ 'x:s': { payload: { label: 'two' } } });
  expect(titles(getSnapshot().cards)).toEqual(['A2', 'B']);

  apply(publish('card', 's', 'S'));
  apply(publish('status', 'a', 'now a status'));
  expect([Object.keys(getSnapshot().statuses), titles(getSnapshot().cards)]).toEqual([['x:a'], ['B', 'S']]);
});

test('one form shows at a time, and the one before comes back when it closes', () => {
  const { apply, getSnapshot } = storeWith(
    publish('form', 'a', 'A'),
    publish('form', 'b', 'B'),
    publish('form', 'a', 'A2'),
  );
  expect(getSnapshot().form?.payload.title).toBe('A2');
  apply(remove('a'));
  expect(getSnapshot().form?.payload.title).toBe('B');
  apply(remove('b'));
  expect(getSnapshot().form).toBeUndefined();
});

test('notifications of one key queue up to the limit, replace nothing, and are drained once', () => {
  const store = storeWith(
    publish('card', 'n', 'card'),
    ...['1', '2', '3', '4'].map((title) => publish('notification', 'n', title)),
  );
  expect(titles(store.drainNotifications())).toEqual(['2', '3', '4']);
  const drained = store.getSnapshot();
  expect(store.drainNotifications()).toEqual([]);
  expect(store.getSnapshot()).toBe(drained);
  expect(drained.cards).toHaveLength(1);
});

test("an event is accepted when its generation is absent or not below its key's", () => {
  const { apply } = storeWith(publish('status', 's', 'stored', 3));
  const events = [
    [publish('status', 's', '', 2), false],
    [remove('s', 2), false],
    [publish('status', 'other', '', 1), true],
    [publish('status', 's', '', 3), true],
    [publish('status', 's', ''), true],
    [publish('status', 's', '', 2), false],
    [remove('s', 4), true],
    [publish('status', 's', '', 3), false],
    [{ type: 'ui.future' } as never, false],
  ] as const;
  expect(events.map(([event]) => apply(event))).toEqual(events.map(([, accepted]) => accepted));
});

test('a reconnection keeps what the host will not repeat, and a new host keeps nothing', () => {
  const store = storeWith(
    reset('one'),
    publish('card', 'c', 'C', 9),
    publish('notification', 'n', 'N'),
    opened,
  );
  store.promptArrived('approval');
  store.apply(reset('one'));
  expect(store.getSnapshot()).toMatchObject({
    cards: [],
    questions: [],
    notifications: [{}],
    prompts: ['approval'],
  });
  expect(store.apply(opened)).toBe(true);

  store.apply(publish('card', 'c', 'C', 9));
  store.apply(reset('two'));
  expect(store.getSnapshot()).toEqual(storeWith(reset('two')).getSnapshot());
  expect(store.apply(publish('card', 'c', 'C', 1))).toBe(true);
  expect(store.applyRuntime({ running: true }, 0)).toBe(true);
});

test('snapshots are frozen, share what is unchanged, and listeners hear only of changes', () => {
  const { subscribe, getSnapshot, apply, applyRuntime } = storeWith(publish('card', 'c', 'C'));
  const listener = vi.fn();
  const unsubscribe = subscribe(listener);
  const before = getSnapshot();

  apply(remove('unknown'));
  apply({ type: 'ui.question.closed', id: 'unknown', outcome: 'cancelled' });
  applyRuntime({ running: false }, 1);
  expect(getSnapshot()).toBe(before);
  apply(publish('status', 's', 'S'));
  expect(getSnapshot().cards).toBe(before.cards);
  expect(Object.isFrozen(getSnapshot().cards[0]?.payload)).toBe(true);

  unsubscribe();
  apply(remove('s'));
  expect(listener).toHaveBeenCalledOnce();
});

describe('runtime snapshots', () => {
  test.each(['question', 'approval', 'retry', "extension's question"] as const)(
    'those taken at or before a pending %s are discarded, for one refetch',
    (kind) => {
      vi.useFakeTimers({ now: 1000 });
      const refetch = vi.fn();
      const store = createUiStore({ refetch });
      if (kind === "extension's question") store.apply(opened);
      else store.promptArrived(kind);
      const prompted = store.getSnapshot();

      expect(store.applyRuntime({ running: false }, 999)).toBe(false);
      vi.advanceTimersByTime(99);
      expect(store.applyRuntime({ running: false }, 1000)).toBe(false);
      vi.advanceTimersByTime(99);
      expect(refetch).not.toHaveBeenCalled();
      vi.runAllTimers();
      expect(refetch).toHaveBeenCalledOnce();
      expect(store.getSnapshot()).toBe(prompted);

      expect(store.applyRuntime({ running: true, pendingPrompt: true }, 1001)).toBe(true);
      expect(store.getSnapshot().prompts).toBe(prompted.prompts);
      store.applyRuntime({ running: false }, 1002);
      expect(store.getSnapshot()).toMatchObject({ prompts: [], questions: prompted.questions });
    },
  );

  test('a settled prompt discards nothing, an overtaken snapshot is ignored, and dispose cancels the refetch', () => {
    vi.useFakeTimers({ now: 1000 });
    const store = createUiStore({ refetch: vi.fn() });
    store.promptArrived('approval');
    store.promptSettled('approval');
    expect([store.applyRuntime({ running: true }, 500), store.applyRuntime({ running: false }, 499)]).toEqual(
      [true, false],
    );

    store.promptArrived('retry');
    store.applyRuntime({ running: false }, 600);
    expect(vi.getTimerCount()).toBe(1);
    store.dispose();
    expect(vi.getTimerCount()).toBe(0);
  });

  test.each([
    [{ running: true }, true],
    [{ running: false }, false],
    [{ running: true, cancellable: false }, false],
    [{ running: false, cancellable: true, backgroundJobs: 1 }, true],
    [{ running: true, backgroundJobs: 2 }, false],
    [{ running: true, backgroundJobs: 2, pendingPrompt: true }, true],
    [{ running: true, backgroundJobs: 0, cancelRequested: true }, true],
  ])('%j has foreground activity: %s', (snapshot, foreground) => {
    const store = createUiStore();
    store.applyRuntime(snapshot, 1);
    expect(store.getSnapshot()).toMatchObject({ runtime: snapshot, foreground });
  });
});

test('it bundles for a browser from immer alone, and runs with no global of Node', async () => {
  const { outputFiles, metafile } = await build({
    entryPoints: ['src/entries/ui.ts'],
    bundle: true,
    platform: 'browser',
    globalName: 'pillion',
    metafile: true,
    write: false,
  });
  expect(
    Object.keys(metafile.inputs).filter(
      (file) => !/^src\/(features\/ui\/store\/|entries\/ui)|\/immer\//.test(file),
    ),
  ).toEqual([]);

  const script = `${outputFiles[0]?.text}
    const store = pillion.createUiStore();
    store.apply(${JSON.stringify(publish('card', 'c', 'In a page'))});
    store.getSnapshot().cards[0].payload.title`;
  expect(runInContext(script, createContext({ setTimeout, clearTimeout }))).toBe('In a page');
});
