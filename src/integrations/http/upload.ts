import type { IncomingMessage } from 'node:http';
import { PillionError } from '../../base/errors.js';

/**
 * A request's body, read only when asked and in such a way that it can be put back for the next middleware.
 * @hono/node-server's adapter cannot do that.
 */
export class Upload {
  /** No more than the handler has read, and so within its limit. */
  #taken: Buffer[] = [];

  constructor(private readonly incoming: IncomingMessage) {}

  /** Cancelling it leaves the socket open. */
  body(): ReadableStream<Uint8Array> {
    const { incoming } = this;
    return new ReadableStream(
      {
        pull: async (controller) => {
          while (incoming.readableLength === 0) {
            if (incoming.readableDidRead && this.#taken.length === 0) throw readElsewhere();
            if (incoming.complete) return controller.close();
            if (incoming.destroyed) throw new Error('The request broke off.');
            await this.#change();
          }
          // Asked for more than it has, a stream ends, and then takes nothing back.
          const piece = incoming.read(incoming.readableLength) as Buffer;
          this.#taken.push(piece);
          controller.enqueue(piece);
        },
      },
      { highWaterMark: 0 },
    );
  }

  putBack(): void {
    if (this.#taken.length > 0) this.incoming.unshift(Buffer.concat(this.#taken.splice(0)));
  }

  discard(): void {
    this.#taken = [];
    this.incoming.resume();
  }

  #change(): Promise<void> {
    const { incoming } = this;
    return new Promise((resolve) => {
      const changed = () => {
        incoming.off('readable', changed).off('close', changed);
        resolve();
      };
      incoming.on('readable', changed).on('close', changed);
    });
  }
}

function readElsewhere(): PillionError {
  return new PillionError('INVALID_OPTIONS', {
    message: "The request's body has been read already, so a route would get an empty one.",
    hint: 'Put the listener before any body parser.',
  });
}
