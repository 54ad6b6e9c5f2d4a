import type { Service } from '../../contract/service.js';
import type { HostEvent } from '../../ports/events.js';
import type { PillionError } from '../../base/errors.js';
import { AuditRecorder } from './records.js';
import { LineLog, lineLogDefaults, type LineLogOptions } from '../../storage/line-log.js';

export interface AuditOptions extends LineLogOptions {
  /** The log's file. Default: `audit.jsonl` in the host's home. */
  readonly path: string;
}

const AUDITED = new Set<HostEvent['type']>([
  'generation.active',
  'intercept.finished',
  'stream.finished',
  'invoke.finished',
  'service.finished',
  'sidecar.state',
]);

/** Appends a host's calls to a JSONL file. */
export class AuditLog extends LineLog<HostEvent> {
  constructor(
    options: Partial<AuditOptions> & { path: string },
    services: readonly Service[],
    warn: (error: PillionError) => void,
  ) {
    const { path, maxBytes = lineLogDefaults.maxBytes, keep = lineLogDefaults.keep } = options;
    const recorder = new AuditRecorder(services);
    super('audit log', { path, maxBytes, keep }, (event) => recorder.recordsOf(event), warn);
  }

  override add(event: HostEvent): void {
    if (AUDITED.has(event.type)) super.add(event);
  }

  close(): Promise<void> {
    return this.flush();
  }
}
