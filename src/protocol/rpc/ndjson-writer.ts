import type { Writable } from 'node:stream';
import {
  AbstractMessageWriter,
  Message,
  type MessageWriter,
  type ResponseMessage,
} from 'vscode-jsonrpc/node';
import { exceedsBytes, formatBytes, KiB } from '../../base/limits.js';
import { errorFrame, notificationFrame, requestFrame, resultFrame, type RequestId } from './envelope.js';
import { FrameWriter } from './frame-writer.js';
import { transportCodes, type WireErrorJson } from './wire-errors.js';

/** Small, so that the peer works on the first of many calls while the host prepares the rest. */
const BATCH_LENGTH = 8 * KiB;
/** The refusals that a peer may leave unread before it gets no more of them. */
const REFUSAL_BACKLOG_LIMIT = 256 * KiB;

/** vscode-jsonrpc serves no request whose id is null, so that goes by an id that no valid frame has. */
export const NULL_ID = 0.5;

/** Params or a result as JSON text, so that a payload is serialized once however many peers get it. */
export interface Serialized {
  readonly json: string;
}

/** Writes each message as one line. */
export class NdjsonWriter extends AbstractMessageWriter implements MessageWriter {
  readonly frames: FrameWriter;
  /** The id that the next request gets on the wire. */
  nextId = 1;
  /** Wires number their requests from 1, and vscode-jsonrpc from 0. */
  idOffset = 1;
  #unreadRefusals = 0;
  #isDisposed = false;

  constructor(
    output: Writable,
    private readonly frameBytes: number,
  ) {
    super();
    this.frames = new FrameWriter(output, BATCH_LENGTH);
  }

  async write(message: Message): Promise<void> {
    if (this.#isDisposed) return;
    if (Message.isRequest(message))
      this.frames.write(requestFrame(this.nextId++, message.method, (message.params as Serialized).json));
    else if (Message.isNotification(message))
      this.frames.write(notificationFrame(message.method, (message.params as Serialized).json));
    else this.frames.write(this.#responseFrame(message as ResponseMessage));
  }

  /** Answers a line that the connection is not shown. */
  refuse(id: RequestId, error: WireErrorJson): void {
    if (this.#unreadRefusals > REFUSAL_BACKLOG_LIMIT) return;
    const frame = errorFrame(id, error);
    this.#unreadRefusals += frame.length;
    this.frames.write(frame);
    void this.frames.drained().then(() => (this.#unreadRefusals -= frame.length));
  }

  /** Counts from 1 again. No request may be pending. */
  restartIds(): void {
    this.idOffset -= this.nextId - 1;
    this.nextId = 1;
  }

  /** The pipe belongs to the process's owner, who closes it. */
  end(): void {}

  override dispose(): void {
    super.dispose();
    this.#isDisposed = true;
    this.frames.discard();
  }

  #responseFrame({ id: given, result, error }: ResponseMessage): string {
    const id = given === NULL_ID ? null : given;
    const frame = error ? errorFrame(id, error) : resultFrame(id, (result as Serialized).json);
    if (!exceedsBytes(frame, this.frameBytes - 1)) return frame;
    const message = `the answer is over the frame limit of ${formatBytes(this.frameBytes)}`;
    return errorFrame(id, { code: transportCodes.internalError, message });
  }
}
