import { messageOf, PillionError, type ErrorCode } from '../base/errors.js';
import { matchesKind, type BusEvent } from '../contract/bus-event.js';
import type { Feature } from '../protocol/v2/features.js';
import type { ParamsOf } from '../protocol/v2/methods.js';
import { transportCodes, WireError } from '../protocol/rpc/wire-errors.js';
import { Contributions } from '../sdk/contributions.js';
import type { FakeProcess } from './fake-process.js';
import { kindsOf, pointsOf, type AnyScript, type FakeContext } from './fake-script.js';

/** One line of the wire. */
export interface FakeFrame {
  readonly id?: number;
  readonly method?: string;
  readonly params?: unknown;
  readonly result?: unknown;
  readonly error?: {
    readonly code: number;
    readonly message: string;
    readonly data?: { readonly pillion?: { readonly code: ErrorCode; readonly hint: string } };
  };
}

type Items = AsyncIterable<unknown> | Iterable<unknown>;
type Tagged = Pick<ParamsOf<'extension/intercept'>, 'pillion'>;

const FEATURES: readonly Feature[] = [
  'scope',
  'patch',
  'request',
  'cancel',
  'points',
  'inline',
  'observe',
  'health',
  'services',
  'guard',
  'progress',
  'trace',
  'events',
];

/** The extension's end of the wire, played from a script. */
export class FakePeer {
  /** What is being served, by the id of its request or its stream. */
  readonly #work = new Map<number | string, AbortController>();
  readonly #asked = new Map<number, (answer: FakeFrame) => void>();
  readonly #contributions = new Contributions();
  #lastId = 0;

  constructor(
    private readonly script: AnyScript,
    private readonly process: FakeProcess,
    private readonly send: (frame: FakeFrame) => void,
    private readonly leave: () => void,
  ) {}

  async receive(frame: FakeFrame): Promise<void> {
    const { id, method, params } = frame;
    if (method === undefined) {
      this.#asked.get(id ?? 0)?.(frame);
      this.#asked.delete(id ?? 0);
    } else if (id === undefined) {
      await this.#notice(method, params);
    } else {
      try {
        const result = await this.#answer(id, method, params);
        this.send(
          result ? { id, result } : { id, error: { code: transportCodes.methodNotFound, message: method } },
        );
      } catch (thrown) {
        const { code, data } =
          thrown instanceof WireError ? thrown : { code: transportCodes.internalError, data: undefined };
        this.send({ id, error: { code, message: messageOf(thrown), ...(data ? { data } : {}) } });
      }
      this.#work.delete(id);
      if (method === 'extension/shutdown') this.leave();
      if (method === 'pillion/offer') await this.#start();
    }
  }

  callService(service: string, method: string, params: unknown, cause?: number): Promise<unknown> {
    const id = ++this.#lastId;
    const pillion = cause === undefined ? undefined : { cause };
    return new Promise((resolve, reject) => {
      this.#asked.set(id, ({ result, error }) => {
        if (!error) return resolve((result as { value?: unknown }).value);
        const { code = 'SERVICE_FAILED', hint = "See the host's warnings." } = error.data?.pillion ?? {};
        reject(new PillionError(code, { message: error.message, hint }));
      });
      this.send({ id, method: 'pillion/service/call', params: { service, method, params, pillion } });
    });
  }

  /** The process has ended. As with a real one, what it had asked of the host is never answered. */
  close(): void {
    for (const work of this.#work.values()) work.abort();
  }

  async #notice(method: string, params: unknown): Promise<void> {
    if (method === 'pillion/cancel') this.#work.get((params as ParamsOf<typeof method>).id)?.abort();
    if (method === 'extension/initialized' && kindsOf(this.script).length === 0) await this.#start();
  }

  /** After its offer, if it makes one: until then, the host refuses its effects. */
  async #start(): Promise<void> {
    try {
      await this.script.start?.(this.#context('life', {}));
    } catch (thrown) {
      this.process.crash(messageOf(thrown));
    }
  }

  async #answer(id: number, method: string, params: unknown): Promise<object | undefined> {
    const { script } = this;
    switch (method) {
      case 'extension/initialize':
        return this.#introduction();
      case 'extension/intercept': {
        const call = params as ParamsOf<typeof method>;
        const answer = await script.intercept?.[call.event]?.(call.payload, this.#context(id, call, id));
        return answer ?? { decision: 'continue' };
      }
      case 'pillion/observe': {
        const call = params as ParamsOf<typeof method>;
        await script.observe?.[call.event]?.(call.payload, this.#context(id, call, id));
        return {};
      }
      case 'pillion/event': {
        const { pillion, ...event } = params as ParamsOf<typeof method>;
        const context = this.#context(id, { pillion }, id);
        for (const [filter, handle] of Object.entries(script.events ?? {}))
          if (matchesKind(filter, event.kind)) await handle(event as BusEvent, context);
        return {};
      }
      case 'pillion/state/migrate': {
        const { values, from } = params as ParamsOf<typeof method>;
        return { values: await script.state?.migrate?.(values, from) };
      }
      case 'pillion/offer':
        await this.#contributions.add(script);
        return { contributions: this.#contributions.announcements };
      case 'pillion/invoke': {
        const request = params as ParamsOf<typeof method>;
        return { value: await this.#invoke(request, this.#context(id, request, id)) };
      }
      case 'pillion/invoke/stream': {
        const request = params as ParamsOf<typeof method>;
        const items = (context: FakeContext) => this.#invoke(request, context) as Items;
        void this.#stream(id, request, items, (value) => ({ value }));
        return { accepted: true };
      }
      case 'pillion/health':
        return { healthy: (await script.health?.()) !== false };
      case 'extension/provider/stream/open': {
        const request = params as ParamsOf<typeof method>;
        const provider = script.providers?.[request.providerRef.slice(`plugin/${script.name}/`.length)];
        void this.#stream(id, request, (context) => provider?.stream(request.request, context) ?? []);
        return { accepted: true };
      }
      case 'extension/provider/stream/cancel':
        this.#work.get((params as ParamsOf<typeof method>).streamId)?.abort();
        return { cancelled: true };
      case 'extension/shutdown':
        return { accepted: true };
      default:
        return undefined;
    }
  }

  #introduction(): object {
    const { name, providers = {}, intercept = {}, observe = {}, events, state } = this.script;
    const optional = [kindsOf(this.script).length > 0 && 'contributions', state?.migrate && 'state'];
    return {
      protocolVersion: '2',
      name,
      version: '1.0.0',
      stateSchemaVersion: this.process.stateVersion,
      subscriptions: pointsOf(this.script),
      providers: Object.keys(providers).map((key) => ({ ref: `plugin/${name}/${key}` })),
      pillion: {
        features: [...FEATURES, ...optional.filter(Boolean)],
        events: events && Object.keys(events),
        observes: Object.keys(observe),
        intercepts: Object.keys(intercept),
      },
    };
  }

  #invoke(request: ParamsOf<'pillion/invoke'>, context: FakeContext): unknown {
    return this.#contributions.handler(request)(request.input, context as never);
  }

  async #stream(
    id: number,
    request: Tagged & { readonly streamId: string },
    itemsOf: (context: FakeContext) => Items,
    toChunk = (item: unknown) => item,
  ): Promise<void> {
    const { streamId } = request;
    const context = this.#context(streamId, request, id);
    let seq = 0;
    let error: string | undefined;
    try {
      for await (const item of itemsOf(context)) {
        if (context.signal.aborted) break;
        const chunk = toChunk(item);
        this.send({ method: 'extension/provider/stream/chunk', params: { streamId, seq: ++seq, chunk } });
        await this.process.drained();
      }
    } catch (thrown) {
      error = messageOf(thrown);
    }
    this.#work.delete(streamId);
    if (context.signal.aborted) return;
    this.send({ method: 'extension/provider/stream/end', params: { streamId, lastSeq: seq, error } });
  }

  #context(key: number | string, { pillion }: Tagged, cause?: number): FakeContext {
    const work = new AbortController();
    this.#work.set(key, work);
    return {
      process: this.process,
      signal: work.signal,
      scope: pillion?.scope,
      meta: pillion?.meta,
      callId: pillion?.callId,
      traceContext: pillion?.trace,
      recheck: pillion?.recheck ?? false,
      progress: (progress) => {
        if (pillion?.progress) this.send({ method: 'pillion/progress', params: { ...progress, id: cause } });
      },
      callService: (service, method, params = {}) => this.callService(service, method, params, cause),
    };
  }
}
