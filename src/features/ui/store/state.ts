import type { Draft } from 'immer';
import type { PromptKind, RuntimeSnapshot } from './activity.js';
import type { Question, Surface, UiEvent } from '../../../contract/ui-events.js';

/** Frozen. A part that an event does not change keeps its identity. */
export interface UiState {
  readonly hostId?: string;
  /** The latest for each key. */
  readonly statuses: Readonly<Record<string, Surface<'status'>>>;
  /** In the order of their first appearance. */
  readonly cards: readonly Surface<'card'>[];
  /** The one to show: the latest. */
  readonly form?: Surface<'form'>;
  /** Those that it has covered, oldest first. Each comes back when the ones after it are gone. */
  readonly coveredForms: readonly Surface<'form'>[];
  /** Oldest first, until they are drained. */
  readonly notifications: readonly Surface<'notification'>[];
  /** The open questions of extensions, oldest first. */
  readonly questions: readonly Question[];
  /** The application's own that are pending. */
  readonly prompts: readonly PromptKind[];
  /** The last snapshot that was accepted. */
  readonly runtime: RuntimeSnapshot;
  /** Whether that snapshot shows work that the user is waiting for. */
  readonly foreground: boolean;
}

export const nothingShown = {
  statuses: {},
  cards: [],
  form: undefined,
  coveredForms: [],
  questions: [],
} as const satisfies Partial<UiState>;

export const emptyState: UiState = {
  ...nothingShown,
  notifications: [],
  prompts: [],
  runtime: { running: false },
  foreground: false,
};

export function publish(
  state: Draft<UiState>,
  { type: _, ...surface }: UiEvent & { type: 'ui.publish' },
  notificationLimit: number,
): void {
  // Notifications may share a key, with each other or with a surface, and replace nothing.
  if (surface.kind === 'notification') {
    state.notifications.push(surface);
    state.notifications.splice(0, state.notifications.length - notificationLimit);
    return;
  }
  const place = state.cards.findIndex(({ key }) => key === surface.key);
  if (surface.kind !== 'status' || !Object.hasOwn(state.statuses, surface.key)) remove(state, surface.key);
  if (surface.kind === 'status') state.statuses[surface.key] = surface;
  if (surface.kind === 'card') state.cards.splice(place < 0 ? state.cards.length : place, 0, surface);
  if (surface.kind === 'form') {
    if (state.form) state.coveredForms.push(state.form);
    state.form = surface;
  }
}

export function remove(state: Draft<UiState>, key: string): void {
  delete state.statuses[key];
  removeFrom(state.cards, (card) => card.key === key);
  removeFrom(state.coveredForms, (form) => form.key === key);
  if (state.form?.key === key) state.form = state.coveredForms.pop();
}

export function removeFrom<Item>(items: Item[], test: (item: Item) => boolean): void {
  const index = items.findIndex(test);
  if (index >= 0) items.splice(index, 1);
}
