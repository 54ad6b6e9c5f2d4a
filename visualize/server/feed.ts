import type { Observable } from 'rxjs';
import type { Line } from '../recorder/buffer.js';
import type { TraceHeader } from '../records.js';

/** Where a server's records come from: a recorder, or a file. */
export interface Feed {
  readonly header: TraceHeader;
  /** Speaks when there are new records. */
  readonly changes$: Observable<void>;
  /** Up to `count` records that follow `seq`, in order. */
  after(seq: number, count: number): Line[];
  /** The whole recording, up to this moment. */
  all(): Line[];
}
