import type { Readable, Writable } from 'node:stream';
import { ResponseError, type Message, type ResponseMessage } from 'vscode-jsonrpc/node';
import {
  errorFrame,
  invalidAnswer,
  notificationFrame,
  parseShallowFrame,
  requestFrame,
  resultFrame,
  type Frame,
  type InvalidFrame,
  type Mend,
  type RequestId,
} from './envelope.js';
import { messageOf, PillionError } from '../../base/errors.js';
import { FrameReader } from './frame-reader.js';
import { FrameWriter } from './frame-writer.js';
import { toJson } from '../../base/json.js';
import { exceedsBytes, formatBytes, KiB, MiB, wireLimits } from '../../base/limits.js';
import { PendingRequests, type Answer } from './pending-requests.js';
import { createRpcEndpoint } from './rpc-endpoint.js';
import { transportCodes, WireError } from './wire-errors.js';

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
  /** For a wire that is laxer than JSON-RPC. On such a wire, a line that has no id gets no reply. */
  readonly mend?: Mend;
  /** For a peer that queues requests itself: how many it takes, in place of the usual number, while they are small. */
  readonly requestPlaces?: number;
  /** Sees each request as it is read, and returns what will serve it. A `WireError` is sent as it is. */
  request(method: string, params: object): () => Promise<unknown>;
  /** Returns whether the notification was of any use. `altered` says why its params are not what was written. */
  notification(method: string, params: object, bytes: number, altered?: string): boolean;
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
/** The refusals that it may leave unread before it gets no more of them. */
const REFUSAL_BACKLOG_LIMIT = 256 * KiB;

/** Small, so that the peer works on the first of many calls while the host prepares the rest. */
const BATCH_LENGTH = 8 * KiB;

const QUOTED_ID = invalidAnswer(
  null,
  'the "id" of an answer must be the number that the request had, not a string',
);

/**
 * JSON-RPC over NDJSON. vscode-jsonrpc correlates requests and answers; the reader and writer around
 * it check envelopes, bound its queue, and keep notifications out of it, where an answer could overtake them.
 */
export class Connection {
  /** For the peer's requests. */
  readonly #server = createRpcEndpoint((message) => this.#answer(message as ResponseMessage));
  readonly #reader: FrameReader;
  readonly #writer: FrameWriter;
  readonly #pending = new PendingRequests();
  /** Those of them for which the pipe need not be read. */
  readonly #unhurried = new Set<number>();
  /** The peer's ids, under numbers of our own: it may repeat one, or send both `1` and `"1"`. */
  readonly #serving = new Map<number, { readonly id: RequestId; readonly bytes: number }>();
  #servingBytes = 0;
  #lastServed = 0;
  /** Requests in vscode-jsonrpc's queue, which begins one in each turn of the event loop. */
  #unbegun = 0;
  #unreadRefusals = 0;
  #pauseWanted = false;
  #closedWith: PillionError | undefined;

  constructor(
    pipes: Pipes,
    private readonly peer: ConnectionPeer,
  ) {
    pipes.stdin.on('error', () => peer.broken('stdin-closed'));
    this.#writer = new FrameWriter(pipes.stdin, BATCH_LENGTH);
    this.#server.rpc.onRequest((_method, params) => {
      this.#unbegun--;
      this.#applyPause();
      return serve((params as { run: () => Promise<unknown> }).run);
    });
    this.#reader = new FrameReader(pipes.stdout, peer.frameBytes, {
      line: (text, bytes, isUtf8) => this.#read(text, bytes, isUtf8),
      end: () => peer.broken('stdout-closed'),
      tooLong: () => peer.broken('frame-too-large'),
    });
    void pipes.exited?.then(() => this.#reader.hurry());
  }

  /** The id that the next request gets. */
  get nextId(): number {
    return this.#pending.nextId;
  }

  /** False from the moment that its answer is read. */
  isPending(id: number): boolean {
    return this.#pending.has(id);
  }

  /** Counts from 1 again. No request may be pending. */
  restartIds(): void {
    this.#pending.restartIds();
  }

  /** Rejects with the peer's `WireError`, or with the error given to `abandon` or `close`. Throws if it cannot be sent. */
  request(method: string, paramsJson: string): Promise<unknown> {
    const frame = this.#sendable(requestFrame(this.nextId, method, paramsJson));
    const answer = this.#pending.add(method);
    this.#applyPause();
    this.#writer.write(frame);
    return answer;
  }

  /** Throws if it cannot be sent. */
  notify(method: string, paramsJson: string): void {
    this.#writer.write(this.#sendable(notificationFrame(method, paramsJson)));
  }

  /** Gives up on a request; a late answer is dropped. Returns whether it was still pending. */
  abandon(id: number, error: Error): boolean {
    // vscode-jsonrpc forgets a request only when it is answered.
    return this.#settle(id, { error: { code: 0, message: error.message, data: error } });
  }

  /** Lets reading pause although this request waits for its answer. */
  unhurry(id: number): void {
    if (this.#pending.has(id)) this.#unhurried.add(id);
  }

  /** Stops reading, except while a request waits for its answer. */
  setPaused(paused: boolean): void {
    this.#pauseWanted = paused;
    this.#applyPause();
  }

  /** Resolves when all that was sent so far has left this process. */
  drained(): Promise<void> {
    return this.#writer.drained();
  }

  close(error: PillionError): void {
    if (this.#closedWith) return;
    this.#closedWith = error;
    for (const id of this.#pending.ids()) this.abandon(id, error);
    this.#reader.close();
    this.#writer.discard();
    this.#server.rpc.dispose();
  }

  #sendable(frame: string): string {
    if (this.#closedWith) throw this.#closedWith;
    const { extension, frameBytes } = this.peer;
    if (exceedsBytes(frame, frameBytes - 1)) {
      throw new PillionError('FRAME_TOO_LARGE', {
        extension,
        message: `A message of ${formatBytes(Buffer.byteLength(frame))} for "${extension}" is over the frame limit of ${formatBytes(frameBytes)}.`,
        hint: 'Send less at a time, or pass the path of a file.',
      });
    }
    if (this.#writer.backlog > BACKLOG_LIMIT) {
      throw new PillionError('EXTENSION_BUSY', {
        extension,
        message: `"${extension}" has left more than ${formatBytes(BACKLOG_LIMIT)} unread on its stdin.`,
        hint: 'Make fewer large calls at once, and check that the extension keeps reading while it works.',
      });
    }
    return frame;
  }

  #read(line: string, bytes: number, isUtf8: boolean): boolean {
    const frame = parseShallowFrame(line, this.peer.mend, isUtf8);
    switch (frame?.kind) {
      case undefined:
        return false;
      case 'notification':
        return this.peer.notification(frame.method, frame.params, bytes, frame.altered);
      case 'response':
        // An error is only read, and so is better altered than lost.
        if (frame.altered !== undefined && !frame.error) {
          this.peer.invalid(invalidAnswer(frame.id, frame.altered), line);
          return false;
        }
        if (typeof frame.id === 'number') return this.#settle(frame.id, frame);
        // It answers nothing. Unreported, this slip would look like a timeout.
        if (frame.id !== null && this.#pending.has(Number(frame.id))) this.peer.invalid(QUOTED_ID, line);
        return false;
      case 'request':
        return this.#accept(frame, bytes);
      case 'invalid':
        if (!this.peer.mend || (frame.id !== null && frame.intent === 'call'))
          this.#refuse(frame.id, frame.code, frame.problem);
        this.peer.invalid(frame, line);
        return false;
    }
  }

  #settle(id: number, answer: Answer): boolean {
    if (!this.#pending.settle(id, answer)) return false;
    this.#unhurried.delete(id);
    this.#applyPause();
    return true;
  }

  #accept({ id, method, params, altered }: Frame & { kind: 'request' }, bytes: number): boolean {
    if (this.#serving.size >= this.#places) {
      this.#refuse(id, transportCodes.tooManyRequests, `the host serves ${this.#places} requests at a time`);
      return false;
    }
    this.#serving.set(++this.#lastServed, { id, bytes });
    this.#servingBytes += bytes;
    const run =
      altered === undefined
        ? this.peer.request(method, params)
        : () => Promise.reject(WireError.of('invalid_params', altered));
    this.#unbegun++;
    this.#applyPause();
    this.#server.deliver({
      jsonrpc: '2.0',
      id: this.#lastServed,
      method: 'serve',
      params: { run },
    } as Message);
    return true;
  }

  #refuse(id: RequestId, code: number, message: string): void {
    if (this.#unreadRefusals > REFUSAL_BACKLOG_LIMIT) return;
    const frame = errorFrame(id, { code, message });
    this.#unreadRefusals += frame.length;
    this.#writer.write(frame);
    void this.#writer.drained().then(() => (this.#unreadRefusals -= frame.length));
  }

  #answer({ id: served, result, error }: ResponseMessage): void {
    const request = this.#serving.get(served as number);
    if (!request || this.#closedWith) return;
    const { id, bytes } = request;
    const vacate = () => {
      this.#serving.delete(served as number);
      this.#servingBytes -= bytes;
    };
    let frame = error ? errorFrame(id, error) : resultFrame(id, result as string);
    if (exceedsBytes(frame, this.peer.frameBytes - 1)) {
      const message = `the answer is over the frame limit of ${formatBytes(this.peer.frameBytes)}`;
      frame = errorFrame(id, { code: transportCodes.internalError, message });
    }
    this.#writer.write(frame);
    // A peer that asks and never reads runs out of places, not the host out of memory.
    if (this.#writer.backlog < ANSWER_BACKLOG_LIMIT) vacate();
    else void this.#writer.drained().then(vacate);
  }

  get #places(): number {
    const usual = wireLimits.concurrentRequests;
    return this.#servingBytes < QUEUED_REQUESTS_LIMIT ? (this.peer.requestPlaces ?? usual) : usual;
  }

  #applyPause(): void {
    // A burst is not refused for places that are taken only because the host has not got round to them.
    const isBehind = this.#unbegun > 0 && this.#serving.size >= this.#places;
    this.#reader.setPaused(isBehind || (this.#pauseWanted && this.#pending.size === this.#unhurried.size));
  }
}

/** Resolves to the result as JSON text. */
async function serve(run: () => Promise<unknown>): Promise<string> {
  try {
    return toJson(await run(), 'result');
  } catch (thrown) {
    const { code, message, data } =
      thrown instanceof WireError ? thrown : WireError.of('internal', messageOf(thrown));
    throw new ResponseError(code, message, data);
  }
}
