import { Observable, type Subscription } from 'rxjs';
import type { FullClock } from '../base/clock.js';
import type { StreamFailure, StreamHandle, StreamSink } from '../ports/peer.js';
import { PillionError, type ErrorCode } from '../base/errors.js';
import { formatBytes, HOLD_BACK_BYTES, MiB } from '../base/limits.js';
import type { Chunk } from '../contract/schemas/provider.js';
import type { Work } from '../ports/work.js';
import { Sequencer } from './sequencer.js';
import { after } from '../base/timer.js';

/** A stream that is ready to be opened, at a sidecar or at the host itself. */
export interface StreamSource<T> {
  /** As in `The stream from <name>`. */
  readonly name: string;
  readonly extension?: string;
  /** Its deadline is the idle timeout. */
  readonly work: Work;
  open(sink: StreamSink<T>): StreamHandle;
}

/** Links a reader's pace to the source. */
export interface Demand {
  /** The size of the chunk being emitted. */
  lastBytes: number;
  /** Says how many bytes wait for the reader. */
  setBacklog?: (bytes: number) => void;
}

const streamLimits = { gapWaitMs: 1_000, backlogBytes: 16 * MiB } as const;

const hints = {
  interrupted: 'The provider broke off. A new attempt may work.',
  failed: "The cause is the provider's own. See its logs.",
  gap: 'A provider must number its chunks from 1 without gaps, and end with the last number.',
  overflow:
    'Its pipe had to be read for another call meanwhile. Read the stream faster, or write the provider with pillion/sdk, which waits for its reader.',
};

/** A source's chunks, once each and in order. Whatever goes wrong is an error; unsubscribing cancels. */
export function orderedChunks<T extends object>(
  source: StreamSource<T>,
  demand: Demand,
  clock: FullClock,
): Observable<T> {
  const { name, extension, work } = source;
  return new Observable<T>((subscriber) => {
    let ending: PillionError | 'clean' | undefined;
    let gapWait: Subscription | undefined;
    let backlog = 0;

    const fault = (code: ErrorCode, what: string, hint: string, details?: PillionError['details']) =>
      new PillionError(code, { extension, message: `The stream from ${name} ${what}`, hint, details });
    const failure = ({ message, interrupted, retryAfterMs }: StreamFailure) => {
      if (!interrupted) return fault('STREAM_FAILED', `failed: ${message}`, hints.failed);
      const details = retryAfterMs === undefined ? undefined : { retryAfterMs };
      return fault('STREAM_INTERRUPTED', `was interrupted: ${message}`, hints.interrupted, details);
    };
    const gap = (what: string) => subscriber.error(fault('STREAM_GAP', `is broken: ${what}.`, hints.gap));

    const sequencer = new Sequencer<T>((chunk, bytes) => {
      const { error } = chunk as Pick<Chunk, 'error'>;
      if (error)
        return subscriber.error(failure({ ...error, interrupted: error.code === 'provider_interrupted' }));
      work.renew();
      demand.lastBytes = bytes;
      subscriber.next(chunk);
    });
    const settle = (problem: string | undefined) => {
      if (problem !== undefined) gap(problem);
      else if (sequencer.isComplete && ending === 'clean') subscriber.complete();
      else if (sequencer.isComplete) subscriber.error(ending);
    };

    work.onAbandon = (error) => subscriber.error(error);
    const handle = source.open({
      chunk: (seq, chunk, bytes) => settle(sequencer.add(seq, chunk, bytes)),
      insert: (chunk) => subscriber.next(chunk),
      end(lastSeq, reported) {
        ending ??= reported ? failure(reported) : 'clean';
        settle(sequencer.end(lastSeq));
        if (subscriber.closed) return;
        const missing = () => gap(`chunk ${sequencer.next} of ${lastSeq} never came`);
        gapWait ??= after(streamLimits.gapWaitMs, clock).subscribe(missing);
      },
      fail: (error) => subscriber.error(error),
    });

    demand.setBacklog = (bytes) => {
      if (subscriber.closed) return;
      // While the reader is behind, or the source is held back for it, the source is not idle.
      if (backlog === 0 && bytes > 0) work.pause();
      else if (backlog > 0 && bytes === 0) work.resume();
      // A source that can be held back never overflows, however large its chunk is that passes the mark.
      const overflows = backlog > HOLD_BACK_BYTES && bytes > Math.max(backlog, streamLimits.backlogBytes);
      backlog = bytes;
      if (!overflows) return handle.setBacklog(bytes);
      const what = `ran more than ${formatBytes(streamLimits.backlogBytes)} ahead of its reader.`;
      subscriber.error(fault('STREAM_OVERFLOW', what, hints.overflow));
    };

    return () => {
      gapWait?.unsubscribe();
      handle.close();
      // What the provider has asked of the host for this stream, such as a question, ends with it.
      if (!sequencer.isComplete)
        work.abandon(fault('ABORTED', 'is over.', 'It failed, or its reader stopped reading.'));
    };
  });
}
