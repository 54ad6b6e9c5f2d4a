import { join, resolve } from 'node:path';
import { toPillionError } from '../../base/errors.js';
import type { Service } from '../../contract/service.js';
import type { Events } from '../../ports/events.js';
import type { Feature } from '../../ports/feature.js';
import { Lazy } from '../lazy.js';
import type { AuditOptions } from './log.js';
import { isTransient, TRANSIENT_HINT } from '../../base/transient.js';

/** The audit log. It loads at the host's first event. */
export function auditFeature(
  { path, maxBytes, keep }: Partial<AuditOptions>,
  home: string,
  events: Events,
  services: () => readonly Service[],
): Feature {
  const options = { path: resolve(path ?? join(home, 'audit.jsonl')), maxBytes, keep };
  const body = new Lazy(async () => {
    const { AuditLog } = await import('./log.js');
    return new AuditLog(options, services(), (error) => events.warn(error));
  });
  let hasWarned = false;
  const listening = events.events$.subscribe((event) => {
    if (body.isReady) return body.current!.add(event);
    body
      .use((log) => log.add(event))
      .catch((thrown: unknown) => {
        if (!isTransient(thrown)) listening.unsubscribe();
        if (hasWarned) return;
        hasWarned = true;
        const hint = isTransient(thrown) ? TRANSIENT_HINT : 'Install Pillion again.';
        events.warn(
          toPillionError(thrown, 'AUDIT_FAILED', { doing: 'The audit log could not be loaded', hint }),
        );
      });
  });
  return { close: () => body.close() };
}
