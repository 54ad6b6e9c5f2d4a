import { context, ROOT_CONTEXT } from '@opentelemetry/api';
import type { HostEvent } from '../../ports/events.js';
import { Operation, type Failure, type Telemetry } from './operation.js';

type Event<Type> = Extract<HostEvent, { type: Type }>;

const VERBS: Partial<Record<string, string>> = {
  initializing: 'start',
  restarting: 'restart',
  waking: 'wake',
};
const LEFT: Failure = { code: 'ABORTED' };

/** Makes spans of the host's starts and reloads, and of each sidecar's way up. */
export class Lifecycle {
  #reload: Operation | undefined;
  /** By the sidecar's key. */
  readonly #starts = new Map<string, Operation>();

  constructor(private readonly telemetry: Telemetry) {}

  hear(event: HostEvent): void {
    if (event.type === 'reload.state') this.#reloadMoved(event);
    else if (event.type === 'reload.finished') this.#reloadFinished(event);
    else if (event.type === 'sidecar.state') this.#sidecarMoved(event);
  }

  close(): void {
    for (const open of [...this.#starts.values(), this.#reload]) open?.end(LEFT);
  }

  #reloadMoved({ state, cause }: Event<'reload.state'>): void {
    if (!this.#reload && (state === 'planning' || state === 'committing') && cause) {
      // What a watcher or a timer sets off would inherit the context in which that was made, long ago.
      const parent = cause === 'start' || cause === 'request' ? context.active() : ROOT_CONTEXT;
      const name = cause === 'start' ? 'start host' : 'reload host';
      this.#reload = new Operation(this.telemetry, parent, name, { 'pillion.reload.cause': cause });
    }
    this.#reload?.span.addEvent(state);
  }

  #reloadFinished({ report }: Event<'reload.finished'>): void {
    const { status, generation, started, stopped, failed } = report;
    const reload = this.#reload;
    this.#reload = undefined;
    reload?.label({ 'pillion.reload.status': status });
    reload?.set({
      'pillion.generation': generation,
      'pillion.reload.started': [...started],
      'pillion.reload.stopped': [...stopped],
      'pillion.reload.failed': failed.map(({ id }) => id),
    });
    reload?.end(status === 'rolled-back' ? (failed[0]?.error ?? LEFT) : undefined, 'pillion.reload.duration');
  }

  #sidecarMoved({ key, extension, phase, error, pid }: Event<'sidecar.state'>): void {
    const open = this.#starts.get(key);
    if (open && phase === 'initializing') return;
    this.#starts.delete(key);
    open?.set({ 'process.pid': pid });
    open?.end(phase === 'ready' ? undefined : (error ?? LEFT), 'pillion.sidecar.start.duration');

    const verb = VERBS[phase];
    if (!verb) return;
    const labels = { 'pillion.extension': extension, 'pillion.start.reason': verb };
    const parent = (verb === 'start' && this.#reload?.context) || ROOT_CONTEXT;
    const start = new Operation(this.telemetry, parent, `${verb} ${extension}`, labels);
    this.#starts.set(key, start);
    if (verb !== 'restart') return;
    const cause = { 'pillion.restart.cause': error?.code };
    start.set(cause);
    this.telemetry.metrics.count('pillion.sidecar.restarts', 1, { 'pillion.extension': extension, ...cause });
  }
}
