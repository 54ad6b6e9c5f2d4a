import type { HostProvider } from '../contract/host-provider.js';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { StreamHandle, StreamRequest, StreamSink } from '../ports/peer.js';
import { messageOf, PillionError } from '../base/errors.js';
import { KiB } from '../base/limits.js';
import { chunk as chunkSchema } from '../contract/schemas/provider.js';
import { decode } from '../base/validate.js';
import type { Call } from '../ports/work.js';

const READ_AHEAD_BYTES = 64 * KiB;
const CHUNK_OVERHEAD_BYTES = 128;
/** A generator that never really waits must not keep timers and other calls from running. */
const CHUNKS_PER_TURN = 1024;

export function openHostStream(
  provider: HostProvider,
  stream: StreamRequest,
  sink: StreamSink,
  call: Call,
): StreamHandle {
  const controller = new AbortController();
  const { signal } = controller;
  let backlog = 0;
  let wake: (() => void) | undefined;
  let ended = false;

  async function pump(): Promise<void> {
    let seq = 0;
    try {
      const { scope, meta } = call;
      const context = { signal, scope, meta, model: stream.model.model, effort: stream.effort };
      for await (const produced of provider.stream(stream.request, context)) {
        const chunk = decode(chunkSchema, produced, 'chunk');
        if (chunk.problem !== undefined) throw new Error(chunk.problem);
        const { text = '', toolCall } = chunk.value;
        const bytes = CHUNK_OVERHEAD_BYTES + text.length + (toolCall?.arguments.length ?? 0);
        sink.chunk(++seq, chunk.value, bytes);
        if (seq % CHUNKS_PER_TURN === 0) await nextTurn();
        if (backlog > READ_AHEAD_BYTES && !signal.aborted)
          await new Promise<void>((resolve) => (wake = resolve));
        if (signal.aborted) return;
      }
    } catch (thrown) {
      ended = true;
      return sink.fail(
        new PillionError('STREAM_FAILED', {
          message: `The stream from "${stream.model.ref}" failed: ${messageOf(thrown)}`,
          hint: "The provider is the host's own. What it threw is the cause of this error.",
          cause: thrown,
        }),
      );
    }
    ended = true;
    sink.end(seq);
  }

  void pump();
  return {
    setBacklog(bytes) {
      backlog = bytes;
      if (bytes <= READ_AHEAD_BYTES) wake?.();
    },
    close() {
      if (!ended) controller.abort();
      wake?.();
    },
  };
}
