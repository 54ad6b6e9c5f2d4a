import type { Readable } from 'node:stream';
import {
  AbstractMessageReader,
  Disposable,
  type DataCallback,
  type MessageReader,
} from 'vscode-jsonrpc/node';
import { FrameReader, type LineHandlers } from './frame-reader.js';

/** Reads a message from each line. The handlers check it first, and `emit` what the connection is to see. */
export class NdjsonReader extends AbstractMessageReader implements MessageReader {
  readonly frames: FrameReader;
  emit: DataCallback = () => {};

  constructor(input: Readable, frameBytes: number, handlers: LineHandlers) {
    super();
    this.frames = new FrameReader(input, frameBytes, handlers);
  }

  listen(callback: DataCallback): Disposable {
    this.emit = callback;
    return Disposable.create(() => this.dispose());
  }

  override dispose(): void {
    super.dispose();
    this.frames.close();
  }
}
