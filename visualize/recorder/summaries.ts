import type { HostEvent } from '../../src/ports/events.js';
import type { RecordBody, TraceRecord } from '../records.js';
import { emptyLifecycle, foldLifecycle } from '../state.js';

/** Stands for the records that the buffer has dropped. */
export interface Summary {
  /** Takes a dropped record's JSON, and says whether it counts. */
  add(text: string): boolean;
  keyframe(): RecordBody;
}

export function lifecycleSummary(): Summary {
  let state = emptyLifecycle;
  return {
    add(text) {
      state = foldLifecycle(state, JSON.parse(text) as TraceRecord);
      return true;
    },
    keyframe: () => ({ type: 'keyframe', state }),
  };
}

/** Calls leave nothing behind, so they are not even parsed. */
export function holdsSummary(): Summary {
  let latest = '';
  return {
    add(text) {
      if (text.startsWith('{"type":"holds"')) latest = text;
      return latest === text;
    },
    keyframe: () => JSON.parse(latest) as RecordBody,
  };
}

export function surfacesSummary(): Summary {
  const shown = new Map<string, HostEvent>();
  const fold = (event: HostEvent) => {
    if (event.type === 'ui.question.opened') shown.set(event.question.id, event);
    if (event.type === 'ui.question.closed') shown.delete(event.id);
    if (event.type !== 'ui.remove' && (event.type !== 'ui.publish' || event.kind === 'notification')) return;
    const place = JSON.stringify([event.scope, event.key]);
    // A form that is published again comes to the front. Other surfaces keep their place.
    if (event.type === 'ui.remove' || event.kind === 'form') shown.delete(place);
    if (event.type === 'ui.publish') shown.set(place, event);
  };
  return {
    add(text) {
      const record = JSON.parse(text) as TraceRecord;
      if (record.type === 'host') fold(record.event);
      if (record.type === 'surfaces') record.events.forEach(fold);
      return true;
    },
    keyframe: () => ({ type: 'surfaces', events: [...shown.values()] }),
  };
}
