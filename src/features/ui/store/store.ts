import { castDraft, freeze, produce, type Draft } from 'immer';
import { confirmsPrompt, isForeground, type PromptKind, type RuntimeSnapshot } from './activity.js';
import type { Surface, UiEvent } from '../../../contract/ui-events.js';
import { emptyState, nothingShown, publish, remove, removeFrom, type UiState } from './state.js';

export interface UiStoreOptions {
  /** Beyond it, the oldest notification is dropped. Default: 50. */
  readonly notificationLimit?: number;
  /** Asked for a new runtime snapshot after stale ones were discarded. */
  readonly refetch?: () => void;
  /** How long after the last of those. Default: 100. */
  readonly refetchDelayMs?: number;
  /** The clock that `takenAt` is read from. Default: `Date.now`. */
  readonly now?: () => number;
}

/** Every method works unbound. */
export interface UiStore {
  subscribe(this: void, listener: () => void): () => void;
  /** The same object until something changes. */
  getSnapshot(this: void): UiState;
  /** Returns false for an event that is stale, or of an unknown type. */
  apply(this: void, event: UiEvent): boolean;
  /** Empties the queue, and returns what was in it. */
  drainNotifications(this: void): readonly Surface<'notification'>[];
  /**
   * Returns false if the snapshot is discarded.
   * @param takenAt When it was asked for, not when it arrived.
   */
  applyRuntime(this: void, snapshot: RuntimeSnapshot, takenAt: number): boolean;
  /** Tells of a prompt of the application's own. Questions of extensions come as events. */
  promptArrived(this: void, kind: PromptKind): void;
  promptSettled(this: void, kind: PromptKind): void;
  /** Drops the listeners and a refetch that is due. */
  dispose(this: void): void;
}

/** The generation of the key that has been quiet for longest is forgotten first. */
const KEYS_REMEMBERED = 10_000;

/**
 * Creates the store of one scope.
 *
 * @example
 * const store = createUiStore();
 * host.ui.events(scope).subscribe(store.apply);
 * const { cards } = useSyncExternalStore(store.subscribe, store.getSnapshot);
 */
export function createUiStore(options: UiStoreOptions = {}): UiStore {
  const { notificationLimit = 50, refetch, refetchDelayMs = 100, now = Date.now, ...others } = options;
  const [unknown] = Object.keys(others);
  if (unknown !== undefined) {
    // No PillionError: a page that imports the store gets nothing of the runtime.
    const message = `createUiStore: there is no option "${unknown}". Known: notificationLimit, refetch, refetchDelayMs, now.`;
    throw Object.assign(new TypeError(message), { code: 'INVALID_OPTIONS' });
  }
  const listeners = new Set<() => void>();
  const generations = new Map<string, number>();
  /** When each pending prompt came: by its kind, or by `#<id>` for an extension's question. */
  const arrivals = new Map<string, number>();
  let state = freeze(emptyState, true);
  let lastTakenAt = Number.NEGATIVE_INFINITY;
  let refetchTimer: ReturnType<typeof setTimeout> | undefined;

  function update(recipe: (draft: Draft<UiState>) => unknown): true {
    const before = state;
    state = produce(state, (draft) => void recipe(draft));
    // A copy, so that a listener which subscribes again is not called forever.
    if (state !== before) for (const listener of Array.from(listeners)) listener();
    return true;
  }

  function admits({ key, generation }: { readonly key: string; readonly generation?: number }): boolean {
    if (generation === undefined) return true;
    if (generation < (generations.get(key) ?? generation)) return false;
    generations.delete(key);
    generations.set(key, generation);
    if (generations.size > KEYS_REMEMBERED) generations.delete(generations.keys().next().value as string);
    return true;
  }

  /** The same host again is a reconnection: only what that host is about to repeat is forgotten. */
  function reset(hostId: string): true {
    const isOtherHost = state.hostId !== undefined && state.hostId !== hostId;
    generations.clear();
    for (const { id } of state.questions) arrivals.delete(`#${id}`);
    if (isOtherHost) {
      arrivals.clear();
      clearTimeout(refetchTimer);
    }
    return update((draft) => Object.assign(draft, isOtherHost ? emptyState : nothingShown, { hostId }));
  }

  function apply(event: UiEvent): boolean {
    switch (event.type) {
      case 'ui.reset':
        return reset(event.hostId);
      case 'ui.publish':
        return admits(event) && update((draft) => publish(draft, event, notificationLimit));
      case 'ui.remove':
        return admits(event) && update((draft) => remove(draft, event.key));
      case 'ui.question.opened':
        if (arrivals.has(`#${event.question.id}`)) return false;
        arrivals.set(`#${event.question.id}`, now());
        return update((draft) => draft.questions.push(castDraft(event.question)));
      case 'ui.question.closed':
        arrivals.delete(`#${event.id}`);
        return update((draft) => removeFrom(draft.questions, ({ id }) => id === event.id));
      default:
        return false;
    }
  }

  function applyRuntime(snapshot: RuntimeSnapshot, takenAt: number): boolean {
    if ([...arrivals.values()].some((arrival) => takenAt <= arrival)) {
      clearTimeout(refetchTimer);
      if (refetch) refetchTimer = setTimeout(refetch, refetchDelayMs);
      return false;
    }
    // Overtaken by a later one, which leaves nothing to fetch.
    if (takenAt < lastTakenAt) return false;
    lastTakenAt = takenAt;
    clearTimeout(refetchTimer);

    const settled = state.prompts.filter((kind) => !confirmsPrompt(snapshot, kind));
    for (const kind of settled) arrivals.delete(kind);
    return update((draft) => {
      for (const kind of settled) removeFrom(draft.prompts, (pending) => pending === kind);
      if (JSON.stringify(snapshot) !== JSON.stringify(state.runtime)) draft.runtime = { ...snapshot };
      draft.foreground = isForeground(snapshot);
    });
  }

  return {
    subscribe(listener) {
      const own = () => listener();
      listeners.add(own);
      return () => void listeners.delete(own);
    },
    getSnapshot: () => state,
    apply,
    drainNotifications() {
      const { notifications } = state;
      if (notifications.length > 0) update((draft) => (draft.notifications = []));
      return notifications;
    },
    applyRuntime,
    promptArrived(kind) {
      arrivals.set(kind, now());
      if (!state.prompts.includes(kind)) update((draft) => draft.prompts.push(kind));
    },
    promptSettled(kind) {
      arrivals.delete(kind);
      update((draft) => removeFrom(draft.prompts, (pending) => pending === kind));
    },
    dispose() {
      listeners.clear();
      clearTimeout(refetchTimer);
    },
  };
}
