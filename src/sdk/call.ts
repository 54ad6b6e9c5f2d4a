import type { RequestId } from '../protocol/rpc/envelope.js';
import type { ParamsOf } from '../protocol/v2/methods.js';
import type { HostLink } from './host-link.js';

type CallTag = ParamsOf<'extension/intercept'>['pillion'];

/** One piece of work for the host: a request, a notification, or the extension's whole life. */
export class Call {
  /** For the SDK's own use, where a signal would cost too much. */
  onAbort: (() => void) | undefined;

  // Made on first use: most handlers never look, and a controller costs more than the rest of a call.
  #controller: AbortController | undefined;
  #abortReason: Error | undefined;

  constructor(
    readonly host: HostLink,
    readonly id?: RequestId,
    readonly tag?: CallTag,
  ) {}

  get aborted(): boolean {
    return this.#abortReason !== undefined;
  }

  get signal(): AbortSignal {
    if (!this.#controller) {
      this.#controller = new AbortController();
      if (this.#abortReason) this.#controller.abort(this.#abortReason);
    }
    return this.#controller.signal;
  }

  /** Tells the host on whose behalf something is asked of it. */
  get causeTag(): ParamsOf<'pillion/log'>['pillion'] {
    if (typeof this.id !== 'number' && this.tag?.scope === undefined) return undefined;
    if (!this.host.features.has('scope')) return undefined;
    return { cause: typeof this.id === 'number' ? this.id : undefined, scope: this.tag?.scope };
  }

  /** The reason is an `AbortError`, as code that takes a signal expects. */
  abort(why: string): void {
    this.#abortReason ??= new DOMException(why, 'AbortError');
    this.#controller?.abort(this.#abortReason);
    this.onAbort?.();
  }
}
