import { matchesKind, type BusEvent } from '../contract/bus-event.js';
import type { HookPoints } from '../contract/hook-point.js';
import { isRecord, toJson } from '../base/json.js';
import type { Method, ParamsOf, RequestMethod, ResultOf } from '../protocol/v2/methods.js';
import { shorten } from '../base/shorten.js';
import { suggest } from '../base/suggest.js';
import { WireError } from '../protocol/rpc/wire-errors.js';
import type { Call } from './call.js';
import { CallContext } from './context.js';
import { Contributions } from './contributions.js';
import { describeFailure, preview, runAndReport } from './failures.js';
import { catalog, modelRef } from './handshake.js';
import type { HostLink } from './host-link.js';
import { type HookHandler, intercept } from './intercept.js';
import { Observations } from './observations.js';
import { checkSetup } from './options.js';
import { Streams } from './streams.js';
import type { Extension } from './types.js';

/** What the extension does for each message of the host, between the handshake and the shutdown. */
export class Handlers {
  readonly streams: Streams;
  readonly observations: Observations;
  readonly #interceptors: Map<string, HookHandler>;
  readonly #observers: Map<string, HookHandler>;
  readonly #contributions = new Contributions();

  constructor(
    private readonly extension: Extension<HookPoints>,
    private readonly host: HostLink,
  ) {
    const providers = Object.entries(extension.providers ?? {});
    this.streams = new Streams(host, new Map(providers.map(([key, model]) => [modelRef(host, key), model])));
    this.#observers = byPoint(extension.observe);
    this.observations = new Observations(this.#observers);
    this.#interceptors = byPoint(extension.intercept);
  }

  /** Gives the JSON of the result. */
  request(method: string, params: object, call: Call): string | Promise<string> {
    switch (method) {
      case 'extension/intercept': {
        const asked = read(method, params, { event: 'string' });
        return intercept(this.#interceptors.get(asked.event), asked, call);
      }
      case 'pillion/invoke': {
        const request = read(method, params, target);
        const value = this.#contributions.handler(request)(request.input, new CallContext(call));
        return Promise.resolve(value).then((late) => reply(method, { value: late }));
      }
      case 'pillion/invoke/stream': {
        const request = read(method, params, { ...target, streamId: 'string' });
        this.streams.openItems(request, this.#contributions.handler(request), call);
        return reply(method, { accepted: true });
      }
      case 'pillion/observe':
        return this.observations.request(read(method, params, { event: 'string' }), call).then(() => '{}');
      case 'pillion/event': {
        const { pillion: _, payload, ...header } = read(method, params, { kind: 'string' });
        return this.#event({ ...header, payload }, call);
      }
      case 'extension/provider/catalog':
        return reply(method, { providers: catalog(this.extension, this.host) });
      case 'extension/provider/stream/open':
        this.streams.open(
          read(method, params, { streamId: 'string', providerRef: 'string', request: 'object' }),
          call,
        );
        return reply(method, { accepted: true });
      case 'extension/provider/stream/cancel': {
        const { streamId } = read(method, params, { streamId: 'string' });
        return reply(method, { cancelled: this.streams.cancel(streamId, 'The host cancelled the stream.') });
      }
      case 'extension/ui/action':
        return this.#act(read(method, params, { actionId: 'string', ...fence }), call);
      case 'extension/ui/submit':
        return this.#submit(read(method, params, { surfaceId: 'string', values: 'object', ...fence }), call);
      case 'pillion/health':
        return this.#health();
      case 'pillion/state/migrate':
        return this.#migrate(read(method, params, { from: 'number', values: 'object' }));
      default:
        throw WireError.of('unknown_method', `This extension has no method "${shorten(method, 200)}".`);
    }
  }

  notification(method: string, params: object, call: Call): void {
    if (method === 'pillion/stream/credit') {
      const { streamId, bytes } = read(method, params, { streamId: 'string', bytes: 'number' });
      this.streams.grant(streamId, bytes);
    } else if (method === 'extension/event') {
      this.observations.event(read(method, params, { event: 'string' }), call);
    } else if (method === 'extension/resources/changed') {
      const { paths } = read(method, params, { paths: 'object' });
      void runAndReport('resourcesChanged', () =>
        this.extension.resourcesChanged?.(paths, new CallContext(call)),
      );
    }
  }

  /** Runs `setup`, and tells all that the extension contributes. */
  async offer(life: Call): Promise<string> {
    const found: unknown = (await this.extension.setup?.(new CallContext(life))) ?? {};
    checkSetup(found);
    await this.#contributions.add(this.extension);
    await this.#contributions.add(found);
    for (const [point, handler] of byPoint(found.intercept)) this.#interceptors.set(point, handler);
    for (const [point, handler] of byPoint(found.observe)) this.#observers.set(point, handler);
    const points = Object.keys({ ...found.intercept, ...found.observe });
    return reply('pillion/offer', {
      contributions: this.#contributions.announcements,
      subscriptions: points.map((point) => ({ ...found.subscriptions?.[point], point })),
      observes: [...this.#observers.keys()],
      intercepts: this.host.features.has('guard') ? [...this.#interceptors.keys()] : undefined,
    });
  }

  /** Runs each handler whose pattern fits, in the order written. One that throws does not cost the others the event. */
  async #event(event: BusEvent, call: Call): Promise<string> {
    const failures: unknown[] = [];
    for (const [pattern, handler] of Object.entries(this.extension.events ?? {})) {
      try {
        if (matchesKind(pattern, event.kind)) await handler(event, new CallContext(call));
      } catch (thrown) {
        failures.push(thrown);
      }
    }
    if (failures.length > 0) throw failures[0];
    return '{}';
  }

  async #act({ actionId, args = {}, sessionId, generation }: ParamsOf<'extension/ui/action'>, call: Call) {
    this.host.fence = { sessionId, generation };
    const action = find('action', this.extension.actions, actionId);
    const ctx = new CallContext(call);
    const returned = await (typeof action === 'function' ? action(args, ctx) : action.run(args, ctx));
    const message = typeof returned === 'string' ? returned : undefined;
    return reply('extension/ui/action', { accepted: true, message });
  }

  async #submit({ surfaceId, values, sessionId, generation }: ParamsOf<'extension/ui/submit'>, call: Call) {
    this.host.fence = { sessionId, generation };
    const accepted = await find('form', this.extension.forms, surfaceId)(values, new CallContext(call));
    return reply('extension/ui/submit', { accepted: accepted !== false });
  }

  async #health(): Promise<string> {
    try {
      return reply('pillion/health', { healthy: (await this.extension.health?.()) !== false });
    } catch (thrown) {
      return reply('pillion/health', { healthy: false, message: describeFailure(thrown) });
    }
  }

  async #migrate({ values, from }: ParamsOf<'pillion/state/migrate'>): Promise<string> {
    const { state } = this.extension;
    if (!state?.migrate) throw WireError.of('unknown_method', 'This extension has no state.migrate.');
    const migrated: unknown = await state.migrate(values, from);
    if (isRecord(migrated)) return reply('pillion/state/migrate', { values: migrated });
    throw new TypeError(
      `state.migrate returned ${preview(migrated)}. Return an object of all values to keep.`,
    );
  }
}

const target = { kind: 'string', id: 'string', operation: 'string' } as const;
const fence = { sessionId: 'string', generation: 'number' } as const;

/** Checks the fields that the SDK relies on, and lets others pass: a newer host may send more. */
export function read<M extends Method>(
  method: M,
  params: object,
  needed: { readonly [Field in keyof ParamsOf<M>]?: 'string' | 'number' | 'object' },
): ParamsOf<M> {
  for (const field in needed) {
    const value = (params as Record<string, unknown>)[field];
    if (typeof value === needed[field] && value !== null) continue;
    throw WireError.of('invalid_params', `${method} needs the ${needed[field]} "${field}".`);
  }
  return params as ParamsOf<M>;
}

function reply<M extends RequestMethod>(_method: M, result: ResultOf<M>): string {
  return toJson(result, 'result');
}

function byPoint(handlers: object = {}): Map<string, HookHandler> {
  return new Map(Object.entries(handlers as Record<string, HookHandler>));
}

function find<Handler>(kind: string, handlers: Readonly<Record<string, Handler>> = {}, id: string): Handler {
  if (Object.hasOwn(handlers, id)) return handlers[id] as Handler;
  const advice = suggest(id, Object.keys(handlers));
  throw WireError.of('unknown_method', `This extension has no handler for the ${kind} "${id}". ${advice}`);
}
