import type { Readable, Writable } from 'node:stream';
import {
  CancellationStrategy,
  createMessageConnection,
  ErrorCodes,
  ResponseError,
  type Message,
  type MessageConnection,
} from 'vscode-jsonrpc/node';
import { messageOf, PillionError } from '../../base/errors.js';
import { toJson } from '../../base/json.js';
import { exceedsBytes, formatBytes, MiB, wireLimits } from '../../base/limits.js';
import type { ThreadBudget } from '../../base/thread-budget.js';
import {
  invalidAnswer,
  notificationFrame,
  parseShallowFrame,
  requestFrame,
  type Frame,
  type InvalidFrame,
  type Normalize,
  type RequestId,
} from './envelope.js';
import { NdjsonReader } from './ndjson-reader.js';
import { NdjsonWriter, NULL_ID, type Serialized } from './ndjson-writer.js';
import { transportCodes, WireError, type WireErrorJson } from './wire-errors.js';

export interface Pipes {
  readonly stdout: Readable;
  readonly stdin: Writable;
  /** Resolves when nothing writes to `stdout` any more. */
  readonly exited?: Promise<unknown>;
}

export interface ConnectionPeer {
  /** For errors. */
  readonly extension: string;
  readonly frameBytes: number;
  readonly budget: ThreadBudget;
  /** For a wire that is laxer than JSON-RPC. On such a wire, a line that has no id gets no reply. */
  readonly normalize?: Normalize;
  /** For a peer that queues requests itself: how many it takes, in place of the usual number, while they are small. */
  readonly requestPlaces?: number;
  /** Called before the next line is read, which may end the work that caused it. A `WireError` is sent as it is. */
  request(method: string, params: object, id: RequestId): Promise<unknown>;
  /** Returns whether the host had asked for it, as for a chunk. `altered` says why its params are not what was written. */
  notification(method: string, params: object, bytes: number, altered?: string): boolean;
  /** Hears of each answer, also of one that comes too late. */
  answered?(id: number, error: WireErrorJson | undefined): void;
  invalid(frame: InvalidFrame, line: string): void;
  /** Nothing more can be read or written. Pending requests wait for `close`, which can tell them why. */
  broken(cause: 'stdout-closed' | 'stdin-closed' | 'frame-too-large'): void;
}

/** What a peer may leave unread before it gets no new requests. */
const BACKLOG_LIMIT = 128 * MiB;
/** What it may leave unread before an answer keeps the place of its request. */
const ANSWER_BACKLOG_LIMIT = 32 * MiB;
/** Requests beyond the usual number get a place only while all together are smaller than this. */
const QUEUED_REQUESTS_LIMIT = 32 * MiB;

const QUOTED_ID = invalidAnswer(
  null,
  'the "id" of an answer must be the number that the request had, not a string',
);

/**
 * JSON-RPC with one process. vscode-jsonrpc pairs answers with requests, and dispatches and answers the peer's requests.
 * Its queue takes a turn of the event loop for each message, so notifications are handed on as they are read.
 */
export class Connection {
  readonly #rpc: MessageConnection;
  readonly #reader: NdjsonReader;
  readonly #writer: NdjsonWriter;
  #pending = 0;
  /** Pending requests for which the pipe need not be read. */
  readonly #unhurried = new Set<number>();
  readonly #serving = { count: 0, bytes: 0 };
  /** The size of the request that waits for its dispatch. No line is read meanwhile, so none overtakes it. */
  #undispatchedBytes = 0;
  #undispatchedId: RequestId = null;
  #pauseWanted = false;
  #closedWith: PillionError | undefined;

  constructor(
    pipes: Pipes,
    private readonly peer: ConnectionPeer,
  ) {
    pipes.stdin.on('error', () => peer.broken('stdin-closed'));
    this.#writer = new NdjsonWriter(pipes.stdin, peer.frameBytes);
    this.#reader = new NdjsonReader(pipes.stdout, peer.frameBytes, {
      budget: peer.budget,
      line: (text, bytes, isUtf8) => this.#read(text, bytes, isUtf8),
      end: () => peer.broken('stdout-closed'),
      tooLong: () => peer.broken('frame-too-large'),
    });
    void pipes.exited?.then(() => this.#reader.frames.hurry());

    const { receiver, sender } = CancellationStrategy.Message;
    this.#rpc = createMessageConnection(this.#reader, this.#writer, undefined, {
      // Unbounded, but not its default of -1, which would also send each answer through its queue.
      maxParallelism: Number.POSITIVE_INFINITY,
      cancellationStrategy: { receiver, sender: { ...sender, cleanup: (id) => this.#ended(id as number) } },
    });
    this.#rpc.onRequest((method, params) => this.#serve(method, params as object));
    this.#rpc.listen();
  }

  /** The id that the next request gets. */
  get nextId(): number {
    return this.#writer.nextId;
  }

  /** For a wire that numbers its calls apart from its handshake: counts from 1 again. No request may be pending. */
  restartIds(): void {
    this.#writer.restartIds();
  }

  /** Rejects with the peer's `WireError`, or with the error given to `abandon` or `close`. Throws if it cannot be sent. */
  request(method: string, json: string): Promise<unknown> {
    this.#checkSendable(requestFrame(this.nextId, method, json));
    this.#pending++;
    this.peer.budget.noteRequest();
    this.#applyPause();
    return this.#rpc.sendRequest(method, { json }).catch(this.#rethrow);
  }

  /** Throws if it cannot be sent. */
  notify(method: string, json: string): void {
    this.#checkSendable(notificationFrame(method, json));
    void this.#rpc.sendNotification(method, { json });
  }

  /** Gives up on a request; a late answer is dropped. Returns whether it was still pending. */
  abandon(id: number, error: Error): boolean {
    // vscode-jsonrpc forgets a request only when it is answered, so it is answered in the peer's place.
    return this.#settle(id, { error: { code: 0, message: error.message, data: error } });
  }

  /** Lets reading pause although this request, which must be pending, waits for its answer. */
  unhurry(id: number): void {
    this.#unhurried.add(id);
  }

  /** Stops reading, except while a request waits for its answer. */
  setPaused(paused: boolean): void {
    this.#pauseWanted = paused;
    this.#applyPause();
  }

  /** Whether the peer has ever had to wait for a pause to end. */
  get wasFull(): boolean {
    return this.#reader.frames.wasFull;
  }

  /** Resolves when all that was sent so far has left this process. */
  drained(): Promise<void> {
    return this.#writer.frames.drained();
  }

  close(error: PillionError): void {
    this.#closedWith ??= error;
    this.#rpc.dispose();
  }

  #checkSendable(frame: string): void {
    if (this.#closedWith) throw this.#closedWith;
    const { extension, frameBytes } = this.peer;
    if (exceedsBytes(frame, frameBytes - 1)) {
      throw new PillionError('FRAME_TOO_LARGE', {
        extension,
        message: `A message of ${formatBytes(Buffer.byteLength(frame))} for "${extension}" is over the frame limit of ${formatBytes(frameBytes)}.`,
        hint: 'Send less at a time, or pass the path of a file.',
      });
    }
    if (this.#writer.frames.backlog > BACKLOG_LIMIT) {
      throw new PillionError('EXTENSION_BUSY', {
        extension,
        message: `"${extension}" has left more than ${formatBytes(BACKLOG_LIMIT)} unread on its stdin.`,
        hint: 'Make fewer large calls at once, and check that the extension keeps reading while it works.',
      });
    }
  }

  /** Returns whether the host had asked for the line. */
  #read(line: string, bytes: number, isUtf8: boolean): boolean {
    const frame = parseShallowFrame(line, this.peer.normalize, isUtf8);
    switch (frame?.kind) {
      case undefined:
        return false;
      case 'notification':
        return this.peer.notification(frame.method, frame.params, bytes, frame.altered);
      case 'response':
        if (typeof frame.id === 'number') this.peer.answered?.(frame.id, frame.error);
        // An error is only read, and so is better altered than lost.
        if (frame.altered !== undefined && !frame.error) {
          this.peer.invalid(invalidAnswer(frame.id, frame.altered), line);
          return false;
        }
        if (typeof frame.id === 'number') return this.#settle(frame.id, frame);
        // It answers nothing. Unreported, this slip would look like a timeout.
        if (this.#pending > 0 && Number(frame.id) > 0) this.peer.invalid(QUOTED_ID, line);
        return false;
      case 'request':
        this.#accept(frame, bytes);
        return false;
      case 'invalid':
        if (!this.peer.normalize || (frame.id !== null && frame.intent === 'call'))
          this.#writer.refuse(frame.id, { code: frame.code, message: frame.problem });
        this.peer.invalid(frame, line);
        return false;
    }
  }

  /** Returns whether the request was pending. */
  #settle(id: number, { result, error }: { result?: unknown; error?: WireErrorJson }): boolean {
    const before = this.#pending;
    this.#reader.emit({ jsonrpc: '2.0', id: id - this.#writer.idOffset, result, error } as Message);
    return this.#pending < before;
  }

  #ended(id: number): void {
    this.#pending--;
    this.peer.budget.noteAnswer();
    this.#unhurried.delete(id + this.#writer.idOffset);
    this.#applyPause();
  }

  readonly #rethrow = ({ code, message, data }: ResponseError<unknown>): never => {
    if (data instanceof Error) throw data;
    throw (
      (code === ErrorCodes.PendingResponseRejected && this.#closedWith) || new WireError(code, message, data)
    );
  };

  #accept({ id, method, params, altered }: Frame & { kind: 'request' }, bytes: number): void {
    const usual = wireLimits.concurrentRequests;
    const places = this.#serving.bytes < QUEUED_REQUESTS_LIMIT ? (this.peer.requestPlaces ?? usual) : usual;
    if (this.#serving.count >= places) {
      const message = `the host serves ${places} requests at a time`;
      this.#writer.refuse(id, { code: transportCodes.tooManyRequests, message });
    } else if (altered !== undefined) {
      this.#writer.refuse(id, WireError.of('invalid_params', altered));
    } else {
      this.#undispatchedBytes = bytes;
      this.#undispatchedId = id;
      this.#applyPause();
      this.#reader.emit({ jsonrpc: '2.0', id: id ?? NULL_ID, method, params } as Message);
    }
  }

  async #serve(method: string, params: object): Promise<Serialized> {
    this.peer.budget.startMeter();
    const [id, bytes] = [this.#undispatchedId, this.#undispatchedBytes];
    const occupy = (places: number) => {
      this.#serving.count += places;
      this.#serving.bytes += places * bytes;
    };
    occupy(1);
    this.#undispatchedBytes = 0;
    this.#applyPause();
    try {
      return { json: toJson(await this.peer.request(method, params, id), 'result') };
    } catch (thrown) {
      const { code, message, data } =
        thrown instanceof WireError ? thrown : WireError.of('internal', messageOf(thrown));
      throw new ResponseError(code, message, data);
    } finally {
      // A peer that asks and never reads runs out of places, not the host out of memory.
      if (this.#writer.frames.backlog < ANSWER_BACKLOG_LIMIT) occupy(-1);
      else void this.drained().then(() => occupy(-1));
    }
  }

  #applyPause(): void {
    const isIdle = this.#pauseWanted && this.#pending === this.#unhurried.size;
    this.#reader.frames.setPaused(isIdle || this.#undispatchedBytes > 0, isIdle);
  }
}
