import {
  errorFrame,
  notificationFrame,
  parseFrame,
  requestFrame,
  type RequestId,
  resultFrame,
} from '../protocol/rpc/envelope.js';
import { PillionError } from '../base/errors.js';
import { FrameWriter } from '../protocol/rpc/frame-writer.js';
import { exceedsBytes, formatBytes, wireLimits } from '../base/limits.js';
import { LineSplitter, LineTooLongError } from '../protocol/rpc/line-splitter.js';
import type { NotificationMethod, ParamsOf, RequestMethod, ResultOf } from '../protocol/v2/methods.js';
import { WireError } from '../protocol/rpc/wire-errors.js';
import type { Wire } from './stdout.js';

/** A burst is served in turns, so that its first answers do not wait for its last handlers. */
const turn = { lines: 16, ms: 5 } as const;

export interface Receiver {
  request(id: RequestId, method: string, params: object): void;
  notification(method: string, params: object): void;
  /** Nothing more will arrive. Without a `fault`, the host just went away. */
  closed(fault?: string): void;
}

interface Pending {
  resolve(result: unknown): void;
  reject(error: Error): void;
}

/** The extension's end of the JSON-RPC connection, on stdin and stdout. */
export class Connection {
  readonly writer: FrameWriter;
  /** How many requests the host has sent. */
  requestsReceived = 0;

  readonly #lines = new LineSplitter(wireLimits.frameBytes);
  readonly #pending = new Map<RequestId, Pending>();
  #lastId = 0;
  #closed = false;

  constructor(
    wire: Wire,
    private readonly receiver: Receiver,
  ) {
    this.writer = new FrameWriter(wire);
    wire.onError(() => {
      this.writer.discard();
      this.#close();
    });
    process.stdin
      .on('data', (chunk: Buffer) => this.#read(chunk))
      .on('error', () => this.#close())
      .on('end', () => {
        this.#serve({ lines: Infinity, ms: Infinity });
        if (!this.#closed) this.#receive(this.#lines.rest() ?? '');
        this.#close();
      });
  }

  /** Rejects with the host's `WireError`, or with a `PillionError` if the request cannot be made. */
  request<M extends RequestMethod>(method: M, paramsJson: string): Promise<ResultOf<M>> {
    return new Promise((resolve, reject) => {
      if (this.#closed) throw hostGone();
      const id = ++this.#lastId;
      this.send(requestFrame(id, method, paramsJson), `The request ${method}`);
      this.#pending.set(id, { resolve, reject });
    });
  }

  notify<M extends NotificationMethod>(method: M, params: ParamsOf<M>): void {
    this.send(notificationFrame(method, JSON.stringify(params)), `The message ${method}`);
  }

  answer(id: RequestId, resultJson: string): void {
    try {
      this.send(resultFrame(id, resultJson), 'The answer');
    } catch (tooLarge) {
      const { message, hint } = tooLarge as PillionError;
      this.refuse(id, WireError.of('frame_too_large', `${message} ${hint}`));
    }
  }

  refuse(id: RequestId, error: WireError): void {
    this.writer.write(errorFrame(id, error));
  }

  send(frame: string, what: string): void {
    assertFits(frame, what);
    this.writer.write(frame);
  }

  #read(chunk: Buffer): void {
    if (this.#closed) return;
    this.#lines.push(chunk);
    this.#serve(turn);
  }

  #serve({ lines, ms }: { lines: number; ms: number }): void {
    if (this.#closed) return;
    const end = performance.now() + ms;
    try {
      for (let line = this.#lines.next(); line !== undefined; line = this.#lines.next()) {
        this.#receive(line);
        if (--lines > 0 && performance.now() < end) continue;
        process.stdin.pause();
        return void setImmediate(() => this.#serve(turn));
      }
      process.stdin.resume();
    } catch (thrown) {
      if (!(thrown instanceof LineTooLongError)) throw thrown;
      this.#close(`The host sent a line over the frame limit of ${formatBytes(thrown.limit)}.`);
    }
    this.writer.flush();
  }

  #receive(line: string): void {
    const frame = parseFrame(line, undefined, this.#lines.isUtf8);
    switch (frame?.kind) {
      case 'request':
        this.requestsReceived++;
        if (frame.altered !== undefined)
          return this.refuse(frame.id, WireError.of('invalid_params', frame.altered));
        return this.receiver.request(frame.id, frame.method, frame.params);
      case 'notification':
        return this.receiver.notification(frame.method, frame.params);
      case 'response': {
        const { id, result, error, altered } = frame;
        const pending = this.#take(id);
        if (altered !== undefined && !error) return pending?.reject(WireError.of('protocol_error', altered));
        return error
          ? pending?.reject(new WireError(error.code, error.message, error.data))
          : pending?.resolve(result);
      }
      case 'invalid':
        if (frame.intent === 'answer') {
          this.#take(frame.id)?.reject(WireError.of('protocol_error', frame.problem));
        }
        return this.refuse(frame.id, new WireError(frame.code, frame.problem));
      case undefined:
    }
  }

  #take(id: RequestId): Pending | undefined {
    const pending = this.#pending.get(id);
    this.#pending.delete(id);
    return pending;
  }

  #close(fault?: string): void {
    if (this.#closed) return;
    this.#closed = true;
    for (const id of this.#pending.keys()) this.#take(id)?.reject(hostGone());
    this.receiver.closed(fault);
  }
}

function hostGone(): PillionError {
  return new PillionError('HOST_STOPPED', {
    message: 'The host has closed the connection.',
    hint: 'The extension is about to exit. Save what must last as it changes, not at the end.',
  });
}

/** A frame over the limit would make the host end the connection. */
export function assertFits(frame: string, what: string): void {
  if (!exceedsBytes(frame, wireLimits.frameBytes - 1)) return;
  throw new PillionError('FRAME_TOO_LARGE', {
    message: `${what} takes ${formatBytes(Buffer.byteLength(frame))}, over the frame limit of ${formatBytes(wireLimits.frameBytes)}.`,
    hint: 'Send less at a time, or write the data to a file and send its path.',
  });
}
