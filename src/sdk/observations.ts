import type { ParamsOf } from '../protocol/v2/methods.js';
import { WireError } from '../protocol/rpc/wire-errors.js';
import type { Call } from './call.js';
import { completePayload, isComplete } from './content.js';
import { CallContext } from './context.js';
import { runAndReport, warn } from './failures.js';
import type { HookHandler } from './intercept.js';

type Params = ParamsOf<'extension/event'>;

/** Pillion sends only a few at a time. A plain host never waits, so beyond this many its events are dropped. */
const MOST_WAITING = 1024;

/** Runs observers one at a time, in the order in which the host sent their payloads. */
export class Observations {
  #last: Promise<void> = Promise.resolve();
  #waiting = 0;
  #dropped = 0;

  constructor(private readonly handlers: ReadonlyMap<string, HookHandler>) {}

  /** Resolves when all that has arrived so far is handled. */
  get settled(): Promise<void> {
    return this.#last;
  }

  /** For `pillion/observe`: settles as the handler does. */
  async request(params: Params, call: Call): Promise<void> {
    const handler = this.handlers.get(params.event);
    if (!handler) return;
    if (this.#waiting >= MOST_WAITING) {
      throw WireError.of('internal', `${MOST_WAITING} observations are waiting already.`);
    }
    await this.#enqueue(handler, params, call);
  }

  /** For `extension/event`, which has no answer. */
  event(params: Params, call: Call): void {
    const handler = this.handlers.get(params.event);
    if (!handler) return;
    if (this.#waiting < MOST_WAITING) {
      void runAndReport(`The observer of "${params.event}"`, () => this.#enqueue(handler, params, call));
    } else if (this.#dropped++ === 0) {
      warn(`The observers are ${MOST_WAITING} events behind, so events are being dropped.`);
    }
  }

  #enqueue(handler: HookHandler, params: Params, call: Call): Promise<void> {
    this.#waiting++;
    const handled = this.#last.then(() => (call.aborted ? undefined : observe(handler, params, call)));
    this.#last = handled.then(this.#finished, this.#finished);
    return handled;
  }

  readonly #finished = (): void => {
    if (--this.#waiting > 0 || this.#dropped === 0) return;
    warn(`The observers have caught up. ${this.#dropped} events were dropped.`);
    this.#dropped = 0;
  };
}

/** Once the host has given up on an observation, its handler no longer holds up the later ones. */
function observe(handler: HookHandler, params: Params, call: Call): Promise<void> {
  const run = async () => {
    const payload = isComplete(call.host, params) ? params.payload : await completePayload(call.host, params);
    await handler(payload, new CallContext(call));
  };
  return new Promise((resolve, reject) => {
    call.onAbort = resolve;
    run().then(resolve, reject);
  });
}
