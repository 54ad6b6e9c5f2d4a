import type { ErrorCode, PillionError } from '../../base/errors.js';
import { methods, type Method, type ParamsOf } from '../../protocol/v2/methods.js';
import { decode } from '../../base/validate.js';
import { WireError, type WireReason } from '../../protocol/rpc/wire-errors.js';
import type { NativeChannel } from './native-channel.js';
import { sessionOf } from './handshake.js';
import type { Payloads } from './payloads.js';
import type { Streams } from './streams.js';

type CauseTag = ParamsOf<'pillion/service/call'>['pillion'];

const reasons: Partial<Record<ErrorCode, WireReason>> = {
  UNKNOWN_SERVICE: 'unknown_method',
  INVALID_PARAMS: 'invalid_params',
  LIMIT_EXCEEDED: 'invalid_params',
  CAPABILITY_DENIED: 'capability_not_declared',
  FENCED: 'stale_generation',
  STATE_SCHEMA_CHANGED: 'schema_mismatch',
  NESTING_TOO_DEEP: 'protocol_error',
};

/** What a sidecar sends of its own accord, mapped to streams, logs and the host's services. */
export class Inbound {
  constructor(
    private readonly channel: NativeChannel,
    private readonly streams: Streams,
    private readonly payloads: Payloads,
  ) {}

  async request(method: string, params: object): Promise<unknown> {
    if (method === 'host/content/read') {
      const { contentRef, offset } = this.#decode(method, params);
      const page = this.payloads.store.page(contentRef, offset);
      if (page) return page;
      throw WireError.of(
        'content_ref_expired',
        'the host holds no such content, or the offset is past its end',
      );
    }
    if (method === 'host/ui/publish') return this.#ui(method, params, 'publish', { accepted: false });
    if (method === 'host/ui/request') return this.#ui(method, params, 'ask', { cancelled: true });
    if (method !== 'pillion/service/call' || !this.channel.features.has('services'))
      throw this.#unknown(method);
    const call = this.#decode(method, params);
    return this.#service(call.service, call.method, call.params, call.pillion).then(
      (value) => ({ value }),
      (error: PillionError) => Promise.reject(this.#refusal(error)),
    );
  }

  notification(method: string, params: object, bytes: number, altered?: string): boolean {
    const { features } = this.channel;
    const isOfStream =
      method === 'extension/provider/stream/chunk' ||
      method === 'extension/provider/stream/end' ||
      (method === 'pillion/stream/chunks' && (features.has('batch') || altered !== undefined));
    if (isOfStream) return this.streams.receive(method, params, bytes, altered);
    try {
      if (method === 'pillion/progress' && features.has('progress')) this.#progress(params);
      else if (method === 'pillion/log' && features.has('log')) this.#log(params);
      else this.#unknown(method);
    } catch {
      // It has been reported, and a notification gets no answer.
    }
    return false;
  }

  /** An entry is only read, and so is better altered than lost. */
  #log(params: object): void {
    const { pillion, ...entry } = this.#decode('pillion/log', params);
    const { scope } = this.#causeOf(pillion);
    this.channel.link.log({ source: 'log', ...entry, ...(scope !== undefined && { scope }) });
  }

  #progress(params: object): void {
    const { works, link } = this.channel;
    const { id, message, ...amounts } = this.#decode('pillion/progress', params);
    const onProgress = works.get(id)?.call.onProgress;
    onProgress?.(message === undefined ? amounts : { ...amounts, message: link.show(message) });
  }

  /** @param fenced The answer for a sidecar that may not show anything: on this wire, that is no error. */
  async #ui(
    method: 'host/ui/publish' | 'host/ui/request',
    params: object,
    serviceMethod: string,
    fenced: object,
  ): Promise<unknown> {
    const { channel } = this;
    const { sessionId, generation, pillion, ...request } = this.#decode(method, params);
    const given = sessionOf(channel.link);
    if (sessionId !== given.sessionId || generation !== given.generation) {
      const field = sessionId === given.sessionId ? 'generation' : 'sessionId';
      const what = `its ${method} is refused: params.${field} is not the one that this process was given`;
      const hint = 'Echo the session of extension/initialize, also after a reload.';
      channel.link.warn(channel.violation(what, hint));
      return fenced;
    }
    // Nobody waits for the answer, and nothing would ever withdraw the question.
    if (method === 'host/ui/request' && pillion?.cause !== undefined && channel.givenUp.has(pillion.cause))
      return fenced;
    return this.#service('ui', serviceMethod, request, pillion).catch((error: PillionError) =>
      error.code === 'FENCED' ? fenced : Promise.reject(this.#refusal(error)),
    );
  }

  #service(service: string, method: string, params: unknown, tag: CauseTag): Promise<unknown> {
    const { isDuringSetup, closed: signal, link } = this.channel;
    return link.callService({ service, method, params, ...this.#causeOf(tag), isDuringSetup, signal });
  }

  /** A scope is taken from the pending call where there is one, and from the sidecar's word only after its end. */
  #causeOf(tag: CauseTag) {
    const { features, works, link } = this.channel;
    if (!features.has('scope')) {
      const causes = [...works.values()];
      return { scope: link.scopes.guess(causes), causes, isGuess: true };
    }
    const cause = tag?.cause === undefined ? undefined : works.get(tag.cause);
    return cause ? { scope: cause.call.scope, causes: [cause] } : { scope: tag?.scope, causes: [] };
  }

  #decode<M extends Method>(method: M, params: object): ParamsOf<M> {
    const decoded = decode(methods[method].params, params, 'params');
    if (decoded.problem === undefined) return decoded.value as ParamsOf<M>;
    this.channel.link.warn(this.channel.violation(`its ${method} is invalid: ${decoded.problem}`));
    throw WireError.of('invalid_params', decoded.problem);
  }

  #unknown(method: string): WireError {
    const hint = 'Check its name. An addition to the protocol must first be agreed in the handshake.';
    this.channel.link.warn(this.channel.violation(`it sent the unknown method "${method}"`, hint));
    return WireError.of('unknown_method', 'the host has no such method');
  }

  #refusal({ code, message, hint }: PillionError): WireError {
    const extra = this.channel.features.has('services') ? { pillion: { code, hint } } : undefined;
    return WireError.of(reasons[code] ?? 'internal', message, extra);
  }
}
