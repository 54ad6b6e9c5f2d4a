import { randomBytes } from 'node:crypto';
import { carriesBareText } from '../../protocol/v2/bare-text.js';
import type { Item, StreamHandle, StreamRequest, StreamSink } from '../../ports/peer.js';
import { messageOf, PillionError } from '../../base/errors.js';
import { toJson } from '../../base/json.js';
import { HOLD_BACK_BYTES, KiB } from '../../base/limits.js';
import { streamChunksParams } from '../../protocol/v2/additions.js';
import { itemChunkParams } from '../../contract/schemas/contributions.js';
import { streamChunkParams, streamEndParams, type Chunk } from '../../contract/schemas/provider.js';
import { decode } from '../../base/validate.js';
import type { Work } from '../../ports/work.js';
import type { NativeChannel } from './native-channel.js';
import { forPlainProvider } from './plain-requests.js';

/** How far a sidecar with the `credit` feature may run ahead of its reader. */
const CREDIT_BYTES = 256 * KiB;
const CANCEL_WAIT_MS = 2_000;
/** About what a pipe holds. A provider that has written less cannot have found it full. */
const PIPE_BYTES = 64 * KiB;
/** On the system's clock: the wait is for a pipe, and a test's clock may never move. */
const SILENCE_MS = 1_000;

type OpenMethod = 'extension/provider/stream/open' | 'pillion/invoke/stream';

interface OpenStream {
  readonly id: string;
  readonly method: OpenMethod;
  readonly sink: StreamSink<Chunk | Item>;
  /** Bytes that have arrived and were not yet granted again. */
  spent: number;
  backlog: number;
  hasEnded: boolean;
  /** Its provider has had to wait for the reader. */
  wasHeldBack?: boolean;
  /** Fires when a burst is followed by silence. */
  silence?: NodeJS.Timeout;
}

/** The streams of one connection, and the flow control that keeps them to their readers' pace. */
export class Streams {
  readonly #open = new Map<string, OpenStream>();
  #opened = 0;

  constructor(private readonly channel: NativeChannel) {}

  openModel({ model, effort, request: whole }: StreamRequest, sink: StreamSink, work: Work): StreamHandle {
    const { features, extension, link } = this.channel;
    const { request, warning } = features.has('request')
      ? { request: whole, warning: undefined }
      : forPlainProvider(whole, model.ref, extension);
    const params = { providerRef: model.ref, model: model.model || undefined, effort, request, seqBase: 1 };
    const members = serialize(params).slice(1, -1);
    const handle = this.open('extension/provider/stream/open', `"${model.ref}"`, members, sink, work);
    if (warning) {
      link.warn(warning);
      sink.insert({ type: 'warning', warning: warning.message });
    }
    return handle;
  }

  /** `members` is the request, as JSON text. */
  open(
    method: OpenMethod,
    what: string,
    members: string,
    sink: OpenStream['sink'],
    work: Work,
  ): StreamHandle {
    const { channel } = this;
    const hasCredit = channel.features.has('credit');
    // Every chunk repeats the id, so only a plain peer gets the long kind that it is used to.
    const id = hasCredit ? `s${++this.#opened}` : `es_${randomBytes(12).toString('hex')}`;
    const stream: OpenStream = { id, method, sink, spent: 0, backlog: 0, hasEnded: false };
    const flow = { streamId: id, ...(hasCredit && { credit: CREDIT_BYTES }), ...channel.tag(work.call) };
    const params = `${JSON.stringify(flow).slice(0, -1)},${members}}`;
    const failed = (why: string, cause?: PillionError) =>
      new PillionError('STREAM_FAILED', {
        extension: channel.extension,
        message: `The stream from ${what} could not be opened: ${why}`,
        hint: "The cause is the provider's own. See its logs.",
        details: cause?.details,
      });
    let requestId = 0;
    const request = channel.queue.request(method, params, (attempt) => {
      channel.track(work, attempt, requestId);
      requestId = attempt;
      // Chunks may come before the answer, all of them even: the stream alone says when the pipe must be read.
      channel.connection.unhurry(attempt);
    });
    request.answer
      .then((answer) => {
        if (!channel.decode(method, answer, 'stream/open').accepted)
          throw failed('the provider did not accept it.');
      })
      .catch((thrown: unknown) => {
        const error = channel.failure(thrown, 'stream/open');
        sink.fail(error.code === 'EXTENSION_ERROR' ? failed(error.message, error) : error);
      });
    this.#open.set(stream.id, stream);
    this.#regulate();

    return {
      setBacklog: (bytes) => {
        const level = (backlog: number) => Math.sign(backlog) + Number(backlog > HOLD_BACK_BYTES);
        const matters = level(bytes) !== level(stream.backlog);
        stream.backlog = bytes;
        this.#grant(stream);
        if (matters) this.#regulate();
      },
      close: () => {
        if (!this.#open.delete(stream.id)) return;
        clearTimeout(stream.silence);
        const sentAs = request.id;
        request.abandon(failed('it was closed.'));
        if (!stream.hasEnded && sentAs !== undefined) {
          channel.noteGivenUp(sentAs);
          // The stream is over whatever the answer is.
          this.#cancel(id).catch(() => {});
        }
        channel.works.delete(requestId);
        this.#regulate();
      },
    };
  }

  /** Takes a chunk, several, or an end. Returns whether it was for a stream that is open. */
  receive(method: string, params: { streamId?: unknown }, bytes: number, altered?: string): boolean {
    if (typeof params.streamId !== 'string') {
      this.channel.link.warn(this.channel.violation('params.streamId: is missing from a chunk or an end'));
      return false;
    }
    const stream = this.#open.get(params.streamId);
    if (!stream) return false;
    // The reason for an end is only read, and so is better altered than lost.
    if (method === 'extension/provider/stream/end') return this.#end(stream, params);
    if (altered !== undefined) return this.#refuse(stream, `it sent an invalid chunk: ${altered}`);
    if (method === 'pillion/stream/chunks') return this.#takeSeveral(stream, params, bytes);
    return this.#take(stream, params, bytes);
  }

  /** Each counts for an equal part of the frame's bytes. */
  #takeSeveral(stream: OpenStream, params: object, bytes: number): boolean {
    const decoded = decode(streamChunksParams, params, 'params');
    if (decoded.problem !== undefined)
      return this.#refuse(stream, `it sent invalid chunks: ${decoded.problem}`);

    const { streamId, seq, chunks } = decoded.value;
    const part = Math.floor(bytes / chunks.length);
    return chunks.every((chunk, index) => {
      const size = index === 0 ? part + (bytes % chunks.length) : part;
      return this.#open.has(stream.id) && this.#take(stream, { streamId, seq: seq + index, chunk }, size);
    });
  }

  #end(stream: OpenStream, params: object): boolean {
    const decoded = decode(streamEndParams, params, 'params');
    if (decoded.problem !== undefined)
      return this.#refuse(stream, `it sent an invalid end: ${decoded.problem}`);

    const { lastSeq, error, interrupted = false, retryAfterMs } = decoded.value;
    const message = this.channel.link.clean(error || 'the provider gave no reason');
    stream.hasEnded = true;
    this.#regulate();
    stream.sink.end(lastSeq, error || interrupted ? { message, interrupted, retryAfterMs } : undefined);
    return true;
  }

  failAll(error: PillionError): void {
    for (const stream of this.#open.values()) {
      stream.hasEnded = true;
      stream.sink.fail(error);
    }
  }

  #take(stream: OpenStream, params: object, bytes: number): boolean {
    const decoded =
      stream.method === 'pillion/invoke/stream'
        ? decode(itemChunkParams, params, 'params')
        : carriesBareText(params)
          ? { value: params }
          : decode(streamChunkParams, params, 'params');
    if (decoded.problem !== undefined)
      return this.#refuse(stream, `it sent an invalid chunk: ${decoded.problem}`);

    const { seq, chunk } = decoded.value;
    if ('error' in chunk && chunk.error) chunk.error.message = this.channel.link.clean(chunk.error.message);
    if ('warning' in chunk && chunk.warning) chunk.warning = this.channel.link.clean(chunk.warning);
    stream.spent += bytes;
    stream.sink.chunk(seq, chunk, bytes);
    this.#grant(stream);
    this.#watch(stream);
    return true;
  }

  #refuse(stream: OpenStream, what: string): false {
    const error = this.channel.violation(what);
    this.channel.link.warn(error);
    stream.sink.fail(error);
    return false;
  }

  #grant(stream: OpenStream): void {
    const bytes = stream.spent - stream.backlog;
    if (bytes < CREDIT_BYTES / 4 || stream.hasEnded || !this.channel.features.has('credit')) return;
    stream.spent -= bytes;
    this.channel.notify('pillion/stream/credit', { streamId: stream.id, bytes });
  }

  /** Pausing the pipe also stops answers and other streams, so it is read on while anyone waits for those. */
  #regulate(): void {
    if (this.channel.features.has('credit')) return;
    const streams = [...this.#open.values()];
    const isAwaited = streams.some(({ backlog, hasEnded }) => backlog === 0 || hasEnded);
    const holdsBack = !isAwaited && streams.some(({ backlog }) => backlog > HOLD_BACK_BYTES);
    if (holdsBack) for (const stream of streams) stream.wasHeldBack = true;
    this.channel.connection.setPaused(holdsBack);
  }

  #watch(stream: OpenStream): void {
    if (stream.spent < PIPE_BYTES || this.channel.features.has('credit') || !this.#open.has(stream.id))
      return;
    stream.silence = stream.silence?.refresh() ?? setTimeout(() => this.#probe(stream), SILENCE_MS).unref();
  }

  /**
   * Reasonix's SDK for Go gives its connection up when the pipe is full, and exits only once it is written to. A
   * provider that cannot read while it streams does not answer either, so only one that was held back is given up.
   */
  #probe(stream: OpenStream): void {
    if (stream.hasEnded) return;
    if (stream.backlog > 0) return this.#watch(stream);
    stream.spent = 0;
    this.#cancel('none').catch(({ code, extension }: PillionError) => {
      const hasWaited = stream.wasHeldBack && this.channel.connection.wasFull;
      if (code !== 'PROTOCOL_VIOLATION' || !hasWaited || stream.spent > 0 || stream.hasEnded) return;
      const message = `"${extension}" had to wait for a stream's reader, and has been silent since.`;
      const hint = 'Read the stream faster, or let the provider wait when its pipe is full.';
      stream.sink.fail(new PillionError('STREAM_OVERFLOW', { extension, message, hint }));
    });
  }

  #cancel(streamId: string): Promise<unknown> {
    return this.channel.callWithin(
      CANCEL_WAIT_MS,
      'extension/provider/stream/cancel',
      { streamId },
      'stream/cancel',
    );
  }
}

function serialize(params: { readonly providerRef: string }): string {
  try {
    return toJson(params, '');
  } catch (cause) {
    throw new PillionError('INVALID_PAYLOAD', {
      message: `The request for "${params.providerRef}" is not JSON: ${messageOf(cause)}`,
      hint: 'Correct that field. The provider was not called.',
    });
  }
}
