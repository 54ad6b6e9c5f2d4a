import type { RecordBody, TraceRecord } from '../records.js';
import { holdsSummary, lifecycleSummary, surfacesSummary, type Summary } from './summaries.js';

const SHARES = { lifecycle: 1 / 2, calls: 1 / 4, rounds: 1 / 32, logs: 3 / 32, ui: 3 / 32, usage: 1 / 32 };

export type LaneName = 'lifecycle' | 'calls' | 'rounds' | 'logs' | 'ui' | 'usage';

export interface Line {
  readonly seq: number;
  readonly at: number;
  /** The record's JSON. */
  readonly text: string;
}

/** A queue of serialized records within a size. */
class Lane {
  /** The last record that went into the summary. Its keyframe takes that place. */
  summarized: { readonly seq: number; readonly at: number } | undefined;
  #lines: (Line | undefined)[] = [];
  #first = 0;
  #bytes = 0;

  constructor(
    private readonly maxBytes: number,
    private readonly summary?: Summary,
  ) {}

  add(line: Line): void {
    this.#lines.push(line);
    this.#bytes += Buffer.byteLength(line.text);
    this.dropWhile(() => this.#bytes > this.maxBytes);
  }

  dropWhile(test: (oldest: Line) => boolean): void {
    for (let line = this.#lines[this.#first]; line && test(line); line = this.#lines[this.#first]) {
      this.#lines[this.#first++] = undefined;
      this.#bytes -= Buffer.byteLength(line.text);
      if (this.summary?.add(line.text)) this.summarized = { seq: line.seq, at: line.at };
    }
    if (this.#first <= this.#lines.length / 2) return;
    this.#lines = this.#lines.slice(this.#first);
    this.#first = 0;
  }

  keyframeAfter(seq: number): TraceRecord[] {
    const { summary, summarized } = this;
    return summary && summarized && summarized.seq > seq ? [{ ...summary.keyframe(), ...summarized }] : [];
  }

  after(seq: number, count: number): Line[] {
    let [low, high] = [this.#first, this.#lines.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#lines[middle]!.seq > seq) high = middle;
      else low = middle + 1;
    }
    return this.#lines.slice(low, low + count) as Line[];
  }
}

/**
 * The recording. Each kind of record has its own share of the size, so a flood of one pushes out no other.
 * What is dropped is folded into keyframes, so a reader always begins with a whole state.
 */
export class RecordBuffer {
  readonly #lanes: Record<LaneName, Lane>;
  readonly #charts: TraceRecord[] = [];
  #seq = 0;
  #at = 0;

  constructor(maxBytes: number) {
    this.#lanes = {
      lifecycle: new Lane(maxBytes * SHARES.lifecycle, lifecycleSummary()),
      calls: new Lane(maxBytes * SHARES.calls, holdsSummary()),
      // The record of a call says all that the events of its rounds do, so those are not kept as long.
      rounds: new Lane(maxBytes * SHARES.rounds),
      logs: new Lane(maxBytes * SHARES.logs),
      ui: new Lane(maxBytes * SHARES.ui, surfacesSummary()),
      usage: new Lane(maxBytes * SHARES.usage),
    };
  }

  /** That of the latest record. */
  get seq(): number {
    return this.#seq;
  }

  add(lane: LaneName, body: RecordBody, at: number): void {
    const stamp = { seq: ++this.#seq, at: (this.#at = Math.max(this.#at, at)) };
    const { type, ...rest } = body;
    if (type === 'chart') this.#charts.push({ ...stamp, ...body });
    else this.#lanes[lane].add({ ...stamp, text: JSON.stringify({ type, ...stamp, ...rest }) });
  }

  /** The next records after `seq`, in order. A reader keeps nothing but its place. */
  after(seq: number, count = Number.POSITIVE_INFINITY): Line[] {
    const lanes = Object.values(this.#lanes);
    const beginning = this.#lanes.lifecycle.summarized ?? { seq: 0, at: 0 };
    // Nothing is of use from before the first moment whose state is known.
    for (const lane of lanes) lane.dropWhile((line) => line.seq < beginning.seq);
    const standing = [...this.#charts, ...lanes.flatMap((lane) => lane.keyframeAfter(seq))]
      .filter((record) => record.seq > seq)
      .map((record) => {
        const at = Math.max(record.at, beginning.at);
        return { seq: record.seq, at, text: JSON.stringify({ ...record, at }) };
      });
    return [...standing, ...lanes.flatMap((lane) => lane.after(seq, count))]
      .sort((a, b) => a.seq - b.seq)
      .slice(0, count);
  }
}
