import { capabilityFor, type Service } from '../../contract/service.js';
import type { SidecarPhase } from '../../machines/sidecar.js';
import type { HostEvent } from '../../ports/events.js';
import type { ErrorJson } from '../../base/errors.js';

/** One line of the audit log. It has no payload, and no text that an extension wrote. */
export interface AuditRecord {
  /** The format's version. */
  readonly v: 1;
  readonly time: string;
  readonly extension: string;
  readonly generation: number;
  readonly direction: 'to-extension' | 'to-host';
  /** `start`, `stop`, `intercept`, `stream`, `invoke`, or a service's method. */
  readonly method: string;
  /** The hook point, the model, or a contribution as `<kind>/<id>#<operation>`. */
  readonly hook?: string;
  readonly capability?: string;
  readonly latencyMs: number;
  /** `ok`, a decision, `cancelled`, or an error's code. */
  readonly result: string;
  /** An `allow` that went against the host's own verdict. */
  readonly overridesHost?: true;
}

const BEGUN_BY: Partial<Record<SidecarPhase, 'start' | 'stop'>> = {
  initializing: 'start',
  restarting: 'start',
  waking: 'start',
  fallingAsleep: 'stop',
  draining: 'stop',
};

const resultOf = (error: ErrorJson | undefined, otherwise = 'ok') => error?.code ?? otherwise;

/** Turns a host's events into audit records. */
export class AuditRecorder {
  #generation = 0;
  /** By key: when each sidecar began to start or to stop. */
  readonly #pending = new Map<
    string,
    { readonly method: 'start' | 'stop'; readonly at: number; readonly generation: number }
  >();

  /** By the name of a service's method. A name that is not here was made up by an extension. */
  readonly #capabilities: ReadonlyMap<string, string | undefined>;

  constructor(services: readonly Service[]) {
    this.#capabilities = new Map(
      services.flatMap((service) =>
        Object.entries(service.methods).map(([key, method]) => [
          `${service.name}.${key}`,
          capabilityFor(service, method),
        ]),
      ),
    );
  }

  recordsOf(event: HostEvent): AuditRecord[] {
    const record = (fields: Omit<AuditRecord, 'v' | 'time' | 'direction'>): AuditRecord => {
      const { extension, generation, ...rest } = fields;
      const direction = event.type === 'service.finished' ? 'to-host' : 'to-extension';
      const time = new Date(event.at).toISOString();
      const latencyMs = Math.round(fields.latencyMs * 100) / 100;
      return { v: 1, time, extension, generation, direction, ...rest, latencyMs };
    };

    switch (event.type) {
      case 'generation.active':
        this.#generation = event.generation;
        return [];
      case 'intercept.finished':
        return event.steps.map(({ extension, phase, durationMs, decision, error }) =>
          record({
            extension,
            generation: event.generation,
            method: 'intercept',
            hook: event.point,
            capability: phase === 'slot' ? 'strategies' : 'interceptors',
            latencyMs: durationMs,
            result: resultOf(error, decision),
            ...(decision === 'allow' && event.hostVerdict === false && { overridesHost: true }),
          }),
        );
      case 'stream.finished':
      case 'invoke.finished': {
        const { extension, generation, durationMs: latencyMs, outcome, error } = event;
        const result = resultOf(error, outcome === 'cancelled' ? outcome : 'ok');
        const call =
          event.type === 'stream.finished'
            ? { method: 'stream', hook: event.model, capability: 'providers' }
            : { method: 'invoke', hook: `${event.kind}/${event.id}#${event.operation}` };
        return extension === undefined ? [] : [record({ extension, generation, ...call, latencyMs, result })];
      }
      case 'service.finished': {
        const { extension, generation, durationMs: latencyMs, error } = event;
        const capability = this.#capabilities.get(event.method);
        const method = this.#capabilities.has(event.method) ? event.method : 'unknown';
        return [record({ extension, generation, method, capability, latencyMs, result: resultOf(error) })];
      }
      case 'sidecar.state': {
        const { key, phase, extension, at, error } = event;
        const began = this.#pending.get(key);
        const begins = BEGUN_BY[phase];
        // One that is told to stop as it falls asleep is stopped once.
        if (began?.method === 'stop' && begins === 'stop') return [];
        this.#pending.delete(key);
        if (begins) {
          const generation = this.#generation + Number(phase === 'initializing');
          this.#pending.set(key, { method: begins, at, generation });
        }
        if (!began) return [];
        const { generation, method } = began;
        const result = resultOf(error, method === 'start' && phase !== 'ready' ? 'cancelled' : 'ok');
        return [record({ extension, generation, method, latencyMs: at - began.at, result })];
      }
      default:
        return [];
    }
  }
}
