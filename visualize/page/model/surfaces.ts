import type { HostEvent } from '../../../src/ports/events.js';
import { createUiStore } from '../../../src/features/ui/store/store.js';
import type { UiEvent } from '../../../src/contract/ui-events.js';
import type { UiState } from '../../../src/features/ui/store/state.js';
import type { RecordOf } from '../../records.js';

export type UiRecord = RecordOf<'host' | 'surfaces'>;

const NOTIFICATIONS_KEPT = 20;

/** The fewest events that lead to the same UI as these records. */
export function currentUiEvents(records: readonly UiRecord[]): HostEvent[] {
  const shown = new Map<string, HostEvent>();
  let notifications: HostEvent[] = [];
  for (const record of records) {
    if (record.type === 'surfaces') {
      shown.clear();
      notifications = [];
    }
    for (const event of record.type === 'surfaces' ? record.events : [record.event]) {
      if (event.type === 'ui.publish' && event.kind === 'notification') notifications.push(event);
      else if (event.type === 'ui.publish') shown.set(JSON.stringify([event.scope, event.key]), event);
      else if (event.type === 'ui.remove') shown.delete(JSON.stringify([event.scope, event.key]));
      else if (event.type === 'ui.question.opened') shown.set(event.question.id, event);
      else if (event.type === 'ui.question.closed') shown.delete(event.id);
    }
  }
  return [...shown.values(), ...notifications.slice(-NOTIFICATIONS_KEPT)];
}

/** What a front end's store would hold, for each scope that has something of its own. */
export function uiByScope(records: readonly UiRecord[]): { scope: string | undefined; state: UiState }[] {
  const stores = new Map<string | undefined, ReturnType<typeof createUiStore>>();
  for (const event of currentUiEvents(records)) {
    const scope = 'scope' in event ? event.scope : undefined;
    if (!stores.has(scope)) stores.set(scope, createUiStore());
    stores.get(scope)?.apply(event as UiEvent);
  }
  return [...stores]
    .map(([scope, store]) => ({ scope, state: store.getSnapshot() }))
    .sort((a, b) => (a.scope ?? '').localeCompare(b.scope ?? ''));
}
